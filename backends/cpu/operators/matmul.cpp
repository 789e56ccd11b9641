#include "backends/cpu/operators/operators.h"
#include "backends/cpu/operators/product.h"

namespace actuon::cpu {
namespace {

struct LeftOperand {
  const Kernels& kernels;
  Matrix values;
  Index rows_per_matrix;

  Rows<const float> fetch(Index matrix, Range rows, Range depth, float* scratch) const {
    return values.fetch({matrix * rows_per_matrix + rows.first, rows.count}, depth, scratch,
                        kernels);
  }
};

ProductBlocks blocks_of(const Step& step, const PanelOperand& right, const Machine& machine) {
  const Index rows = step.output.shape[0] * step.output.shape[1] / right.shape.matrices;
  return {rows, right, machine};
}

}  // namespace

PanelOperand weight_of(const Matmul& /*op*/, const Step& step, const Kernels& kernels) {
  View right = step.inputs[Matmul::kRight];
  // A batch that shares its right operand is one product with more rows.
  if (right.strides[0] == 0) {
    right.shape[0] = 1;
  }
  const Index group = depth_group(step.inputs[Matmul::kLeft], right, kernels);
  return {right, {right.shape[0], right.shape[1], right.shape[2], kernels.panel_columns, group}, 2};
}

ScratchNeeds scratch_needs(const Matmul& op, const Step& step, const Machine& machine) {
  const PanelOperand right = weight_of(op, step, machine.kernels);
  return {right.scratch_floats(machine), blocks_of(step, right, machine).thread_floats()};
}

Status run(const Matmul& op, const Step& step, const Context& context) {
  const Kernels& kernels = context.machine.kernels;
  const PanelOperand weight = weight_of(op, step, kernels);
  ACTUON_ASSIGN(const Panels right, weight.provide(context, context.step_scratch));
  const ProductBlocks blocks = blocks_of(step, weight, context.machine);
  const ProductJob<LeftOperand> job{
      .left = {kernels, Matrix(step.inputs[Matmul::kLeft], context), blocks.rows.total},
      .product = {.kernels = kernels,
                  .blocks = blocks,
                  .right = right,
                  .scales = Matmul::has_scales(step.inputs)
                                ? Matrix(step.inputs[Matmul::kScales], context)
                                : Matrix(),
                  .writer = ResultWriter(step, context),
                  .matrix_row_step = blocks.rows.total}};
  return context.pool.run(job, blocks.tasks());
}

}  // namespace actuon::cpu
