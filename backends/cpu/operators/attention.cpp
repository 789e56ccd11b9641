// Keys and values are packed into panels once. A task then takes a block of one key head's queries
// through scores, softmax and values, so that the whole matrix of scores never exists.
#include <array>
#include <utility>

#include "backends/cpu/operators/matrix.h"
#include "backends/cpu/operators/operators.h"
#include "backends/cpu/operators/product.h"

namespace actuon::cpu {
namespace {

constexpr Index kQueryLimit = 8 * kTileRows;
// It bounds the length of a chain of additions, and keeps a block of weights in the nearest cache.
constexpr Index kKeyLimit = 96;

/// `view` is [batch, heads, columns, depth].
PanelOperand in_panels(const View& view, const Kernels& kernels, Index group = 1) {
  const Dims& shape = view.shape;
  return {view, {shape[0] * shape[1], shape[2], shape[3], kernels.panel_columns, group}, 3};
}

View transposed(View view) {
  std::swap(view.shape[2], view.shape[3]);
  std::swap(view.strides[2], view.strides[3]);
  return view;
}

/// The operands in panels, the blocks of queries, and the parts of a task's scratch.
struct AttentionPlan {
  AttentionPlan(const Step& step, const Kernels& kernels)
      : key(in_panels(
            step.inputs[Attention::kKey], kernels,
            depth_group(step.inputs[Attention::kQuery], step.inputs[Attention::kKey], kernels))),
        value(in_panels(transposed(step.inputs[Attention::kValue]), kernels)),
        queries(Blocks::even(step.output.shape[1] / key.view.shape[1] * step.output.shape[2],
                             kQueryLimit, kTileRows)) {}

  /// An odd number of cache lines, so that the rows do not all compete for the same few sets.
  Index score_stride() const { return padded(key.shape.columns) | kMaxLanes; }
  Index sum_stride() const { return padded(value.shape.columns); }
  Index query_floats() const { return queries.size * padded(key.shape.depth); }
  Index score_floats() const { return queries.size * score_stride(); }
  Index mask_floats() const { return score_stride(); }
  /// For the queries as bfloat16 at first, if the keys are grouped.
  Index sum_floats() const {
    return std::max(queries.size * sum_stride(), key.shape.is_grouped() ? query_floats() / 2 : 0);
  }

  PanelOperand key;
  PanelOperand value;
  Blocks queries;  ///< Of all the heads that share a key head.
};

struct AttentionJob {
  const Kernels& kernels;
  AttentionPlan plan;
  float scale;
  Matrix query;
  Matrix mask;
  Panels keys;
  Panels values;
  ResultWriter writer;

  void run(Index task, float* scratch) const {
    const Index key_head = task / plan.queries.count();
    const Range block = plan.queries[task % plan.queries.count()];
    const Range rows{key_head * plan.queries.total + block.first, block.count};
    float* scores = scratch + plan.query_floats();
    float* mask_row = scores + plan.score_floats();
    float* sums = mask_row + plan.mask_floats();

    // They are read once for each panel of keys, and rows that lie far apart evict each other.
    const Rows<const float> queries{scratch, padded(keys.shape.depth)};
    query.copy_to({scratch, queries.stride}, rows, {0, keys.shape.depth}, kernels);
    if (keys.shape.is_grouped()) {
      auto* packed = reinterpret_cast<std::uint16_t*>(sums);
      kernels.bf16->pack_left(queries, rows.count, keys.shape.depth, packed);
      score(packed, rows.count, key_head, scores);
    } else {
      score(queries, rows.count, key_head, scores);
    }
    std::array<float, kQueryLimit> totals{};
    const Range all_keys{0, keys.shape.columns};
    for (Index row = 0; row < rows.count; ++row) {
      const float* addends =
          mask.present() ? mask.fetch({rows.first + row, 1}, all_keys, mask_row, kernels).data
                         : nullptr;
      totals[row] =
          kernels.weigh_scores(scores + row * plan.score_stride(), all_keys.count, scale, addends);
    }
    weigh_values(scores, totals.data(), rows, key_head, sums);
  }

