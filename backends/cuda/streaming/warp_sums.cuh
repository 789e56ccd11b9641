// One warp's part of a block's tile, over its slice of each stage.
//
// The product is transposed: weights are the tensor core's operand of 16 lines, and inputs that of
// eight. So a fragment's rows are the step's columns.
#pragma once

#include "backends/cuda/kernels/split_precision.cuh"
#include "backends/cuda/streaming/feeds.cuh"

namespace actuon::cuda {

template <int kElementBytes, StreamingTile kTile>
class WarpSums {
 public:
  ACTUON_DEVICE void add_stage(DType type, uint32_t stage_address) {
    if constexpr (!kTile.takes_bytes) {
      add_floats(type, stage_address);
    } else if (type == DType::F16) {
      add_bytes<DType::F16>(stage_address);
    } else {
      add_bytes<DType::BF16>(stage_address);
    }
  }

  /// Writes this warp's place in float32 [slice, row, `sum_pitch`].
  ACTUON_DEVICE void deposit(float* sums) const {
    const uint32_t lane = threadIdx.x % kWarpSize;
    const uint32_t row = slice() * kTile.rows + first_row() + lane % 4 * 2;
    float* first = sums + row * kTile.sum_pitch() + first_column() + lane / 4;
    for_each_sum([&](int block, int half, int index) {
      first[(8 * half + index % 2) * kTile.sum_pitch() + 16 * block + index / 2 * 8] =
          total(block, half, index);
    });
  }

 private:
  using Layout = InputLayout<kElementBytes, kTile>;
  static constexpr int kRowBlocks = kTile.warp_rows() / 16;
  static constexpr int kColumnBlocks = kTile.warp_columns() / 16;
  static constexpr int kRowWarps = kTile.rows / kTile.warp_rows();
  static constexpr int kRounds = Layout::kLineChunks / 2 / kTile.slices();
  static_assert(kRounds * kTile.slices() * 2 == Layout::kLineChunks);

  using Fragment = uint32_t[4];
  using Sums = float[kColumnBlocks][2 * kRowBlocks][4];

  static ACTUON_DEVICE uint32_t slice() { return threadIdx.x / kWarpSize % kTile.slices(); }
  static ACTUON_DEVICE uint32_t team() { return threadIdx.x / kWarpSize / kTile.slices(); }
  static ACTUON_DEVICE uint32_t first_row() { return team() % kRowWarps * kTile.warp_rows(); }
  static ACTUON_DEVICE uint32_t first_column() { return team() / kRowWarps * kTile.warp_columns(); }

  template <typename Visit>
  static ACTUON_DEVICE void for_each_sum(Visit visit) {
#pragma unroll
    for (int number = 0; number < kColumnBlocks * kRowBlocks * 8; ++number) {
      visit(number / (kRowBlocks * 8), number / 4 % (kRowBlocks * 2), number % 4);
    }
  }

  ACTUON_DEVICE void add_floats(DType type, uint32_t stage_address) {
    const uint32_t lane = threadIdx.x % kWarpSize;
    // Two rounds of float32 at once would take more registers than let two blocks be resident.
#pragma unroll kElementBytes == 4 ? 1 : kRounds
    for (int round = 0; round < kRounds; ++round) {
      const uint32_t chunk = (round * kTile.slices() + slice()) * 2;
      // The matrices of 16 lines and two chunks come in the order in which the tensor core takes
      // them: for the weights by chunk, and for the inputs by eight lines.
      const uint32_t weight_place = Layout::place_of(lane % 16, chunk + lane / 16);
      const uint32_t input_place = Layout::place_of(lane / 16 * 8 + lane % 8, chunk + lane / 8 % 2);
      const auto line = [=](uint32_t number) { return stage_address + number * kTile.line_bytes; };
      Fragment weights[kColumnBlocks];
      Fragment inputs[kRowBlocks];
#pragma unroll
      for (int block = 0; block < kColumnBlocks; ++block) {
        load_matrices(weights[block], line(first_column() + 16 * block) + weight_place);
      }
#pragma unroll
      for (int block = 0; block < kRowBlocks; ++block) {
        load_matrices(inputs[block], line(kTile.columns + first_row() + 16 * block) + input_place);
      }
      if constexpr (kElementBytes == 4) {
        add_split_products(weights, inputs);
      } else if (type == DType::F16) {
        add_products<DType::F16>(sums_, weights, inputs);
      } else {
        add_products<DType::BF16>(sums_, weights, inputs);
      }
    }
  }

