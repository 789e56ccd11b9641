// What the floating-point families share.

#pragma once

#include <cmath>
#include <cstdint>

#include "tests/vgpu/ptx/decoder.h"

namespace actuon::vgpu {

/// Wraps `handler` in the instruction's `rounding`, and in its `flush` and `saturate`, which apply
/// to 32-bit operands as float32. A null handler stays null.
Handler with_float_modifiers(Decoder& decoder, Handler handler);

/// The value of a float16 or a bfloat16.
float widen(std::uint16_t bits, Kind kind);

/// Rounds to a float16 or a bfloat16. `rounding` must also be the thread's rounding mode.
std::uint16_t narrow(double value, Kind kind, Rounding rounding);

inline float flush_subnormal(float value) {
  return std::fabs(value) < 0x1p-126F ? std::copysign(0.0F, value) : value;
}

/// Clamps to [0, 1], with NaN as 0.
template <typename T>
T saturate(T value) {
  return value > 1 ? 1 : value > 0 ? value : 0;
}

/// The smaller value, which is the number if one is NaN, and -0 of two zeros.
template <typename T>
T minimum(T a, T b) {
  return std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a;
}

template <typename T>
T maximum(T a, T b) {
  return std::isnan(a) || b > a || (a == b && std::signbit(a)) ? b : a;
}

}  // namespace actuon::vgpu
