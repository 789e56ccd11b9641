#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {

void compute(const Matmul& matmul, const Call& call) {
  const Tensor left = call.input(Matmul::kLeft);
  const Tensor right = call.input(Matmul::kRight);
  for_each_index(call.output_shape(), [&](const Dims& index) {
    const Line row = left.line_from(index[0], index[1], 0);
    const Line column = right.line_from(index[0], index[2], 0);
    finish(matmul.epilogue, call, index, dot(row, column, left.size(2)));
  });
}

}  // namespace actuon::reference
