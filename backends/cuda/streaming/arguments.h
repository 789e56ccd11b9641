// What the host passes to the streaming kernels. The host compiler and nvcc both read this file.
#pragma once

#include "backends/cuda/gemm/partial_sums_arguments.h"

namespace actuon::cuda {

constexpr int kStreamingThreads = 256;

/// Two blocks then share a multiprocessor of sm_80 or sm_87. On sm_90, a block can fill its ring
/// beside the step before it.
constexpr int kRingBytes = 80 << 10;

/// A block computes `rows` x `columns` results. Each stage of its ring holds `line_bytes` of the
/// depth for each of those rows, and the same depth for each of those columns.
struct StreamingTile {
  int rows;
  int columns;
  int line_bytes;
  bool takes_bytes = false;  ///< Whether the weights are bytes, beside inputs of 16 bits.

  constexpr int weight_line_bytes() const { return takes_bytes ? line_bytes / 2 : line_bytes; }
  constexpr int stage_bytes() const { return rows * line_bytes + columns * weight_line_bytes(); }
  constexpr int stages() const { return kRingBytes / stage_bytes(); }

  /// A warp that widens bytes takes every row, so that no other widens them again.
  constexpr int warp_rows() const { return rows < 32 || takes_bytes ? rows : 32; }
  constexpr int warp_columns() const { return columns < 32 ? columns : 32; }
  /// How many warps compute the same results, each over a slice of every stage.
  constexpr int slices() const {
    return kStreamingThreads / kWarpSize / (rows / warp_rows() * (columns / warp_columns()));
  }

  /// The slices' sums take the ring's place at the end. Their rows are this many floats apart, so
  /// that the four rows that a warp writes at once fall in different banks.
  constexpr int sum_pitch() const { return columns + kQuad; }
  constexpr int sum_bytes() const { return slices() * rows * sum_pitch() * int{sizeof(float)}; }
};

constexpr StreamingTile kStreaming64x64{64, 64, 128};
constexpr StreamingTile kStreaming64x32{64, 32, 128};
constexpr StreamingTile kStreaming32x64{32, 64, 128};
constexpr StreamingTile kStreaming32x32{32, 32, 256};
constexpr StreamingTile kStreaming16x64{16, 64, 256};
constexpr StreamingTile kStreaming16x16{16, 16, 512};
constexpr StreamingTile kStreaming64x128OfBytes{64, 128, 128, true};
constexpr StreamingTile kStreaming64x64OfBytes{64, 64, 128, true};
constexpr StreamingTile kStreaming16x64OfBytes{16, 64, 256, true};

struct StreamingArguments {
  /// A matmul is given as a convolution of one tap, whose images have one pixel.
  GemmArguments gemm;
  PartialSums sums;  ///< Absent unless the depth is split among blocks.
  Divisor parts;
  uint32_t part_stages = 0;
  uint32_t longer_parts = 0;   ///< This many parts, the first, have one stage more.
  bool early_weights = false;  ///< Whether to fetch weights while the predecessor still runs.
};

}  // namespace actuon::cuda