  /// A chunk of weights is one instruction's depth, of which a lane gets four neighbours. The order
  /// along the depth is free, so it takes the same four of its inputs, as eight bytes.
  template <DType kType>
  ACTUON_DEVICE void add_bytes(uint32_t stage_address) {
    static_assert(kColumnBlocks == 2 && kRowWarps == 1);
    const uint32_t lane = threadIdx.x % kWarpSize;
    const uint32_t input_lines = stage_address + kTile.columns * kTile.weight_line_bytes();
#pragma unroll
    for (int round = 0; round < kRounds; ++round) {
      const uint32_t chunk = round * kTile.slices() + slice();
      Fragment bytes;
      load_matrices(bytes, stage_address + WeightLayout<kElementBytes, kTile>::place_of(
                                               first_column() + lane, chunk));
      const uint32_t first =
          input_lines + Layout::place_of(lane / 4, 2 * chunk + lane % 4 / 2) + lane % 2 * 8;
      Fragment inputs[kRowBlocks];
#pragma unroll
      for (int half = 0; half < 2 * kRowBlocks; ++half) {
        uint32_t* input = inputs[half / 2] + half % 2 * 2;
        asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];"
                     : "=r"(input[0]), "=r"(input[1])
                     : "r"(first + half * 8 * kTile.line_bytes)
                     : "memory");
      }
      Fragment weights[kColumnBlocks];
#pragma unroll
      for (int number = 0; number < 4 * kColumnBlocks; ++number) {
        const int block = number / 4;
        const int word = number % 4;
        weights[block][word] = weights_of_bytes<kType>(bytes[2 * block + word % 2], word / 2);
      }
      add_products<kType>(sums_, weights, inputs);
    }
  }

  template <DType kType>
  static ACTUON_DEVICE void add_products(Sums& sums, const Fragment (&weights)[kColumnBlocks],
                                         const Fragment (&inputs)[kRowBlocks]) {
#pragma unroll
    for (int block = 0; block < kColumnBlocks; ++block) {
#pragma unroll
      for (int half = 0; half < 2 * kRowBlocks; ++half) {
        const uint32_t* input = inputs[half / 2] + half % 2 * 2;
        multiply_add<kType>(sums[block][half], weights[block], input[0], input[1]);
      }
    }
  }

  /// Rounds each float32 to TF32, and keeps what that lost.
  template <int kBlocks>
  static ACTUON_DEVICE void split_all(Fragment (&values)[kBlocks], Fragment (&rests)[kBlocks]) {
#pragma unroll
    for (int number = 0; number < kBlocks * 4; ++number) {
      uint32_t& word = values[number / 4][number % 4];
      const Halves halves = split(word);
      word = halves.high;
      rests[number / 4][number % 4] = halves.low;
    }
  }

  /// A tensor core cuts its sums off, and over a long depth that error would add up in one
  /// direction. So the large products start from zero each time, and an ordinary addition gathers
  /// them. The corrections are 2^11 times smaller, and so is their error.
  ACTUON_DEVICE void add_split_products(Fragment (&weights)[kColumnBlocks],
                                        Fragment (&inputs)[kRowBlocks]) {
    Fragment weight_rests[kColumnBlocks];
    Fragment input_rests[kRowBlocks];
    split_all(weights, weight_rests);
    split_all(inputs, input_rests);
    Sums products = {};
    add_products<DType::F32>(products, weights, inputs);
    for_each_sum([&](int block, int half, int index) {
      sums_[block][half][index] += products[block][half][index];
    });
    add_products<DType::F32>(corrections_, weight_rests, inputs);
    add_products<DType::F32>(corrections_, weights, input_rests);
  }

  ACTUON_DEVICE float total(int block, int half, int index) const {
    const float sum = sums_[block][half][index];
    // An infinite factor makes its correction NaN.
    return kElementBytes == 4 && fabsf(sum) < kInfinity ? sum + corrections_[block][half][index]
                                                        : sum;
  }

  Sums sums_ = {};
  Sums corrections_ = {};
};

}  // namespace actuon::cuda
