// The vector type of the instruction set that the including file has named, and its primitives.
//
// Everything in this folder's kernels has internal linkage and calls no inline function from
// elsewhere, not even std::min: the linker could pick that wide copy for the whole program.
#pragma once

#if defined(ACTUON_KERNELS_AVX512) || defined(ACTUON_KERNELS_AVX2)
#include <immintrin.h>
#elif defined(ACTUON_KERNELS_NEON)
#include <arm_neon.h>
#endif

#include <cstdint>

#include "backends/cpu/kernels/kernels.h"

#define ACTUON_INLINE [[gnu::always_inline]] inline
#define ACTUON_UNROLL _Pragma("GCC unroll 16")

namespace actuon::cpu {
namespace {

// A tile of `kTileRows * kPanelVectors` sums, a row of the panel and one factor fill the registers.
#if defined(ACTUON_KERNELS_AVX512)
inline constexpr int kLanes = 16;
inline constexpr int kPanelVectors = 4;
#elif defined(ACTUON_KERNELS_AVX2)
inline constexpr int kLanes = 8;
inline constexpr int kPanelVectors = 2;
#elif defined(ACTUON_KERNELS_NEON)
inline constexpr int kLanes = 4;
inline constexpr int kPanelVectors = 4;
#else
inline constexpr int kLanes = 4;
inline constexpr int kPanelVectors = 2;
#endif

// Pairs of columns fill whole vectors.
static_assert(kPanelVectors % 2 == 0 && kPanelVectors <= kMaxPanelColumns / kLanes);

using Vector = float __attribute__((vector_size(4 * kLanes)));
using Integers = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Words = std::uint32_t __attribute__((vector_size(4 * kLanes)));

inline constexpr float kInfinity = __builtin_inff();
inline constexpr float kNan = __builtin_nanf("");

/// Subtracting zero changes no value, not even minus zero.
ACTUON_INLINE Vector splat(float value) {
  return value - Vector{};
}

ACTUON_INLINE Vector load(const float* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof(value));
  return value;
}

ACTUON_INLINE void store(float* to, Vector value) {
  __builtin_memcpy(to, &value, sizeof(value));
}

/// `left * right + addend`, rounded once where the instruction set can.
ACTUON_INLINE Vector multiply_add(Vector left, Vector right, Vector addend) {
#if defined(ACTUON_KERNELS_AVX512)
  return _mm512_fmadd_ps(left, right, addend);
#elif defined(ACTUON_KERNELS_AVX2)
  return _mm256_fmadd_ps(left, right, addend);
#elif defined(ACTUON_KERNELS_NEON)
  return vfmaq_f32(addend, left, right);
#else
  return left * right + addend;
#endif
}

ACTUON_INLINE Vector multiply_add(float left, Vector right, Vector addend) {
  return multiply_add(splat(left), right, addend);
}

ACTUON_INLINE Vector square_root(Vector value) {
#if defined(ACTUON_KERNELS_AVX512)
  return _mm512_maskz_sqrt_ps(0xffff, value);
#elif defined(ACTUON_KERNELS_AVX2)
  return _mm256_sqrt_ps(value);
#elif defined(ACTUON_KERNELS_NEON)
  return vsqrtq_f32(value);
#else
  for (int lane = 0; lane < kLanes; ++lane) {
    value[lane] = __builtin_sqrtf(value[lane]);
  }
  return value;
#endif
}

ACTUON_INLINE Vector load(const std::uint8_t* from) {
#if defined(ACTUON_KERNELS_AVX512)
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  const auto wide = reinterpret_cast<Integers>(_mm512_maskz_cvtepu8_epi32(0xffff, bytes));
#elif defined(ACTUON_KERNELS_AVX2)
  const auto wide = reinterpret_cast<Integers>(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#elif defined(ACTUON_KERNELS_NEON)
  std::uint32_t bytes = 0;
  __builtin_memcpy(&bytes, from, sizeof(bytes));
  const auto wide =
      reinterpret_cast<Integers>(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(bytes)))));
#else
  const Integers wide{from[0], from[1], from[2], from[3]};
#endif
  return __builtin_convertvector(wide, Vector);
}

