// The tiles of the tensor-core kernels, and what a launch passes to them. The host compiler and
// nvcc both read this file.
#pragma once

#include "backends/cuda/kernels/arguments.h"

namespace actuon::cuda::gemm {

/// How the factors reach the tensor cores.
enum class Precision : std::uint8_t {
  F16,
  BF16,
  SplitF32,  ///< Each as the sum of two TF32 values.
  TF32,
};

constexpr DType type_of(Precision precision) {
  if (precision == Precision::F16) {
    return DType::F16;
  }
  return precision == Precision::BF16 ? DType::BF16 : DType::F32;
}

/// A stage is one cache line of depth from each row of both operands' tiles. A step is the part of
/// it that one tensor-core instruction takes. Weights of bytes have the same depth in less room.
constexpr int kStageRowBytes = 128;
constexpr int kStepsPerStage = 4;
constexpr int kStageAlignment = 8 * kStageRowBytes;
constexpr int kBarrierBytes = 8;

constexpr int stage_depth_of(Precision precision) {
  return kStageRowBytes / static_cast<int>(size_of(type_of(precision)));
}

/// The part of the output that one block computes.
struct Tile {
  int rows;
  int columns;
  int warp_rows;
  int warp_columns;
  int stages;                             ///< In shared memory at once.
  int blocks;                             ///< How many the registers of a multiprocessor must hold.
  int weight_row_bytes = kStageRowBytes;  ///< In a stage.
  bool in_warpgroups = false;             ///< Whether it multiplies with Hopper's `wgmma`.

  constexpr bool takes_bytes() const { return weight_row_bytes < kStageRowBytes; }
  /// With no pipeline, it can take operands element by element.
  constexpr bool gathers() const { return stages == 1; }
  constexpr int warps() const { return rows / warp_rows * (columns / warp_columns); }
  constexpr int threads() const { return warps() * kWarpSize; }
  constexpr int stage_bytes() const { return rows * kStageRowBytes + columns * weight_row_bytes; }
  /// The sums replace the stages. Padding puts four neighbouring rows in different banks.
  constexpr int sums_row_bytes() const { return (columns + 2 * kQuad) * 4; }
  constexpr int data_bytes() const {
    const int pipeline = stages * stage_bytes();
    const int sums = rows * sums_row_bytes();
    return pipeline > sums ? pipeline : sums;
  }
  /// For warpgroups, a barrier for each stage follows the data.
  constexpr int shared_bytes() const {
    return data_bytes() + (in_warpgroups ? stages * kBarrierBytes : 0);
  }
};

constexpr Tile k256x128{256, 128, 64, 64, 3, 1};
constexpr Tile k128x128{128, 128, 64, 64, 3, 2};
/// For TF32, whose rounded factors need the registers that a warp of 64 x 64 would take.
constexpr Tile k128x128InEightWarps{128, 128, 64, 32, 3, 1};
constexpr Tile k128x64{128, 64, 64, 32, 3, 2};
constexpr Tile k96x64{96, 64, 48, 32, 4, 2};
constexpr Tile k64x64{64, 64, 32, 32, 4, 2};
constexpr Tile k64x32{64, 32, 32, 16, 4, 3};
constexpr Tile k32x32{32, 32, 16, 16, 6, 4};
constexpr Tile kGathering{128, 64, 64, 32, 1, 3};
/// For split float32, which holds two halves of each factor.
constexpr Tile kGatheringInEightWarps{128, 64, 32, 32, 1, 2};
constexpr Tile k128x128OfBytes{128, 128, 64, 64, 3, 2, stage_depth_of(Precision::F16)};
constexpr Tile k64x64OfBytes{64, 64, 32, 32, 4, 3, stage_depth_of(Precision::F16)};
constexpr Tile k64x64OfBytesForF32{64, 64, 32, 32, 4, 2, stage_depth_of(Precision::SplitF32)};

constexpr Tile warpgroup_tile(int rows, int columns, int group_columns, int stages, int blocks) {
  return {rows, columns, 16, group_columns, stages, blocks, kStageRowBytes, true};
}

constexpr Tile kGroups128x256In4 = warpgroup_tile(128, 256, 256, 4, 1);
constexpr Tile kGroups256x128In4 = warpgroup_tile(256, 128, 128, 4, 1);
constexpr Tile kGroups128x128In3 = warpgroup_tile(128, 128, 128, 3, 2);
constexpr Tile kGroups128x128In6 = warpgroup_tile(128, 128, 128, 6, 1);
constexpr Tile kGroups128x64In4 = warpgroup_tile(128, 64, 64, 4, 2);
constexpr Tile kGroups128x64In8 = warpgroup_tile(128, 64, 64, 8, 1);
constexpr Tile kGroups64x128In4 = warpgroup_tile(64, 128, 64, 4, 2);
constexpr Tile kGroups64x64In6 = warpgroup_tile(64, 64, 32, 6, 2);
constexpr Tile kGroups64x64In12 = warpgroup_tile(64, 64, 32, 12, 1);
constexpr Tile kGroups64x32In8 = warpgroup_tile(64, 32, 32, 8, 2);
constexpr Tile kGroups64x16In10 = warpgroup_tile(64, 16, 16, 10, 2);

// Whether an element of the left operand exists is one test of two masks. A row has a bit set for
// each way in which it may lack an element, and a position along the depth for each that applies
// to it. The low bits stand for taps: one for each tap of each axis that has padding.
constexpr int kTapBits = 30;
constexpr uint32_t kPastLastRow = 1U << 30;
constexpr uint32_t kPastDepth = 1U << 31;

struct TapAxis {
  uint32_t stride = 0;  ///< From one tap to the next, in elements of the input.
  // The first tap's bit and the one after the last tap's, as masks. Without padding, both are 0.
  uint32_t first_bit = 0;
  uint32_t end_bit = 0;
};

/// Blocks go down a band of this many rows, then across, and then on to the next band. So those
/// that run at once cover a squarish patch and share their reads in L2, and the tokens of a
/// transformer are one band, for which the weights come from memory once.
constexpr int kBandRows = 1024;

struct TileOrder {
  Divisor plane_tiles;
  Divisor band_tiles;
  Divisor band_height;
  Divisor last_band_height;
  uint32_t last_band = 0;
};

struct Arguments {
  /// A matmul is a convolution with one tap, whose images have one pixel. The right operand and
  /// those of the destination are matrices: they use two outer axes, [batch, row].
  GemmArguments product;
  TapAxis taps[3];
  TileOrder order;
  /// A plane is one batch of one part of the depth. The destination's batches are the planes.
  Divisor batches;
  uint32_t part_depth = 0;
  bool right_is_constant = false;
  // Whether the operand's depth comes in aligned chunks, as it must unless the tile gathers.
  bool left_in_chunks = false;
  bool right_in_chunks = false;
  bool destination_in_octets = false;  ///< Whether any of its operands has 16 bits.
};

/// The driver's description of an operand, as [batch, row, depth], for Hopper's copy engine.
struct alignas(64) TensorMap {
  std::uint64_t opaque[16];
};

struct WarpgroupArguments {
  TensorMap left;
  TensorMap right;
  Arguments gemm;
  // The map of an operand that all batches share has only one.
  bool left_is_shared = false;
  bool right_is_shared = false;
};

}  // namespace actuon::cuda::gemm
