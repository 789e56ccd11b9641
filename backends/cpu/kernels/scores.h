// Attention's softmax, but for the division, which costs less after the values have been summed.
#pragma once

#include "backends/cpu/kernels/elements.h"
#include "backends/cpu/kernels/functions.h"

namespace actuon::cpu {
namespace {

/// `softmax_weight` in fewer steps. Its relative error is 2e-7, and grows with `|x|` by less than
/// the rounding of a score does.
ACTUON_INLINE Vector score_weight(Vector x) {
  constexpr float kLog2E = std::numbers::log2e_v<float>;
  const Vector lowest = splat(kLowestWeightedScore);
  const Vector bounded = at_least(lowest, x);
  const Vector shifted = multiply_add(kLog2E, bounded, splat(kRounder));
  const Vector rest = multiply_add(kLog2E, bounded, kRounder - shifted);
  // A minimax fit of 2^rest from -1/2 to 1/2, of relative error 1e-7.
  static constexpr float kFit[] = {0.00132647273f, 0.00967151299f, 0.0555073358f,
                                   0.240222424f,   0.693147004f,   1};
  return x < lowest ? Vector{} : polynomial(rest, kFit) * power_of_two(shifted);
}

/// Replaces each score with `score_at(index, count)`, and gives the largest. That may miss a NaN,
/// which still reaches every result through the sum.
template <typename ScoreAt>
ACTUON_INLINE float rewrite_scores(float* row, Index count, ScoreAt score_at) {
  const auto rewrite = [&](Index index, Index left, Vector peaks) __attribute__((always_inline)) {
    const Vector score = keep_first(left, score_at(index, left), -kInfinity);
    store(row + index, score);
    return at_least(score, peaks);
  };
  // Two chains, since one would wait for each comparison.
  Vector even = splat(-kInfinity);
  Vector odd = even;
  Index index = 0;
  for (; index + kLanes + kLanes <= count; index += kLanes + kLanes) {
    even = rewrite(index, kLanes, even);
    odd = rewrite(index + kLanes, kLanes, odd);
  }
  for (; index < count; index += kLanes) {
    even = rewrite(index, count - index, even);
  }
  return largest_lane(at_least(even, odd));
}

inline float weigh_scores(float* row, Index count, float scale, const float* mask) {
  const auto scaled = [=](Index index, Index /*left*/) { return load(row + index) * scale; };
  const auto masked = [=](Index index, Index left) __attribute__((always_inline)) {
    return scaled(index, left) + load_some(mask + index, 1, left);
  };
  const float peak =
      mask != nullptr ? rewrite_scores(row, count, masked) : rewrite_scores(row, count, scaled);
  // The lanes past the end now hold minus infinity, and so weigh nothing.
  constexpr Index kStretch = 64 * kLanes;
  Vector total{};
  for (Index first = 0; first < count; first += kStretch) {
    const Index end = first + kStretch < count ? first + kStretch : count;
    Vector sum{};
    for (Index index = first; index < end; index += kLanes) {
      const Vector weight = score_weight(load(row + index) - peak);
      store(row + index, weight);
      sum += weight;
    }
    total += sum;
  }
  return sum_of_lanes(total);
}

inline void divide_rows(Rows<float> values, const float* divisors, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const float factor = 1 / divisors[row];
    float* first = values.data + row * values.stride;
    for (Index column = 0; column < columns; column += kLanes) {
      store(first + column, load(first + column) * factor);
    }
  }
}

}  // namespace
}  // namespace actuon::cpu
