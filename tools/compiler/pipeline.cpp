#include "tools/compiler/pipeline.h"

#include "tools/compiler/passes/passes.h"

namespace actuon::compiler {
namespace {

constexpr Pass kPipeline[] = {
    {"remove_dead", remove_dead},
    {"simplify_views", simplify_views},
    // The iterations of a loop rearrange their weights alike, and are to share one result.
    {"remove_repeated", remove_repeated},
    {"fold_constants", fold_constants},
    {"remove_repeated", remove_repeated},
    {"split_constant_parts", split_constant_parts},
    {"remove_repeated", remove_repeated},
    {"merge_chained_layers", merge_chained_layers},
    // These match one operation at a time, so they come before pointwise chains are fused.
    {"recognise_rms_norm", recognise_rms_norm},
    {"recognise_attention", recognise_attention},
    {"group_heads", group_heads},
    {"recognise_rotation", recognise_rotation},
    {"multiply_outer_products", multiply_outer_products},
    // Each layer has built its own mask and tables.
    {"remove_repeated", remove_repeated},
    {"fold_constants", fold_constants},
    {"remove_hidden_tokens", remove_hidden_tokens},
    {"flatten_to_matmul", flatten_to_matmul},
    {"fold_scale_and_shift", fold_scale_and_shift},
    {"fuse_epilogues", fuse_epilogues},
    {"fuse_pointwise", fuse_pointwise},
    {"choose_layouts", choose_layouts},
    // Folding gave each use of a shared weight a copy of its own, and batching needs them as one.
    {"remove_repeated", remove_repeated},
    {"batch_shared_weights", batch_shared_weights},
    {"merge_shared_inputs", merge_shared_inputs},
    {"merge_rotations", merge_rotations},
    {"group_ensembles", group_ensembles},
    // The slices of a batch may now be neighbours in a concatenation.
    {"simplify_views", simplify_views},
    {"remove_repeated", remove_repeated},
    {"pair_gates", pair_gates},
    // Late, so that each weight is rounded once, after all that is folded into it.
    {"store_as_bytes", store_as_bytes},
    {"assign_types", assign_types},
    {"share_prefixes", share_prefixes},
    {"place_results", place_results},
};

}  // namespace

std::span<const Pass> pipeline() {
  return kPipeline;
}

}  // namespace actuon::compiler
