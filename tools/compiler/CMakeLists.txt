actuon_host_library(actuon_bundle_file
  SOURCES bundle_encoding.cpp bundle_file.cpp
  LINKS actuon_core)
target_link_libraries(actuon_bundle_file PRIVATE actuon_bundle_schema)

actuon_flatbuffers(actuon_intermediates_schema intermediates.fbs)
actuon_flatbuffers(actuon_provenance_schema provenance.fbs)

actuon_host_library(actuon_compiler
  SOURCES
    builder.cpp builder_layers.cpp compiler.cpp constants.cpp graph.cpp lowering.cpp overflow.cpp
    constant_data.cpp intermediates.cpp lineage.cpp pipeline.cpp side_file.cpp
    builder_episode.cpp builder_lines.cpp builder_loop.cpp phases.cpp provenance.cpp shapes.cpp views.cpp
    passes/assign_types.cpp passes/batch_shared_weights.cpp passes/choose_layouts.cpp
    passes/flatten_to_matmul.cpp passes/group_ensembles.cpp passes/side_by_side.cpp
    passes/fold_constants.cpp passes/fold_scale_and_shift.cpp passes/fuse_epilogues.cpp
    passes/fuse_pointwise.cpp passes/merge_shared_inputs.cpp passes/patterns.cpp
    passes/place_results.cpp passes/precision.cpp passes/recognise_attention.cpp
    passes/remove_dead.cpp passes/remove_repeated.cpp passes/simplify_views.cpp
    passes/split_constant_parts.cpp
    passes/store_as_bytes.cpp
    passes/group_heads.cpp passes/merge_chained_layers.cpp passes/merge_rotations.cpp
    passes/multiply_outer_products.cpp passes/pair_gates.cpp passes/recognise_rms_norm.cpp
    passes/recognise_rotation.cpp passes/remove_hidden_tokens.cpp passes/share_prefixes.cpp
  LINKS actuon_bundle_file actuon_core actuon_reference)
target_link_libraries(actuon_compiler PRIVATE actuon_intermediates_schema actuon_provenance_schema)
# Billions of weights pass through its loops, which GCC vectorises only at this level.
set_source_files_properties(constant_data.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>")
