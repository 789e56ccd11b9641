// How far float32 rounding may take a step from the reference's answer.
#pragma once

#include <span>

#include "core/program/operators.h"

namespace actuon::conformance {

/// A value may differ from `expected` by `absolute + relative * |expected|`.
struct Tolerance {
  double absolute = 0;
  double relative = 0;
  bool same_bits = false;  ///< A zero's sign and a NaN's payload count too.
  int nan_reach = 0;       ///< How many pixels a NaN may spread beyond where it belongs.
};

/// For exact inputs of about unit size.
Tolerance tolerance_of(const Operator& op, std::span<const View> inputs);

/// For the error of one step on top of another's.
Tolerance operator+(const Tolerance& left, const Tolerance& right);
/// For a buffer that holds the results of either step.
Tolerance looser_of(const Tolerance& left, const Tolerance& right);

}  // namespace actuon::conformance
