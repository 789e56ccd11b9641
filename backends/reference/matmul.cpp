#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {
namespace {

double sum_at(const Call& call, std::int64_t batch, std::int64_t row, std::int64_t column) {
  const Tensor left = call.input(Matmul::kLeft);
  const Line factors = left.line_from(batch, row, 0);
  const Line weights = call.input(Matmul::kRight).line_from(batch, column, 0);
  if (!Matmul::has_scales(call.step.inputs)) {
    return dot(factors, weights, left.size(2));
  }
  const double scale = call.input(Matmul::kScales)[{column}];
  double sum = 0;
  for (std::int64_t term = 0; term < left.size(2); ++term) {
    sum += factors[term] * ((weights[term] - Matmul::kByteOfZero) * scale);
  }
  return sum;
}

}  // namespace

void compute(const Matmul& matmul, const Call& call) {
  for_each_index(call.output_shape(), [&](const Dims& index) {
    const auto sum = [&](std::int64_t column) { return sum_at(call, index[0], index[1], column); };
    if (matmul.paired) {
      finish(matmul.epilogue, call, index, sum(2 * index[2]), sum(2 * index[2] + 1));
    } else {
      finish(matmul.epilogue, call, index, sum(index[2]));
    }
  });
}

}  // namespace actuon::reference
