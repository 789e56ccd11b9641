// From a stage in shared memory, through the tensor cores, to one warp's sums.
#pragma once

#include "backends/cuda/gemm/readers.cuh"
#include "backends/cuda/kernels/split_precision.cuh"

namespace actuon::cuda::gemm {

template <Precision kPrecision, Tile kTile>
class Warp {
 public:
  // A fragment is 16 rows of one step. The right operand's feeds two instructions.
  static constexpr int kLefts = kTile.warp_rows / 16;
  static constexpr int kRights = kTile.warp_columns / 16;

  struct Fragments {
    uint32_t left[kLefts][4];
    uint32_t right[kRights][4];
  };

  static ACTUON_DEVICE void load(Fragments& fragments, uint32_t stage, uint32_t step) {
    const uint32_t left =
        stage + swizzled(first_row() + lane() % 16, step * kStepBytes + lane() / 16 * kChunkBytes);
    if constexpr (kTile.takes_bytes()) {
      load_bytes(fragments.right, stage + kTile.rows * kStageRowBytes, step);
    } else {
      const uint32_t right =
          stage + swizzled(kTile.rows + first_column() + lane() / 16 * 8 + lane() % 8,
                           step * kStepBytes + lane() / 8 % 2 * kChunkBytes);
#pragma unroll
      for (int index = 0; index < kRights; ++index) {
        load_matrices(fragments.right[index], right + index * 16 * kStageRowBytes);
      }
    }
#pragma unroll
    for (int index = 0; index < kLefts; ++index) {
      load_matrices(fragments.left[index], left + index * 16 * kStageRowBytes);
    }
  }

  ACTUON_DEVICE void multiply(Fragments& fragments) {
    if constexpr (kTile.takes_bytes()) {
      widen_bytes(fragments.right);
    }
    if constexpr (kPrecision == Precision::SplitF32) {
      multiply_halves(fragments);
    } else {
      if constexpr (kPrecision == Precision::TF32) {
        round(fragments.left);
        round(fragments.right);
      }
#pragma unroll
      for (int row = 0; row < kLefts; ++row) {
        add_row(sums_[row], fragments.left[row], fragments.right);
      }
    }
  }

  /// Calls `take(row, column, first, second)` for each of the thread's pairs of neighbouring sums.
  template <typename Take>
  ACTUON_DEVICE void for_each_pair(Take take) const {
#pragma unroll
    for (int row = 0; row < 2 * kLefts; ++row) {
#pragma unroll
      for (int column = 0; column < 2 * kRights; ++column) {
        const float* pair = sums_[row / 2][column] + row % 2 * 2;
        take(first_row() + lane() / 4 + row * 8, first_column() + lane() % 4 * 2 + column * 8,
             pair[0], pair[1]);
      }
    }
  }

 private:
  static constexpr int kWarpsAcross = kTile.columns / kTile.warp_columns;
  using RowOfSums = float[2 * kRights][4];

  static ACTUON_DEVICE uint32_t lane() {
    return threadIdx.x % kWarpSize;
  }
  static ACTUON_DEVICE uint32_t first_row() {
    return threadIdx.x / kWarpSize / kWarpsAcross * kTile.warp_rows;
  }
  static ACTUON_DEVICE uint32_t first_column() {
    return threadIdx.x / kWarpSize % kWarpsAcross * kTile.warp_columns;
  }

  /// Each word gets the bytes of the elements that it will hold. `load_matrices` would give a lane
  /// four neighbours, which are not those whose partners it has from the left operand.
  static ACTUON_DEVICE void load_bytes(uint32_t (&words)[kRights][4], uint32_t tile,
                                       uint32_t step) {
    constexpr int kRowBytes = kTile.weight_row_bytes;
    constexpr int kStepDepth = kRowBytes / kStepsPerStage;
    constexpr int kWordDepth = kStepDepth / 8;
    const uint32_t first =
        tile + place_in_short_lines<kRowBytes>(first_column() + lane() / 4,
                                               step * kStepDepth + lane() % 4 * kWordDepth);
#pragma unroll
    for (int index = 0; index < 4 * kRights; ++index) {
      const uint32_t address = first + index / 2 * 8 * kRowBytes + index % 2 * kStepDepth / 2;
      uint32_t& word = words[index / 4][index % 4];
      if constexpr (kWordDepth == 2) {
        asm volatile("ld.shared.u16 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
      } else {
        asm volatile("ld.shared.u8 %0, [%1];" : "=r"(word) : "r"(address) : "memory");
      }
    }
  }

  static ACTUON_DEVICE void widen_bytes(uint32_t (&words)[kRights][4]) {
#pragma unroll
    for (int index = 0; index < 4 * kRights; ++index) {
      uint32_t& word = words[index / 4][index % 4];
      if constexpr (type_of(kPrecision) == DType::F32) {
        word = weight_of_byte(word);
      } else {
        word = weights_of_bytes<type_of(kPrecision)>(word, 0);
      }
    }
  }

  static ACTUON_DEVICE void add_row(RowOfSums& sums, const uint32_t (&left)[4],
                                    const uint32_t (&right)[kRights][4]) {
#pragma unroll
    for (int column = 0; column < 2 * kRights; ++column) {
      const uint32_t* words = right[column / 2] + column % 2 * 2;
      multiply_add<type_of(kPrecision)>(sums[column], left, words[0], words[1]);
    }
  }

  /// Left to the tensor core, the factors would be cut off, and every product would be too small.
  template <int kCount>
  static ACTUON_DEVICE void round(uint32_t (&words)[kCount][4]) {
#pragma unroll
    for (int index = 0; index < 4 * kCount; ++index) {
      uint32_t& word = words[index / 4][index % 4];
      word = round_to_tf32(__uint_as_float(word));
    }
  }

  template <int kCount>
  static ACTUON_DEVICE void split_all(const uint32_t (&words)[kCount][4],
                                      uint32_t (&high)[kCount][4], uint32_t (&low)[kCount][4]) {
#pragma unroll
    for (int index = 0; index < 4 * kCount; ++index) {
      const Halves halves = split(words[index / 4][index % 4]);
      high[index / 4][index % 4] = halves.high;
      low[index / 4][index % 4] = halves.low;
    }
  }

  /// A tensor core cuts its sum off toward zero, and along a deep product those errors would all
  /// add up. So each step starts from zero, takes its small terms first, and joins the total by an
  /// ordinary addition, which rounds to nearest.
  ACTUON_DEVICE void multiply_halves(const Fragments& fragments) {
    Fragments high;
    Fragments low;
    split_all(fragments.right, high.right, low.right);
    split_all(fragments.left, high.left, low.left);
#pragma unroll
    for (int row = 0; row < kLefts; ++row) {
      RowOfSums step = {};
      if constexpr (kTile.takes_bytes()) {
        // They are TF32 values already.
        add_row(step, low.left[row], fragments.right);
        add_row(step, high.left[row], fragments.right);
      } else {
        add_row(step, low.left[row], high.right);
        add_row(step, high.left[row], low.right);
        add_row(step, high.left[row], high.right);
      }
#pragma unroll
      for (int index = 0; index < 8 * kRights; ++index) {
        sums_[row][index / 4][index % 4] += step[index / 4][index % 4];
      }
    }
  }

  RowOfSums sums_[kLefts] = {};
};

}  // namespace actuon::cuda::gemm
