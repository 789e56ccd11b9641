// The instructions of sm_80 that feed and drive tensor cores.
//
// In a fragment, lane `l` of a warp is member `l % 4` of group `l / 4`. Its four sums are columns
// `2 * member` and the next, of row `group` and then of row `group + 8`.
#pragma once

#include "backends/cuda/kernels/operands.cuh"

namespace actuon::cuda {

/// What one asynchronous copy moves, and one row of a matrix that `load_matrices` reads.
constexpr int kChunkBytes = 16;

/// The 32-bit address that the instructions below take.
ACTUON_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// Starts copying a chunk to shared memory, past L1. Unless it `exists`, nothing is read, and the
/// chunk becomes zeros.
ACTUON_DEVICE void copy_chunk(uint32_t destination, const void* source, bool exists = true) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(destination), "l"(source),
               "r"(exists ? kChunkBytes : 0)
               : "memory");
}

/// As `copy_chunk`. A miss makes L2 fetch 256 bytes, which a later stage will want, and which DRAM
/// delivers faster than two separate lines.
ACTUON_DEVICE void stream_chunk(uint32_t destination, const void* source, bool exists) {
  asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16, %2;" ::"r"(destination),
               "l"(source), "r"(exists ? kChunkBytes : 0)
               : "memory");
}

/// Makes a group of this thread's copies since the last group.
ACTUON_DEVICE void commit_copies() {
  asm volatile("cp.async.commit_group;" ::: "memory");
}

/// Waits for all but this thread's newest `kPending` groups.
template <int kPending>
ACTUON_DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Loads four matrices of eight chunks each. Lane `l` names row `l % 8` of matrix `l / 8`, and gets
/// from each the 32 bits number `member` of row `group`.
ACTUON_DEVICE void load_matrices(uint32_t (&words)[4], uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(row)
               : "memory");
}

/// Likewise, with each matrix of 16-bit elements transposed.
ACTUON_DEVICE void load_matrices_transposed(uint32_t (&words)[4], uint32_t row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(row)
               : "memory");
}

#define ACTUON_MMA(shape, type)                                              \
  asm("mma.sync.aligned." shape ".row.col.f32." type "." type                \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
      : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high))

/// Adds to 16 x 8 sums the products along two chunks of depth. `left` holds rows 0 to 7 and 8 to 15
/// of the first chunk, and then of the second. Of a float32, only the 19 bits of a TF32 are read.
/// A tensor core's sums may be cut off, not rounded.
template <DType kType>
ACTUON_DEVICE void multiply_add(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                                uint32_t right_high) {
  if constexpr (kType == DType::F16) {
    ACTUON_MMA("m16n8k16", "f16");
  } else if constexpr (kType == DType::BF16) {
    ACTUON_MMA("m16n8k16", "bf16");
  } else {
    ACTUON_MMA("m16n8k8", "tf32");
  }
}

#undef ACTUON_MMA

ACTUON_DEVICE uint32_t round_to_tf32(float value) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

}  // namespace actuon::cuda
