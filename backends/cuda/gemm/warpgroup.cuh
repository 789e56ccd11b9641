// From a stage in shared memory, through Hopper's `wgmma`, to the sums of four neighbouring warps.
//
// The instruction reads both factors from shared memory while the threads go on. Their chunks are
// in the 128-byte swizzle that the copy engine writes, and a stage is aligned to eight rows.
#pragma once

#include "backends/cuda/gemm/readers.cuh"

#define ACTUON_PLACES_8 "%2,%3,%4,%5,%6,%7,%8,%9"
#define ACTUON_PLACES_16 ACTUON_PLACES_8 ",%10,%11,%12,%13,%14,%15,%16,%17"
#define ACTUON_PLACES_32 \
  ACTUON_PLACES_16 ",%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,%32,%33"
#define ACTUON_PLACES_64                                             \
  ACTUON_PLACES_32                                                   \
  ",%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,%48,%49" \
  ",%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63,%64,%65"
#define ACTUON_PLACES_128                                                          \
  ACTUON_PLACES_64                                                                 \
  ",%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79,%80,%81"               \
  ",%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95,%96,%97"               \
  ",%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111,%112,%113" \
  ",%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127,%128,%129"

#define ACTUON_SUMS_4(at) \
  "+f"(sums_[at]), "+f"(sums_[(at) + 1]), "+f"(sums_[(at) + 2]), "+f"(sums_[(at) + 3])
#define ACTUON_SUMS_8(at) ACTUON_SUMS_4(at), ACTUON_SUMS_4((at) + 4)
#define ACTUON_SUMS_16(at) ACTUON_SUMS_8(at), ACTUON_SUMS_8((at) + 8)
#define ACTUON_SUMS_32(at) ACTUON_SUMS_16(at), ACTUON_SUMS_16((at) + 16)
#define ACTUON_SUMS_64(at) ACTUON_SUMS_32(at), ACTUON_SUMS_32((at) + 32)
#define ACTUON_SUMS_128(at) ACTUON_SUMS_64(at), ACTUON_SUMS_64((at) + 64)

// The descriptors are listed as results, so that the sums have the same numbers at every width.
#define ACTUON_WGMMA(columns, count, type)                                           \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #columns "k16.f32." type "." type \
               " {" ACTUON_PLACES_##count "}, %0, %1, 1, 1, 1, 0, 0;"                \
               : "+l"(left), "+l"(right), ACTUON_SUMS_##count(0)::"memory")

#define ACTUON_WGMMA_OF_WIDTH(type)                 \
  if constexpr (kTile.warp_columns == 16) {         \
    ACTUON_WGMMA(16, 8, type);                      \
  } else if constexpr (kTile.warp_columns == 32) {  \
    ACTUON_WGMMA(32, 16, type);                     \
  } else if constexpr (kTile.warp_columns == 64) {  \
    ACTUON_WGMMA(64, 32, type);                     \
  } else if constexpr (kTile.warp_columns == 128) { \
    ACTUON_WGMMA(128, 64, type);                    \
  } else {                                          \
    ACTUON_WGMMA(256, 128, type);                   \
  }

namespace actuon::cuda::gemm {

template <Precision kPrecision, Tile kTile>
class Warpgroup {
 public:
  /// Starts adding a stage's products. It is being read until an `await` covers this call.
  ACTUON_DEVICE void start(uint32_t stage) {
    const uint32_t left = stage + first_row() * kStageRowBytes;
    const uint32_t right = stage + (kTile.rows + first_column()) * kStageRowBytes;
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int step = 0; step < kStepsPerStage; ++step) {
      multiply(descriptor_of(left + step * kStepBytes), descriptor_of(right + step * kStepBytes));
    }
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  }

  /// Waits for all but the newest `kPending` stages.
  template <int kPending>
  static ACTUON_DEVICE void await() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
  }

  /// Waits for all stages, and keeps the compiler from reading a sum before that.
  ACTUON_DEVICE void finish() {
    await<0>();
#pragma unroll
    for (float& sum : sums_) {
      asm volatile("" : "+f"(sum)::"memory");
    }
  }

  /// Calls `take(row, column, first, second)` for each of the thread's pairs of neighbouring sums.
  template <typename Take>
  ACTUON_DEVICE void for_each_pair(Take take) const {
    const uint32_t lane = threadIdx.x % kWarpSize;
    const uint32_t row = first_row() + threadIdx.x % kThreads / kWarpSize * 16 + lane / 4;
#pragma unroll
    for (int pair = 0; pair < kSums / 2; ++pair) {
      take(row + pair % 2 * 8, first_column() + lane % 4 * 2 + pair / 2 * 8, sums_[2 * pair],
           sums_[2 * pair + 1]);
    }
  }

 private:
  static constexpr int kThreads = 4 * kWarpSize;
  static constexpr int kRows = 4 * kTile.warp_rows;
  static constexpr int kSums = kRows * kTile.warp_columns / kThreads;
  static constexpr int kGroupsAcross = kTile.columns / kTile.warp_columns;
  static_assert(kRows == 64);

  static ACTUON_DEVICE uint32_t first_row() {
    return threadIdx.x / kThreads / kGroupsAcross * kRows;
  }
  static ACTUON_DEVICE uint32_t first_column() {
    return threadIdx.x / kThreads % kGroupsAcross * kTile.warp_columns;
  }

  /// It counts in chunks: the address, and from one run of eight rows to the next.
  static ACTUON_DEVICE std::uint64_t descriptor_of(uint32_t address) {
    constexpr std::uint64_t kSwizzleOf128Bytes = std::uint64_t{1} << 62;
    constexpr std::uint64_t kRunStride = std::uint64_t{kStageAlignment / kChunkBytes} << 32;
    constexpr uint32_t kAddressMask = 0x3fff;
    return kSwizzleOf128Bytes | kRunStride | (address / kChunkBytes & kAddressMask);
  }

  ACTUON_DEVICE void multiply(std::uint64_t left, std::uint64_t right) {
    if constexpr (kPrecision == Precision::F16) {
      ACTUON_WGMMA_OF_WIDTH("f16")
    } else {
      static_assert(kPrecision == Precision::BF16);
      ACTUON_WGMMA_OF_WIDTH("bf16")
    }
  }

  float sums_[kSums] = {};
};

}  // namespace actuon::cuda::gemm
