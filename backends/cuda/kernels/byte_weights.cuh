// Weights that are stored as bytes, on their way to tensor cores. A byte less `kByteOfZero` is
// exact in float16, bfloat16 and TF32, so the products are those of the integers, and the scales
// wait for the epilogue.
//
// A conversion instruction is several times slower than an addition. So these put a byte in the
// fraction of a float whose last place is 1, and subtract what else that float holds.
#pragma once

#include "backends/cuda/kernels/tensor_cores.cuh"

namespace actuon::cuda {

static_assert(Matmul::kByteOfZero == 0x80);

/// The bits of the float32 that a byte stands for.
ACTUON_DEVICE uint32_t weight_of_byte(uint32_t byte) {
  constexpr uint32_t kTwoToThe23 = 0x4b000000;
  return __float_as_uint(__uint_as_float(kTwoToThe23 | byte) - (0x1p23f + Matmul::kByteOfZero));
}

/// The pair of 16-bit floats that the two bytes in one `half` of a word stand for.
template <DType kType>
ACTUON_DEVICE uint32_t weights_of_bytes(uint32_t word, int half) {
  const uint32_t each_below_a_constant = half == 0 ? 0x4140 : 0x4342;
  uint32_t pair;
  if constexpr (kType == DType::F16) {
    // (1024 + byte) - (1024 + 128)
    asm("sub.f16x2 %0, %1, %2;"
        : "=r"(pair)
        : "r"(__byte_perm(word, 0x64, each_below_a_constant)), "r"(0x64806480));
  } else {
    // The fraction has room for seven bits: (128 + those) * 1 - (the eighth ? 128 : 256).
    const uint32_t bits = __byte_perm(word, 0x43, each_below_a_constant);
    asm("fma.rn.bf16x2 %0, %1, %2, %3;"
        : "=r"(pair)
        : "r"(bits & 0xff7fff7f), "r"(0x3f803f80), "r"((bits & 0xff80ff80) ^ 0x80808080));
  }
  return pair;
}

/// Where a byte lies among lines of shared memory that are too short to cover all the banks. Their
/// chunks are permuted, so that one chunk of eight neighbouring lines does.
template <int kLineBytes>
ACTUON_DEVICE uint32_t place_in_short_lines(uint32_t line, uint32_t byte) {
  constexpr uint32_t kChunks = kLineBytes / kChunkBytes;
  static_assert(kChunks == 2 || kChunks == 4);
  return line * kLineBytes + (byte ^ line / (8 / kChunks) % kChunks * kChunkBytes);
}

}  // namespace actuon::cuda
