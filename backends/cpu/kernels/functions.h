// Elementary functions and activations on vectors, each within a few units in the last place.
#pragma once

#include <cstddef>
#include <numbers>

#include "backends/cpu/kernels/vector.h"

namespace actuon::cpu {
namespace {

// ln 2 in two parts. The first has so few bits that its product with an exponent is exact.
inline constexpr float kLn2High = 0.693359375f;
inline constexpr float kLn2Low = -2.12194440e-4f;

/// `coefficients` start with the highest power's.
template <std::size_t kCount>
ACTUON_INLINE Vector polynomial(Vector x, const float (&coefficients)[kCount]) {
  Vector sum = splat(coefficients[0]);
  ACTUON_UNROLL
  for (std::size_t index = 1; index < kCount; ++index) {
    sum = multiply_add(sum, x, splat(coefficients[index]));
  }
  return sum;
}

/// Beside this number a float's last place is 1. So adding it rounds to an integer, and leaves that
/// in the lowest bits with the bias of a float's exponent.
inline constexpr float kRounder = 0x1.8p23f + 127;

/// Of `kRounder` plus an exponent from -126 to 127.
ACTUON_INLINE Vector power_of_two(Vector shifted) {
  return reinterpret_cast<Vector>(reinterpret_cast<Words>(shifted) << 23);
}

/// The number `2^(shifted - kRounder) * (1 + fraction)`.
struct Exponential {
  Vector shifted;
  Vector fraction;
};

/// Of `x + correction`, where `|x|` is below 200 and `|correction|` below 0.1.
ACTUON_INLINE Exponential split_exponential(Vector x, Vector correction = -Vector{}) {
  const Vector rounder = splat(kRounder);
  const Vector shifted = multiply_add(1.44269504f, x, rounder);
  const Vector exponent = shifted - rounder;
  const Vector rest =
      multiply_add(-kLn2Low, exponent, multiply_add(-kLn2High, exponent, x)) + correction;
  static constexpr float kSeries[] = {1.f / 5040, 1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2};
  return {shifted, multiply_add(rest * rest, polynomial(rest, kSeries), rest)};
}

/// `value * 2^(shifted - kRounder)` for an exponent from -190 to 63. It takes two steps, so that it
/// underflows as it should.
ACTUON_INLINE Vector scale_down(Vector value, Vector shifted) {
  return value * power_of_two(shifted + 64) * 0x1p-64f;
}

ACTUON_INLINE Vector exponential(Vector x) {
  const Exponential split = split_exponential(at_most(splat(89), at_least(splat(-105), x)));
  // In two steps, so that it overflows and underflows as it should.
  const Vector step = x < 0 ? splat(-64) : splat(64);
  return (split.fraction + 1) * power_of_two(split.shifted - step) * power_of_two(kRounder + step);
}

/// A softmax gives no weight to a score that is further below the largest, where it would be less
/// than 1e-30. Subnormal weights would slow the product that follows a hundredfold on some
/// processors.
inline constexpr float kLowestWeightedScore = -69;

ACTUON_INLINE Vector logarithm(Vector x) {
  const Integers subnormal = x < 0x1p-126f;
  const Integers bits = bits_of(subnormal ? x * 0x1p23f : x) & 0x7fffffff;
  // The mantissa is taken from sqrt(1/2) to sqrt(2).
  constexpr std::int32_t kRootOfHalf = 0x3f3504f3;
  const Integers offset = bits - kRootOfHalf;
  const Vector exponent = __builtin_convertvector((offset >> 23) - (subnormal & 23), Vector);
  const Vector excess = from_bits((offset & 0x7fffff) + kRootOfHalf) - 1;

  // log(1 + e) = 2 atanh(s) with s = e / (2 + e), and 2 s = e - s e.
  const Vector ratio = excess / (excess + 2);
  const Vector square = ratio * ratio;
  static constexpr float kSeries[] = {2.f / 9, 2.f / 7, 2.f / 5, 2.f / 3};
  const Vector small = ratio * multiply_add(square, polynomial(square, kSeries), -excess);
  const Vector result =
      multiply_add(kLn2High, exponent, multiply_add(kLn2Low, exponent, small) + excess);

  const Vector special = x == 0 ? splat(-kInfinity) : x < 0 ? splat(kNan) : x;
  return ((x > 0) & (x < kInfinity)) ? result : special;
}

/// `exp(x) - 1`, where `|x|` is below 80.
ACTUON_INLINE Vector exponential_less_one(Vector x) {
  const Exponential split = split_exponential(x);
  const Vector power = power_of_two(split.shifted);
  return multiply_add(power, split.fraction, power - 1);
}

/// `value`, negated where `model` has its sign bit set.
ACTUON_INLINE Vector times_sign_of(Vector model, Vector value) {
  return from_bits(bits_of(value) ^ bits_of(model) ^ bits_of(absolute(model)));
}

ACTUON_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector less_one = exponential_less_one(2 * at_most(splat(10), absolute(x)));
  return times_sign_of(x, less_one / (less_one + 2));
}

ACTUON_INLINE Vector sigmoid(Vector x) {
  const Exponential split = split_exponential(at_least(splat(-105), -absolute(x)));
  const Vector small = scale_down(split.fraction + 1, split.shifted);
  return (x < 0 ? small : splat(1)) / (small + 1);
}

ACTUON_INLINE Vector relu(Vector x) {
  return at_least(Vector{}, x);
}

/// `x` times the normal distribution's integral, which is taken from its tail: `1 + erf` would lose
/// the digits of negative inputs.
ACTUON_INLINE Vector gelu(Vector x) {
  const Vector distance = at_most(splat(14.5f), absolute(x));
  // The tail is exp(-distance^2 / 2) * t * P(t). P is a least-squares fit of relative error 3e-8.
  static constexpr float kFit[] = {0.0171883535f, -0.0661380962f, 0.059626624f,  0.0176404882f,
                                   0.0218435265f, 0.0816606656f,  0.0737645403f, 0.0951279998f,
                                   0.099540554f,  0.0997453555f};
  const Vector t = 4 / (distance + 4);
  // The square of the leading 12 bits is exact.
  const Vector leading = from_bits(bits_of(distance) & ~0xfff);
  const Exponential split = split_exponential(-0.5f * leading * leading,
                                              -0.5f * (distance - leading) * (distance + leading));
  const Vector factor = t * polynomial(t, kFit);
  const Vector tail = scale_down(multiply_add(factor, split.fraction, factor), split.shifted);
  return x * (x < 0 ? tail : 1 - tail);
}

ACTUON_INLINE Vector gelu_tanh(Vector x) {
  constexpr float kLinear = 1.59576912f;  // 2 sqrt(2 / pi)
  constexpr float kCubic = 0.0713548163f;
  return x * sigmoid(x * multiply_add(kCubic, x * x, splat(kLinear)));
}

ACTUON_INLINE Vector silu(Vector x) {
  return x * sigmoid(x);
}

/// With `e = exp(x)`, `tanh(log(1 + e))` is `e (e + 2) / (e (e + 2) + 2)`, which is 1 from 10 on.
ACTUON_INLINE Vector mish(Vector x) {
  const Vector power = exponential(at_most(splat(10), x));
  const Vector product = power * (power + 2);
  return x * (product / (product + 2));
}

ACTUON_INLINE Vector elu(Vector x) {
  return x > 0 ? x : exponential_less_one(at_most(Vector{}, at_least(splat(-20), x)));
}

ACTUON_INLINE Vector round_down(Vector x) {
  // From this number on, every float is whole.
  const Vector whole = splat(0x1p23f);
  const Vector nearest = times_sign_of(x, absolute(x) + whole - whole);
  return absolute(x) < whole ? (nearest > x ? nearest - 1 : nearest) : x;
}

/// An angle in radians as turns from -1/2 to 1/2.
ACTUON_INLINE Vector turns_of(Vector radians) {
  using Doubles = double __attribute__((vector_size(8 * kLanes)));
  constexpr double kWhole = 0x1.8p52;
  const Doubles turns = __builtin_convertvector(radians, Doubles) * (std::numbers::inv_pi / 2);
  const Vector rest = __builtin_convertvector(turns - (turns + kWhole - kWhole), Vector);
  return absolute(radians) <= static_cast<float>(kLargestExactInteger) ? rest : splat(kNan);
}

/// Of -1/2 to 1/2 turns, as is the cosine.
ACTUON_INLINE Vector sine_of_turns(Vector turns) {
  const Vector size = absolute(turns);
  const Vector angle = at_most(0.5f - size, size) * (2 * std::numbers::pi_v<float>);
  const Vector square = angle * angle;
  static constexpr float kSeries[] = {1.f / 6227020800.f, -1.f / 39916800, 1.f / 362880,
                                      -1.f / 5040,        1.f / 120,       -1.f / 6};
  const Vector sine = multiply_add(angle * square, polynomial(square, kSeries), angle);
  return times_sign_of(turns, at_most(splat(1), sine));
}

ACTUON_INLINE Vector cosine_of_turns(Vector turns) {
  return sine_of_turns(0.25f - absolute(turns));
}

}  // namespace
}  // namespace actuon::cpu