  void score(Rows<const float> queries, Index rows, Index key_head, float* scores) const {
    const Blocks panels = keys.shape.panels();
    const Index pace = prefetch_pace(panels.size, DType::F32, rows);
    for (Index first = 0; first < panels.total; first += panels.size) {
      const Range panel{first, std::min(panels.size, panels.total - first)};
      const Floats next = panel.end() < panels.total ? keys.start_of(key_head, {panel.end(), 0}, 0)
                                                     : values.start_of(key_head, {}, 0);
      kernels.multiply({.left = queries,
                        .panel = keys.at(key_head, panel),
                        .sums = {scores + panel.first, plan.score_stride()},
                        .rows = rows,
                        .columns = panel.count,
                        .depth = keys.shape.depth,
                        .upcoming = {next.bytes(), pace}});
    }
  }

  void score(const std::uint16_t* queries, Index rows, Index key_head, float* scores) const {
    for (Index index = 0; index < keys.shape.panels().count(); ++index) {
      const Range panel = keys.shape.panels()[index];
      kernels.bf16->multiply({.left = queries,
                              .panel = keys.groups_at(key_head, panel),
                              .sums = {scores + panel.first, plan.score_stride()},
                              .rows = rows,
                              .columns = panel.count,
                              .depth = keys.shape.depth});
    }
  }

  /// A block of weights stays in the nearest cache while it meets each panel of values.
  void weigh_values(const float* weights, const float* totals, Range rows, Index key_head,
                    float* sums) const {
    const Blocks panels = values.shape.panels();
    const Blocks key_blocks = Blocks::even(values.shape.depth, kKeyLimit, kMaxLanes);
    const Index pace = prefetch_pace(panels.size, DType::F32, rows.count);
    const Index stride = plan.sum_stride();
    for (Index block = 0, blocks = key_blocks.count(); block < blocks; ++block) {
      const Range depth = key_blocks[block];
      for (Index first = 0; first < panels.total; first += panels.size) {
        const Range panel{first, std::min(panels.size, panels.total - first)};
        kernels.multiply(
            {.left = {weights + depth.first, plan.score_stride()},
             .panel = values.at(key_head, panel, depth.first),
             .sums = {sums + panel.first, stride},
             .rows = rows.count,
             .columns = panel.count,
             .depth = depth.count,
             .accumulate = block > 0,
             .upcoming = {values.start_of(key_head, panel, depth.end()).bytes(), pace}});
      }
    }
    kernels.divide_rows({sums, stride}, totals, rows.count, panels.total);
    writer.write({sums, stride}, rows, {0, panels.total});
  }
};

}  // namespace

ScratchNeeds scratch_needs(const Attention& /*op*/, const Step& step, const Machine& machine) {
  const AttentionPlan plan(step, machine.kernels);
  return {plan.key.shape.padded_elements() + plan.value.shape.padded_elements(),
          plan.query_floats() + plan.score_floats() + plan.mask_floats() + plan.sum_floats()};
}

Status run(const Attention& op, const Step& step, const Context& context) {
  const AttentionPlan plan(step, context.machine.kernels);
  ACTUON_ASSIGN(const Panels keys, plan.key.pack(context, context.step_scratch));
  ACTUON_ASSIGN(const Panels values,
                plan.value.pack(context, context.step_scratch + keys.shape.padded_elements()));
  const AttentionJob job{.kernels = context.machine.kernels,
                         .plan = plan,
                         .scale = op.scale,
                         .query = Matrix(step.inputs[Attention::kQuery], context),
                         .mask = Matrix(step.inputs[Attention::kMask], context),
                         .keys = keys,
                         .values = values,
                         .writer = ResultWriter(step, context)};
  return context.pool.run(job, keys.shape.matrices * plan.queries.count());
}

}  // namespace actuon::cpu
