#include "backends/cuda/gemm/partial_sums.h"

#include <algorithm>

#include "backends/cuda/operands.h"
#include "backends/cuda/recorder.h"

extern "C" const unsigned char actuon_fatbin_gemm_partial_sums[];

namespace actuon::cuda {
namespace {

std::int64_t row_stride_of(const Extent& extent) {
  constexpr std::int64_t kSectorFloats = 8;
  return divide_up(extent.columns, kSectorFloats) * kSectorFloats;
}

}  // namespace

std::int64_t most_partial_sums(const Problem& problem) {
  const Extent extent = extent_of(problem.step);
  const auto floats = static_cast<std::int64_t>(problem.workspace_bytes / sizeof(float));
  return std::min(floats, kMaxElements) / (extent.batch * extent.rows * row_stride_of(extent));
}

PartialSums partial_sums_of(const Step& step, const Addresses& addresses, std::int64_t parts) {
  const Extent extent = extent_of(step);
  const std::int64_t row_stride = row_stride_of(extent);
  return {.data = static_cast<float*>(addresses.workspace()),
          .parts = static_cast<uint32_t>(parts),
          .part_stride = static_cast<uint32_t>(extent.batch * extent.rows * row_stride),
          .batch_stride = static_cast<uint32_t>(extent.rows * row_stride),
          .row_stride = static_cast<uint32_t>(row_stride)};
}

Status finish_partial_sums(const Step& step, const PartialSums& sums, const Addresses& addresses,
                           Recorder& recorder) {
  const int sums_per_quad = is_paired(step) ? 2 * kQuad : kQuad;
  const std::int64_t quads = extent_of(step).tiles(1, sums_per_quad);
  return recorder.launch({{actuon_fatbin_gemm_partial_sums, "actuon_gemm_partial_sums"},
                          divide_up(quads, kSumThreads),
                          kSumThreads},
                         SumArguments{gemm_arguments_of(step, addresses, 1, sums_per_quad), sums,
                                      static_cast<uint32_t>(quads)});
}

}  // namespace actuon::cuda
