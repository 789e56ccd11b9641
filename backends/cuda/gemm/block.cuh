// One block of a matmul or a convolution on tensor cores.
#pragma once

#include "backends/cuda/gemm/warp.cuh"
#include "backends/cuda/gemm/writer.cuh"
#include "backends/cuda/kernels/overlap.cuh"

#define ACTUON_GEMM_KERNEL(name, precision, tile)                   \
  ACTUON_KERNEL(name, (tile).threads(), (tile).blocks, Arguments) { \
    Block<precision, tile>::run(arguments);                         \
  }

namespace actuon::cuda::gemm {

template <Precision kPrecision, Tile kTile>
class Block {
 public:
  static ACTUON_DEVICE void run(const Arguments& arguments) {
    extern __shared__ __align__(kStageRowBytes) char gemm_shared[];
    Origin origin = origin_of<kTile>(arguments, blockIdx.x);
    Sums sums;
    Output output(arguments, origin, gemm_shared);
    if constexpr (kTile.gathers()) {
      gather_and_multiply(arguments, origin, gemm_shared, sums);
    } else {
      stream_and_multiply(arguments, origin, shared_address(gemm_shared), sums, output);
    }
    if constexpr (!kPreparesEarly) {
      origin = origin_of<kTile>(arguments, fresh_block_index());
      output.prepare();
    }
    await_copies<0>();
    __syncthreads();
    sums.for_each_pair([&](auto... pair) { output.deposit(pair...); });
    __syncthreads();
    output.write();
  }

 private:
  using Sums = Warp<kPrecision, kTile>;
  using Output = Writer<type_of(kPrecision), kTile>;
  using Left = Reader<Windows, Element<kPrecision>, kTile.rows, kTile.threads()>;
  using Right =
      std::conditional_t<kTile.takes_bytes(), ByteReader<kTile>,
                         Reader<Weights, Element<kPrecision>, kTile.columns, kTile.threads()>>;

  static constexpr uint32_t kStageDepth = stage_depth_of(kPrecision);
  static constexpr uint32_t kStageBytes = kTile.stage_bytes();
  static constexpr uint32_t kRightTile = kTile.rows * kStageRowBytes;
  static constexpr int kStagesAhead = kTile.stages - 1;
  /// A small tile has the registers to hold the epilogue's operands all along, and its time is so
  /// short that their latency would show.
  static constexpr bool kPreparesEarly = kTile.rows <= 64;

  /// While one step is multiplied, the next is on its way to registers, and the next stages to
  /// shared memory. Stages past the end are zeros that read nothing, so the loop has no branch.
  static ACTUON_DEVICE void stream_and_multiply(const Arguments& arguments, const Origin& origin,
                                                uint32_t shared, Sums& sums, Output& output) {
    const Right right(arguments, origin, kRightTile);
    if (!arguments.right_is_constant) {
      await_predecessor();
    }
#pragma unroll 1
    for (int stage = 0; stage < kStagesAhead; ++stage) {
      right.copy(shared + stage * kStageBytes, origin.depth + stage * kStageDepth);
    }
    const Left left(arguments, origin, 0);
    await_predecessor();
#pragma unroll 1
    for (int stage = 0; stage < kStagesAhead; ++stage) {
      left.copy(shared + stage * kStageBytes, origin.depth + stage * kStageDepth);
      commit_copies();
    }
    if constexpr (kPreparesEarly) {
      output.prepare();
    } else {
      output.prefetch_vectors();
    }

    const uint32_t last_stage = shared + kStagesAhead * kStageBytes;
    uint32_t reading = shared;
    uint32_t writing = last_stage;
    typename Sums::Fragments fragments[2];
    await_copies<kStagesAhead - 1>();
    __syncthreads();
    Sums::load(fragments[0], reading, 0);
    uint32_t depth = origin.depth;
#pragma unroll 1
    do {
#pragma unroll
      for (int step = 0; step < kStepsPerStage; ++step) {
        if (step == kStepsPerStage - 1) {
          // One barrier says both that the next stage has come, and that this one has been read.
          await_copies<kStagesAhead - 1>();
          __syncthreads();
          writing = reading;
          reading = reading == last_stage ? shared : reading + kStageBytes;
        }
        Sums::load(fragments[(step + 1) % 2], reading, (step + 1) % kStepsPerStage);
        // The weights go first, since they are the likelier to miss in L2.
        if (step == 0) {
          right.copy(writing, depth + kStagesAhead * kStageDepth);
        } else if (step == 1) {
          left.copy(writing, depth + kStagesAhead * kStageDepth);
          commit_copies();
        }
        sums.multiply(fragments[step % 2]);
      }
      depth += kStageDepth;
    } while (depth < origin.depth_end);
  }

  /// Gathering outweighs multiplying, and other blocks on the multiprocessor hide its latency.
  static ACTUON_DEVICE void gather_and_multiply(const Arguments& arguments, const Origin& origin,
                                                char* shared, Sums& sums) {
    constexpr uint32_t kStepDepth = kStageDepth / kStepsPerStage;
    const Left left(arguments, origin, 0);
    const Right right(arguments, origin, kRightTile);
    await_predecessor();
#pragma unroll 1
    for (uint32_t depth = origin.depth; depth < origin.depth_end; depth += kStageDepth) {
      const uint32_t steps = (min(origin.depth_end - depth, kStageDepth) - 1) / kStepDepth + 1;
      __syncthreads();
      fill(right, arguments.right_in_chunks, shared, depth, steps);
      fill(left, arguments.left_in_chunks, shared, depth, steps);
      commit_copies();
      await_copies<0>();
      __syncthreads();
#pragma unroll 1
      for (uint32_t step = 0; step < steps; ++step) {
        typename Sums::Fragments fragments;
        Sums::load(fragments, shared_address(shared), step);
        sums.multiply(fragments);
      }
    }
  }

  static ACTUON_DEVICE void fill(const auto& reader, bool in_chunks, char* stage, uint32_t depth,
                                 uint32_t steps) {
    if (in_chunks) {
      reader.copy(shared_address(stage), depth);
      return;
    }
#pragma unroll 1
    for (uint32_t step = 0; step < steps; ++step) {
      reader.gather(stage, depth, step);
    }
  }
};

}  // namespace actuon::cuda::gemm
