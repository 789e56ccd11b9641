// One block of a matmul on Hopper. One thread has the copy engine fill a ring of stages, each of
// which has a barrier that counts the bytes as they come. The others only multiply.
#pragma once

#include "backends/cuda/gemm/warpgroup.cuh"
#include "backends/cuda/gemm/writer.cuh"
#include "backends/cuda/kernels/overlap.cuh"

#define ACTUON_WARPGROUP_KERNEL(name, precision, tile)                       \
  ACTUON_KERNEL(name, (tile).threads(), (tile).blocks, WarpgroupArguments) { \
    WarpgroupBlock<precision, tile>::run(arguments);                         \
  }

namespace actuon::cuda::gemm {

/// A block's stages, numbered from 0 along its part of the depth. The copy engine makes zeros of
/// what lies past an operand's rows or its depth.
template <Precision kPrecision, Tile kTile>
class Ring {
 public:
  ACTUON_DEVICE Ring(const WarpgroupArguments& arguments, const Origin& origin, uint32_t shared)
      : arguments_(arguments),
        origin_(origin),
        shared_(shared),
        count_((origin.depth_end - origin.depth - 1) / kStageDepth + 1) {}

  ACTUON_DEVICE uint32_t count() const { return count_; }

  /// By one thread. A barrier of the block lies between this and any `await`.
  ACTUON_DEVICE void open() const {
    prefetch_map(arguments_.right);
    prefetch_map(arguments_.left);
#pragma unroll
    for (uint32_t stage = 0; stage < kTile.stages; ++stage) {
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(barrier_of(stage)) : "memory");
    }
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }

  /// By one thread, once the stage's place is free, and before `request_left`.
  ACTUON_DEVICE void request_right(uint32_t stage) const {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier_of(stage)),
                 "n"(kTile.stage_bytes())
                 : "memory");
    copy(arguments_.right, stage, kTile.rows, origin_.column, arguments_.right_is_shared);
  }

  ACTUON_DEVICE void request_left(uint32_t stage) const {
    copy(arguments_.left, stage, 0, origin_.row, arguments_.left_is_shared);
  }

  /// Gives the stage's address, once it has come.
  ACTUON_DEVICE uint32_t await(uint32_t stage) const {
    while (!has_come(stage)) {
    }
    return place_of(stage);
  }

 private:
  static constexpr uint32_t kStageDepth = stage_depth_of(kPrecision);

  static ACTUON_DEVICE void prefetch_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
  }

  ACTUON_DEVICE uint32_t place_of(uint32_t stage) const {
    return shared_ + stage % kTile.stages * kTile.stage_bytes();
  }
  ACTUON_DEVICE uint32_t barrier_of(uint32_t stage) const {
    return shared_ + kTile.data_bytes() + stage % kTile.stages * kBarrierBytes;
  }

  /// The instruction itself waits for a while.
  ACTUON_DEVICE bool has_come(uint32_t stage) const {
    uint32_t answer = 0;
    asm volatile(
        "{ .reg .pred done; mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;"
        "selp.u32 %0, 1, 0, done; }"
        : "=r"(answer)
        : "r"(barrier_of(stage)), "r"(stage / kTile.stages % 2)
        : "memory");
    return answer != 0;
  }

  /// From the operand's `row` on, to the stage's `line` on.
  ACTUON_DEVICE void copy(const TensorMap& map, uint32_t stage, uint32_t line, uint32_t row,
                          bool is_shared) const {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(place_of(stage) + line * kStageRowBytes),
        "l"(&map), "r"(origin_.depth + stage * kStageDepth), "r"(row),
        "r"(is_shared ? 0 : origin_.batch), "r"(barrier_of(stage))
        : "memory");
  }

  const WarpgroupArguments& arguments_;
  const Origin& origin_;
  uint32_t shared_;
  uint32_t count_;
};

template <Precision kPrecision, Tile kTile>
class WarpgroupBlock {
 public:
  static ACTUON_DEVICE void run(const WarpgroupArguments& arguments) {
    extern __shared__ __align__(kStageAlignment) char ring_shared[];
    const Origin origin = origin_of<kTile>(arguments.gemm, blockIdx.x);
    const Stages ring(arguments, origin, shared_address(ring_shared));
    Writer<type_of(kPrecision), kTile> output(arguments.gemm, origin, ring_shared);
    output.prefetch_vectors();
    fill(ring, arguments.gemm.right_is_constant);
    if constexpr (kPreparesEarly) {
      output.prepare();
    }
    Sums sums;
    multiply(ring, sums);
    if constexpr (!kPreparesEarly) {
      output.prepare();
    }
    __syncthreads();
    sums.for_each_pair([&](auto... pair) { output.deposit(pair...); });
    __syncthreads();
    output.write();
  }

 private:
  using Stages = Ring<kPrecision, kTile>;
  using Sums = Warpgroup<kPrecision, kTile>;

  /// As in `Block`.
  static constexpr bool kPreparesEarly = kTile.warp_columns <= 64;

  /// Constant weights are requested while the step before still runs.
  static ACTUON_DEVICE void fill(const Stages& ring, bool right_is_constant) {
    const uint32_t stages = min(ring.count(), static_cast<uint32_t>(kTile.stages));
    if (!right_is_constant) {
      await_predecessor();
    }
    if (threadIdx.x == 0) {
      ring.open();
#pragma unroll 1
      for (uint32_t stage = 0; stage < stages; ++stage) {
        ring.request_right(stage);
      }
    }
    __syncthreads();
    await_predecessor();
    if (threadIdx.x == 0) {
#pragma unroll 1
      for (uint32_t stage = 0; stage < stages; ++stage) {
        ring.request_left(stage);
      }
    }
    __syncwarp();
  }

  /// A stage is started before the last has ended, so the tensor cores work through the barrier.
  static ACTUON_DEVICE void multiply(const Stages& ring, Sums& sums) {
    uint32_t stage = 0;
#pragma unroll 1
    do {
      sums.start(ring.await(stage));
      Sums::template await<1>();
      const uint32_t next = stage + kTile.stages - 1;
      if (stage > 0 && next < ring.count()) {
        __syncthreads();
        if (threadIdx.x == 0) {
          ring.request_right(next);
          ring.request_left(next);
        }
        __syncwarp();
      }
    } while (++stage < ring.count());
    sums.finish();
  }
};

}  // namespace actuon::cuda::gemm
