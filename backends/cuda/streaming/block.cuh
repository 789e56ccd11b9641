// A block streams its share of the weights through a ring in shared memory, which is always full of
// copies in flight but for the stage that is being multiplied. Its warps split the depth, and their
// sums meet in shared memory, in a fixed order.
#pragma once

#include "backends/cuda/kernels/arithmetic.cuh"
#include "backends/cuda/kernels/overlap.cuh"
#include "backends/cuda/streaming/warp_sums.cuh"

namespace actuon::cuda {

template <int kElementBytes, StreamingTile kTile>
class StreamingBlock {
 public:
  ACTUON_DEVICE explicit StreamingBlock(const StreamingArguments& arguments)
      : arguments_(arguments),
        gemm_(arguments.gemm),
        share_(share_of(arguments)),
        weights_(gemm_, share_),
        inputs_(gemm_, share_) {}

  ACTUON_DEVICE void run() {
    extern __shared__ __attribute__((aligned(128))) float memory[];
    const uint32_t ring = shared_address(memory);
    fill(ring);
    if (!is_split()) {
      prefetch_epilogue();
    }
    WarpSums<kElementBytes, kTile> sums;
    multiply(ring, sums);
    __syncthreads();
    sums.deposit(memory);
    __syncthreads();
    write(memory);
  }

 private:
  static constexpr uint32_t kStages = kTile.stages();
  static constexpr uint32_t kAhead = kStages - 1;
  static constexpr uint32_t kInputLines = kTile.columns * kTile.weight_line_bytes();
  static constexpr int kColumnQuads = kTile.columns / kQuad;
  static constexpr int kRowsAtOnce = kStreamingThreads / kColumnQuads;

  /// Blocks that read the same weights are neighbours, so that DRAM delivers them once.
  static ACTUON_DEVICE Share share_of(const StreamingArguments& arguments) {
    Share share;
    share.batch = blockIdx.x;
    share.row = take_digit(share.batch, arguments.gemm.row_tiles) * kTile.rows;
    share.part = take_digit(share.batch, arguments.parts);
    share.column = take_digit(share.batch, arguments.gemm.column_tiles) * kTile.columns;
    share.first_stage =
        share.part * arguments.part_stages + min(share.part, arguments.longer_parts);
    share.stages = arguments.part_stages + (share.part < arguments.longer_parts ? 1 : 0);
    return share;
  }

  /// Makes one group of copies for each stage ahead. The early weights all fall in the first.
  ACTUON_DEVICE void fill(uint32_t ring) {
    const uint32_t stages = min(share_.stages, kAhead);
    if (arguments_.early_weights) {
#pragma unroll 1
      for (uint32_t stage = 0; stage < stages; ++stage) {
        weights_.fetch(ring + stage * kTile.stage_bytes());
      }
    }
    await_predecessor();
#pragma unroll 1
    for (uint32_t stage = 0; stage < kAhead; ++stage) {
      if (stage < stages) {
        if (!arguments_.early_weights) {
          weights_.fetch(ring + stage * kTile.stage_bytes());
        }
        inputs_.fetch(ring + stage * kTile.stage_bytes() + kInputLines);
      }
      commit_copies();
    }
  }

  ACTUON_DEVICE void multiply(uint32_t ring, WarpSums<kElementBytes, kTile>& sums) {
    const uint32_t last = ring + kAhead * kTile.stage_bytes();
    uint32_t vacant = last;
#pragma unroll 1
    for (uint32_t stage = 0; stage < share_.stages; ++stage) {
      await_copies<kAhead - 1>();
      // Every thread's copies of this stage have arrived, and every warp has left the one before.
      __syncthreads();
      if (stage + kAhead < share_.stages) {
        weights_.fetch(vacant);
        inputs_.fetch(vacant + kInputLines);
      }
      commit_copies();
      vacant = vacant == last ? ring : vacant + kTile.stage_bytes();
      sums.add_stage(gemm_.left.type, vacant);
    }
  }

  // A thread writes one quad of every `kRowsAtOnce`th row of the tile, from these. The parts of a
  // split stay unpaired.
  static ACTUON_DEVICE uint32_t own_row() {
    return threadIdx.x / kColumnQuads;
  }
  ACTUON_DEVICE uint32_t own_column() const {
    return threadIdx.x % kColumnQuads * (is_split() ? kQuad : gemm_.sums_per_quad());
  }

  ACTUON_DEVICE bool writes(uint32_t row) const {
    return row < kTile.rows && share_.row + row < gemm_.rows && own_column() < kTile.columns &&
           share_.column + own_column() < gemm_.columns;
  }

  ACTUON_DEVICE Row outer_of(uint32_t row) const {
    return output_row<Product::Convolution>(gemm_, share_.batch, share_.row + row);
  }

  ACTUON_DEVICE bool is_split() const {
    return arguments_.sums.data != nullptr;
  }

  /// Otherwise each row of `write` would wait for memory, and bias and scales for DRAM.
  ACTUON_DEVICE void prefetch_epilogue() const {
#pragma unroll 1
    for (uint32_t row = own_row(); writes(row); row += kRowsAtOnce) {
      const uint32_t column = share_.column + own_column();
      const Place place = output_place(gemm_, outer_of(row), column);
      if constexpr (kTile.takes_bytes) {
        prefetch(gemm_.scales, {{}, column});
      }
      prefetch(gemm_.destination.bias, place);
      prefetch(gemm_.destination.gate, place);
      prefetch(gemm_.destination.residual, place);
    }
  }

  ACTUON_DEVICE void write(const float* sums) const {
#pragma unroll 1
    for (uint32_t row = own_row(); writes(row); row += kRowsAtOnce) {
      const auto total_from = [&](uint32_t column) {
        const auto of_slice = [&](int slice) {
          return *reinterpret_cast<const Quad*>(
              sums + (slice * kTile.rows + row) * kTile.sum_pitch() + (column - share_.column));
        };
        Quad total = of_slice(0);
#pragma unroll
        for (int slice = 1; slice < kTile.slices(); ++slice) {
          total = total + of_slice(slice);
        }
        return total;
      };
      const uint32_t column = share_.column + own_column();
      if (is_split()) {
        *reinterpret_cast<Quad*>(arguments_.sums.at(share_.part, share_.batch, share_.row + row,
                                                    column)) = total_from(column);
      } else {
        finish_sums(gemm_, outer_of(row), column, total_from);
      }
    }
  }

  const StreamingArguments& arguments_;
  const GemmArguments& gemm_;
  const Share share_;
  WeightFeed<kElementBytes, kTile> weights_;
  InputFeed<kElementBytes, kTile> inputs_;
};

}  // namespace actuon::cuda
