// Loads and stores of each float type, so that a kernel can be written once for all three.
#pragma once

#include <type_traits>

#include "backends/cpu/kernels/vector.h"

namespace actuon::cpu {
namespace {

enum class Float16 : std::uint16_t {};
enum class Bfloat16 : std::uint16_t {};

using Halves = std::uint16_t __attribute__((vector_size(2 * kLanes)));

ACTUON_INLINE Words words_of(Halves halves) {
#if defined(ACTUON_KERNELS_AVX512)
  return reinterpret_cast<Words>(
      _mm512_maskz_cvtepu16_epi32(0xffff, reinterpret_cast<__m256i>(halves)));
#elif defined(ACTUON_KERNELS_AVX2)
  return reinterpret_cast<Words>(_mm256_cvtepu16_epi32(reinterpret_cast<__m128i>(halves)));
#elif defined(ACTUON_KERNELS_NEON)
  return vmovl_u16(halves);
#else
  return __builtin_convertvector(halves, Words);
#endif
}

ACTUON_INLINE Vector widen(Bfloat16 /*type*/, Halves halves) {
  return reinterpret_cast<Vector>(words_of(halves) << 16);
}

ACTUON_INLINE Halves narrow(Bfloat16 /*type*/, Vector value) {
  const auto bits = reinterpret_cast<Words>(value);
  const Words rounded = bits + 0x7fff + ((bits >> 16) & 1);
  return __builtin_convertvector((is_nan(value) ? bits | 0x400000 : rounded) >> 16, Halves);
}

ACTUON_INLINE Vector widen(Float16 /*type*/, Halves halves) {
#if defined(ACTUON_KERNELS_AVX512)
  return _mm512_maskz_cvtph_ps(0xffff, reinterpret_cast<__m256i>(halves));
#elif defined(ACTUON_KERNELS_AVX2)
  return _mm256_cvtph_ps(reinterpret_cast<__m128i>(halves));
#elif defined(ACTUON_KERNELS_NEON)
  return vcvt_f32_f16(vreinterpret_f16_u16(halves));
#else
  constexpr std::int32_t kRebias = (127 - 15) << 23;
  const Words words = words_of(halves);
  const auto magnitude = reinterpret_cast<Integers>(words & 0x7fff);
  const Integers normal = (magnitude << 13) + kRebias;
  const Integers subnormal = bits_of(__builtin_convertvector(magnitude, Vector) * 0x1p-24f);
  const Integers finite = magnitude < 0x400 ? subnormal : normal;
  return reinterpret_cast<Vector>(
      reinterpret_cast<Words>(magnitude < 0x7c00 ? finite : normal + kRebias) | (words & 0x8000)
                                                                                    << 16);
#endif
}

ACTUON_INLINE Halves narrow(Float16 /*type*/, Vector value) {
#if defined(ACTUON_KERNELS_AVX512)
  return reinterpret_cast<Halves>(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(ACTUON_KERNELS_AVX2)
  return reinterpret_cast<Halves>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(ACTUON_KERNELS_NEON)
  return vreinterpret_u16_f16(vcvt_f16_f32(value));
#else
  // As `float_to_f16` does it.
  const Integers magnitude = bits_of(absolute(value));
  const Integers subnormal = bits_of(absolute(value) + 0.5f) - 0x3f000000;
  const Integers normal = (magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  const Integers finite = magnitude < 0x38800000 ? subnormal : normal;
  const Integers beyond = 0x7c00 | ((magnitude > 0x7f800000) & 0x200);
  const Integers sign = (bits_of(value) >> 16) & 0x8000;
  return __builtin_convertvector(sign | (magnitude < 0x47800000 ? finite : beyond), Halves);
#endif
}

template <typename Half>
ACTUON_INLINE Vector load(const Half* from) {
  Halves halves;
  __builtin_memcpy(&halves, from, sizeof(halves));
  return widen(Half{}, halves);
}

template <typename Half>
ACTUON_INLINE void store(Half* to, Vector value) {
  const Halves halves = narrow(Half{}, value);
  __builtin_memcpy(to, &halves, sizeof(halves));
}

ACTUON_INLINE float load_one(const float* from) {
  return *from;
}

ACTUON_INLINE float load_one(const std::uint8_t* from) {
  return *from;
}

template <typename Half>
ACTUON_INLINE float load_one(const Half* from) {
  Halves halves{};
  __builtin_memcpy(&halves, from, sizeof(Half));
  return widen(Half{}, halves)[0];
}

#if defined(ACTUON_KERNELS_AVX512)
/// `count` is from 0 to `kLanes`.
ACTUON_INLINE __mmask16 first_lanes(Index count) {
  return static_cast<__mmask16>((1U << count) - 1);
}
#endif

/// Whether one instruction loads or stores part of a vector.
template <typename Element>
constexpr bool masks_lanes() {
#if defined(ACTUON_KERNELS_AVX512)
  return std::is_same_v<Element, float>;
#else
  return false;
#endif
}

/// The first `count` lanes, or all if there are fewer, from elements `stride` apart. The rest are
/// 0.
template <typename Element>
ACTUON_INLINE Vector load_some(const Element* from, Index stride, Index count) {
  if (stride == 1 && count >= kLanes) {
    return load(from);
  }
#if defined(ACTUON_KERNELS_AVX512)
  if constexpr (masks_lanes<Element>()) {
    if (stride == 1) {
      return _mm512_maskz_loadu_ps(first_lanes(count), from);
    }
  }
#endif
  Element lanes[kLanes] = {};
  for (Index lane = 0; lane < count && lane < kLanes; ++lane) {
    lanes[lane] = from[lane * stride];
  }
  return load(lanes);
}

template <typename Element>
ACTUON_INLINE void store_some(Element* to, Index stride, Index count, Vector value) {
  if (stride == 1 && count >= kLanes) {
    store(to, value);
    return;
  }
#if defined(ACTUON_KERNELS_AVX512)
  if constexpr (masks_lanes<Element>()) {
    if (stride == 1) {
      _mm512_mask_storeu_ps(to, first_lanes(count), value);
      return;
    }
  }
#endif
  Element lanes[kLanes];
  store(lanes, value);
  for (Index lane = 0; lane < count && lane < kLanes; ++lane) {
    to[lane * stride] = lanes[lane];
  }
}

/// Calls `visit` with a pointer of the elements' own type.
template <typename Visit>
ACTUON_INLINE auto with_elements(Floats floats, Visit visit) {
  if (floats.type == DType::F32) {
    return visit(static_cast<float*>(floats.data));
  }
  if (floats.type == DType::F16) {
    return visit(static_cast<Float16*>(floats.data));
  }
  return visit(static_cast<Bfloat16*>(floats.data));
}

}  // namespace
}  // namespace actuon::cpu
