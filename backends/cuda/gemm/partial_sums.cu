// Adds the parts of a split sum, and applies the epilogue. A thread has one quad, and the kernel's
// time is mostly latency, so it starts all the loads that it can before it uses any.

#include "backends/cuda/gemm/partial_sums_arguments.h"
#include "backends/cuda/kernels/overlap.cuh"
#include "backends/cuda/kernels/product.cuh"

namespace actuon::cuda {
namespace {

constexpr int kPartsAtOnce = 8;

ACTUON_DEVICE Quad add_parts(const PartialSums& sums, const float* first) {
  Quad total{};
#pragma unroll 1
  for (uint32_t done = 0; done < sums.parts; done += kPartsAtOnce) {
    Quad parts[kPartsAtOnce] = {};
#pragma unroll
    for (int index = 0; index < kPartsAtOnce; ++index) {
      if (done + index < sums.parts) {
        parts[index] = *reinterpret_cast<const Quad*>(first + (done + index) * sums.part_stride);
      }
    }
#pragma unroll
    for (const Quad& part : parts) {
      total = total + part;
    }
  }
  return total;
}

}  // namespace

ACTUON_KERNEL(actuon_gemm_partial_sums, kSumThreads, 1, SumArguments) {
  const GemmArguments& gemm = arguments.gemm;
  const uint32_t number = blockIdx.x * kSumThreads + threadIdx.x;
  uint32_t batch = number;
  const uint32_t column = take_digit(batch, gemm.column_tiles) * gemm.sums_per_quad();
  const uint32_t row = take_digit(batch, gemm.row_tiles);
  // A matmul is like a convolution whose images have one pixel.
  const Row outer = output_row<Product::Convolution>(gemm, batch, row);

  await_predecessor();
  if (number >= arguments.quads) {
    return;
  }
  finish_sums(gemm, outer, column, [&](uint32_t first) {
    return add_parts(arguments.sums, arguments.sums.at(0, batch, row, first));
  });
}

}  // namespace actuon::cuda