/// Alternates the lanes of `even` and `odd`, and gives the two halves of that sequence.
ACTUON_INLINE void interleave(Vector even, Vector odd, Vector& first, Vector& second) {
#if defined(ACTUON_KERNELS_AVX512)
  const Integers lanes{0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  first = _mm512_permutex2var_ps(even, reinterpret_cast<__m512i>(lanes), odd);
  second = _mm512_permutex2var_ps(even, reinterpret_cast<__m512i>(lanes + 8), odd);
#elif defined(ACTUON_KERNELS_AVX2)
  const Vector low = _mm256_unpacklo_ps(even, odd);
  const Vector high = _mm256_unpackhi_ps(even, odd);
  first = _mm256_permute2f128_ps(low, high, 0x20);
  second = _mm256_permute2f128_ps(low, high, 0x31);
#elif defined(ACTUON_KERNELS_NEON)
  first = vzip1q_f32(even, odd);
  second = vzip2q_f32(even, odd);
#else
  first = Vector{even[0], odd[0], even[1], odd[1]};
  second = Vector{even[2], odd[2], even[3], odd[3]};
#endif
}

/// The reverse of `interleave`.
ACTUON_INLINE void deinterleave(Vector first, Vector second, Vector& even, Vector& odd) {
#if defined(ACTUON_KERNELS_AVX512)
  const Integers lanes{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  even = _mm512_permutex2var_ps(first, reinterpret_cast<__m512i>(lanes), second);
  odd = _mm512_permutex2var_ps(first, reinterpret_cast<__m512i>(lanes + 1), second);
#elif defined(ACTUON_KERNELS_AVX2)
  const Vector low = _mm256_permute2f128_ps(first, second, 0x20);
  const Vector high = _mm256_permute2f128_ps(first, second, 0x31);
  even = _mm256_shuffle_ps(low, high, 0x88);
  odd = _mm256_shuffle_ps(low, high, 0xdd);
#elif defined(ACTUON_KERNELS_NEON)
  even = vuzp1q_f32(first, second);
  odd = vuzp2q_f32(first, second);
#else
  even = Vector{first[0], first[2], second[0], second[2]};
  odd = Vector{first[1], first[3], second[1], second[3]};
#endif
}

ACTUON_INLINE Vector lane_numbers() {
  static constexpr float kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load(kNumbers);
}

/// `value` in the first `count` lanes, and `filler` in any others.
ACTUON_INLINE Vector keep_first(Index count, Vector value, float filler) {
  if (count >= kLanes) {
    return value;
  }
  return lane_numbers() < static_cast<float>(count) ? value : splat(filler);
}

// A NaN in `value` passes through these two.
ACTUON_INLINE Vector at_least(Vector floor, Vector value) {
  return floor > value ? floor : value;
}
ACTUON_INLINE Vector at_most(Vector ceiling, Vector value) {
  return ceiling < value ? ceiling : value;
}

// A NaN on either side passes through these two.
// NOLINTBEGIN(misc-redundant-expression): only a NaN differs from itself.
ACTUON_INLINE Vector maximum(Vector left, Vector right) {
  return left != left ? left : at_least(left, right);
}
ACTUON_INLINE Vector minimum(Vector left, Vector right) {
  return left != left ? left : at_most(left, right);
}
ACTUON_INLINE Integers is_nan(Vector value) {
  return value != value;
}
// NOLINTEND(misc-redundant-expression)

ACTUON_INLINE Integers bits_of(Vector value) {
  return reinterpret_cast<Integers>(value);
}
ACTUON_INLINE Vector from_bits(Integers bits) {
  return reinterpret_cast<Vector>(bits);
}

ACTUON_INLINE Vector absolute(Vector value) {
  return from_bits(bits_of(value) & 0x7fffffff);
}

/// Combines the lanes pairwise, in a fixed order.
template <typename Combine>
ACTUON_INLINE float reduce(Vector value, Combine combine) {
  float lanes[kLanes];
  store(lanes, value);
  ACTUON_UNROLL
  for (int half = kLanes / 2; half > 0; half /= 2) {
    ACTUON_UNROLL
    for (int lane = 0; lane < half; ++lane) {
      lanes[lane] = combine(lanes[lane], lanes[lane + half]);
    }
  }
  return lanes[0];
}

ACTUON_INLINE float sum_of_lanes(Vector value) {
  return reduce(value, [](float left, float right) { return left + right; });
}

/// It may miss a NaN.
ACTUON_INLINE float largest_lane(Vector value) {
  return reduce(value, [](float left, float right) { return left > right ? left : right; });
}

}  // namespace
}  // namespace actuon::cpu
