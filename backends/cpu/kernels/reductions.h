// Kernels that combine many elements: normalisation, softmax and pooling.
#pragma once

#include "backends/cpu/kernels/elements.h"
#include "backends/cpu/kernels/functions.h"

namespace actuon::cpu {
namespace {

/// The sum of `term` over a row, taken in stretches so that a long row loses few digits.
template <typename Term>
ACTUON_INLINE float sum_over(Index count, Term term) {
  constexpr Index kStretch = 64 * kLanes;
  Vector total{};
  for (Index first = 0; first < count; first += kStretch) {
    const Index end = first + kStretch < count ? first + kStretch : count;
    Vector sum{};
    for (Index index = first; index < end; index += kLanes) {
      sum += keep_first(count - index, term(index), 0);
    }
    total += sum;
  }
  return sum_of_lanes(total);
}

inline void normalise(float* row, Index count, const Norm& norm, const float* scale) {
  const auto size = static_cast<float>(count);
  float mean = 0;
  float mean_error = 0;
  if (norm.kind == NormKind::Layer) {
    mean = sum_over(count, [&](Index index) { return load(row + index); }) / size;
    // A mean that is large beside the spread has too few digits by itself.
    mean_error = sum_over(count, [&](Index index) { return load(row + index) - mean; }) / size;
  }
  const auto centred = [&](Index index) { return load(row + index) - mean - mean_error; };
  const float variance =
      sum_over(count, [&](Index index) { return centred(index) * centred(index); }) / size;
  const Vector factor = 1 / square_root(splat(variance + norm.epsilon));
  for (Index index = 0; index < count; index += kLanes) {
    const Vector x = centred(index) * factor;
    store(row + index, scale != nullptr ? x * load(scale + index) : x);
  }
}

/// `exp(x)` for `x <= 0`.
ACTUON_INLINE Vector softmax_weight(Vector x) {
  const Vector lowest = splat(kLowestWeightedScore);
  const Exponential split = split_exponential(at_least(lowest, x));
  const Vector power = power_of_two(split.shifted);
  return x < lowest ? Vector{} : multiply_add(power, split.fraction, power);
}

inline void softmax(float* row, Index count) {
  // The peak may miss a NaN, which still reaches every result through the sum.
  Vector peaks = splat(-kInfinity);
  for (Index index = 0; index < count; index += kLanes) {
    peaks = at_least(keep_first(count - index, load(row + index), -kInfinity), peaks);
  }
  const float peak = largest_lane(peaks);
  const float factor = 1 / sum_over(count, [&](Index index) {
                         const Vector weight = softmax_weight(load(row + index) - peak);
                         store(row + index, weight);
                         return weight;
                       });
  for (Index index = 0; index < count; index += kLanes) {
    store(row + index, load(row + index) * factor);
  }
}

template <typename Element>
void pool_elements(const PoolArguments& arguments, const Element* input) {
  auto* output = static_cast<Element*>(arguments.output.data);
  const auto& counts = arguments.counts;
  const auto& strides = arguments.strides;
  for (Index channel = 0; channel < arguments.channels; channel += kLanes) {
    const Index count = arguments.channels - channel;
    const Element* corner = input + channel * arguments.input_channel_stride;
    Vector peak = splat(-kInfinity);
    for (Index z = 0; z < counts[0]; ++z) {
      for (Index y = 0; y < counts[1]; ++y) {
        const Element* line = corner + z * strides[0] + y * strides[1];
        for (Index x = 0; x < counts[2]; ++x) {
          const Element* pixel = line + x * strides[2];
          peak = maximum(load_some(pixel, arguments.input_channel_stride, count), peak);
        }
      }
    }
    store_some(output + channel * arguments.output_channel_stride, arguments.output_channel_stride,
               count, peak);
  }
}

inline void pool(const PoolArguments& arguments) {
  with_elements(arguments.input, [&](const auto* input) { pool_elements(arguments, input); });
}

}  // namespace
}  // namespace actuon::cpu
