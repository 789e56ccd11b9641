#include <algorithm>

#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {

void compute(const Attention& attention, const Call& call) {
  // Scores are recomputed for each run of this many output columns, so that no scratch is needed.
  constexpr std::int64_t kColumns = 256;

  const Tensor queries = call.input(Attention::kQuery);
  const Tensor keys = call.input(Attention::kKey);
  const Tensor values = call.input(Attention::kValue);
  const Tensor mask = call.input(Attention::kMask);
  const std::int64_t heads_per_key_head = queries.size(1) / keys.size(1);

  for_each_index({queries.size(0), queries.size(1), queries.size(2)}, [&](const Dims& row) {
    const std::int64_t batch = row[0];
    const std::int64_t head = row[1];
    const std::int64_t query = row[2];
    const std::int64_t key_head = head / heads_per_key_head;
    const auto score = [&](std::int64_t key) {
      const double product = dot(queries.line_from(batch, head, query, 0),
                                 keys.line_from(batch, key_head, key, 0), queries.size(3));
      return attention.scale * product + (mask.present() ? mask[{batch, head, query, key}] : 0);
    };

    double largest = kMinusInfinity;
    for (std::int64_t key = 0; key < keys.size(2); ++key) {
      largest = maximum(largest, score(key));
    }
    for (std::int64_t first = 0; first < values.size(3); first += kColumns) {
      const std::int64_t columns = std::min(kColumns, values.size(3) - first);
      std::array<double, kColumns> sums{};
      double total_weight = 0;
      for (std::int64_t key = 0; key < keys.size(2); ++key) {
        const double weight = std::exp(score(key) - largest);
        const Line value = values.line_from(batch, key_head, key, first);
        total_weight += weight;
        for (std::int64_t column = 0; column < columns; ++column) {
          sums[column] += weight * value[column];
        }
      }
      for (std::int64_t column = 0; column < columns; ++column) {
        call.store({batch, head, query, first + column}, sums[column] / total_weight);
      }
    }
  });
}

}  // namespace actuon::reference
