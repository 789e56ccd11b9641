#include "backends/cpu/operators/matrix.h"
#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {
namespace {

struct NormJob {
  const Kernels& kernels;
  const Norm& norm;
  Blocks rows;
  Range channels;
  Matrix input;
  Matrix scale;
  ResultWriter writer;

  void run(Index task, float* scratch) const {
    float* factors = nullptr;
    if (scale.present()) {
      factors = scratch + padded(channels.count);
      scale.copy_to({factors, 0}, {0, 1}, channels, kernels);
    }
    for (Index row = rows[task].first; row < rows[task].end(); ++row) {
      input.copy_to({scratch, 0}, {row, 1}, channels, kernels);
      kernels.normalise(scratch, channels.count, norm, factors);
      writer.write({scratch, 0}, {row, 1}, channels);
    }
  }
};

}  // namespace

ScratchNeeds scratch_needs(const Norm& /*op*/, const Step& step, const Machine& /*machine*/) {
  return {.thread = 2 * padded(step.output.shape[2])};
}

Status run(const Norm& op, const Step& step, const Context& context) {
  const Dims& shape = step.output.shape;
  const NormJob job{.kernels = context.machine.kernels,
                    .norm = op,
                    .rows = row_tasks(shape[0] * shape[1], shape[2]),
                    .channels = {0, shape[2]},
                    .input = Matrix(step.inputs[Norm::kInput], context),
                    .scale = Matrix(step.inputs[Norm::kScale], context),
                    .writer = ResultWriter(step, context)};
  return context.pool.run(job, job.rows.count());
}

}  // namespace actuon::cpu
