actuon_flatbuffers(actuon_bundle_schema bundle/bundle.fbs)

actuon_runtime_library(actuon_core
  SOURCES
    api/boundary.cpp
    api/control_options.cpp
    api/describing.cpp
    api/draws.cpp
    api/expectation.cpp
    api/guidance.cpp
    api/observation.cpp
    api/observation_age.cpp
    api/opening.cpp
    api/options.cpp
    api/realtime.cpp
    api/recording.cpp
    api/stepping.cpp
    bundle/bundle.cpp
    bundle/checksum.cpp
    bundle/container.cpp
    bundle/decode.cpp
    bundle/names.cpp
    bundle/pixels.cpp
    bundle/shared_state.cpp
    bundle/verify.cpp
    memory/arena.cpp
    memory/planner.cpp
    memory/precedence.cpp
    program/cost.cpp
    program/dependencies.cpp
    program/operators.cpp
    program/program.cpp
    program/schema.cpp
    program/tensor.cpp
    recorder/extents.cpp
    recorder/imposing_executor.cpp
    recorder/judge.cpp
    recorder/recorder.cpp
    recorder/recording.cpp
    recorder/recording_file.cpp
    recorder/replay.cpp
    recorder/ring.cpp
    recorder/ring_reader.cpp
    runtime/action_plan.cpp
    runtime/async_player.cpp
    runtime/backend.cpp
    runtime/chunk_state.cpp
    runtime/controller.cpp
    runtime/counters.cpp
    runtime/guard.cpp
    runtime/guidance.cpp
    runtime/history.cpp
    runtime/model.cpp
    runtime/policy.cpp
    runtime/predictor.cpp
    runtime/prompter.cpp
    runtime/sampler.cpp
    runtime/self_test.cpp
    runtime/task.cpp
    runtime/worker.cpp
    text/byte_pairs.cpp
    text/normaliser.cpp
    text/prefixes.cpp
    text/prompt.cpp
    text/splitter.cpp
    text/tables.cpp
    text/tokenizer.cpp
    text/unigram.cpp
    text/utf8.cpp
  LINKS actuon_platform)
target_link_libraries(actuon_core PRIVATE actuon_bundle_schema actuon_xxhash)
set_source_files_properties(api/boundary.cpp PROPERTIES
  COMPILE_DEFINITIONS ACTUON_VERSION="${PROJECT_VERSION}")

add_subdirectory(settings)
