// The matrix product that matmul, convolution and attention share.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace actuon::cpu {
namespace {

template <int kRows, int kVectors>
ACTUON_INLINE void add_outer_product(Vector (&sums)[kRows][kVectors], const float* left,
                                     Index left_stride, const float* panel) {
  Vector weights[kVectors];
  ACTUON_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) {
    weights[vector] = load(panel + vector * kLanes);
  }
  ACTUON_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Vector factor = splat(left[row * left_stride]);
    ACTUON_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[row][vector] = multiply_add(factor, weights[vector], sums[row][vector]);
    }
  }
}

/// The `kRows` rows from `first_row`, with every sum in a register.
template <int kRows, int kVectors>
[[gnu::noinline]] void multiply_tile(const MultiplyArguments& arguments, Index first_row,
                                     const float* upcoming) {
  const Index left_stride = arguments.left.stride;
  const Index panel_stride = arguments.panel.stride;
  const float* left = arguments.left.data + first_row * left_stride;
  const float* panel = arguments.panel.data;

  Vector sums[kRows][kVectors] = {};
  Index remaining = arguments.depth;
  for (; remaining >= 4; remaining -= 4, upcoming += 16) {
    __builtin_prefetch(upcoming, 0, 2);
    ACTUON_UNROLL
    for (int step = 0; step < 4; ++step, ++left, panel += panel_stride) {
      add_outer_product(sums, left, left_stride, panel);
    }
  }
  for (; remaining > 0; --remaining, ++left, panel += panel_stride) {
    add_outer_product(sums, left, left_stride, panel);
  }

  const bool accumulate = arguments.accumulate;
  const Index sums_stride = arguments.sums.stride;
  float* target = arguments.sums.data + first_row * sums_stride;
  ACTUON_UNROLL
  for (int row = 0; row < kRows; ++row, target += sums_stride) {
    ACTUON_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      float* place = target + vector * kLanes;
      store(place, accumulate ? load(place) + sums[row][vector] : sums[row][vector]);
    }
  }
}

/// Picks the smallest tile that holds the rows from `first_row` and the columns.
template <int kRows, int kVectors>
ACTUON_INLINE void multiply_fitted_tile(const MultiplyArguments& arguments, Index first_row,
                                        const float* upcoming) {
  if constexpr (kRows > 1 && kVectors == kPanelVectors) {
    if (arguments.rows - first_row < kRows) {
      return multiply_fitted_tile<kRows - 1, kVectors>(arguments, first_row, upcoming);
    }
  }
  if constexpr (kVectors > 1) {
    if (arguments.columns <= (kVectors - 1) * kLanes) {
      return multiply_fitted_tile<kRows, kVectors - 1>(arguments, first_row, upcoming);
    }
  }
  multiply_tile<kRows, kVectors>(arguments, first_row, upcoming);
}

inline void multiply(const MultiplyArguments& arguments) {
  const float* upcoming = arguments.upcoming != nullptr ? arguments.upcoming : arguments.panel.data;
  for (Index row = 0; row < arguments.rows; row += kTileRows) {
    multiply_fitted_tile<kTileRows, kPanelVectors>(arguments, row, upcoming);
    upcoming += arguments.upcoming != nullptr ? 4 * arguments.depth : 0;
  }
}

}  // namespace
}  // namespace actuon::cpu
