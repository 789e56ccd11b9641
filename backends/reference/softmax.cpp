#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {

void compute(const Softmax& /*softmax*/, const Call& call) {
  const Tensor input = call.input(0);
  const std::int64_t columns = input.size(2);
  for_each_index({input.size(0), input.size(1)}, [&](const Dims& row) {
    const Line line = input.line_from(row[0], row[1], 0);
    double largest = kMinusInfinity;
    for (std::int64_t column = 0; column < columns; ++column) {
      largest = maximum(largest, line[column]);
    }
    double total = 0;
    for (std::int64_t column = 0; column < columns; ++column) {
      total += std::exp(line[column] - largest);
    }
    for (std::int64_t column = 0; column < columns; ++column) {
      call.store({row[0], row[1], column}, std::exp(line[column] - largest) / total);
    }
  });
}

}  // namespace actuon::reference
