// Where the parts of a split sum lie. The host compiler and nvcc both read this file.
#pragma once

#include "backends/cuda/kernels/arguments.h"

namespace actuon::cuda {

/// float32 [part, batch, row, column], in the terms of the step's `Extent`. Rows start at multiples
/// of 32 bytes, and a kernel may write anything between a row's last column and the next row.
struct PartialSums {
  float* data = nullptr;
  uint32_t parts = 0;
  uint32_t part_stride = 0;
  uint32_t batch_stride = 0;
  uint32_t row_stride = 0;

  constexpr float* at(uint32_t part, uint32_t batch, uint32_t row, uint32_t column) const {
    return data + (part * part_stride + batch * batch_stride + row * row_stride + column);
  }
};

constexpr int kSumThreads = 128;

struct SumArguments {
  GemmArguments gemm;  ///< Each of its tiles makes a quad of output.
  PartialSums sums;
  uint32_t quads = 0;
};

}  // namespace actuon::cuda
