#include "backends/cpu/operators/matrix.h"
#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {
namespace {

struct SoftmaxJob {
  const Kernels& kernels;
  Blocks rows;
  Range columns;
  Matrix input;
  ResultWriter writer;

  void run(Index task, float* scratch) const {
    for (Index row = rows[task].first; row < rows[task].end(); ++row) {
      input.copy_to({scratch, 0}, {row, 1}, columns, kernels);
      kernels.softmax(scratch, columns.count);
      writer.write({scratch, 0}, {row, 1}, columns);
    }
  }
};

}  // namespace

ScratchNeeds scratch_needs(const Softmax& /*op*/, const Step& step, const Machine& /*machine*/) {
  return {.thread = padded(step.output.shape[2])};
}

Status run(const Softmax& /*op*/, const Step& step, const Context& context) {
  const Dims& shape = step.output.shape;
  const SoftmaxJob job{.kernels = context.machine.kernels,
                       .rows = row_tasks(shape[0] * shape[1], shape[2]),
                       .columns = {0, shape[2]},
                       .input = Matrix(step.inputs[0], context),
                       .writer = ResultWriter(step, context)};
  return context.pool.run(job, job.rows.count());
}

}  // namespace actuon::cpu
