// Scalar functions that several operators share. Each gives NaN for NaN.
#pragma once

#include <cmath>
#include <limits>

#include "backends/reference/tensor.h"

namespace actuon::reference {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

inline double maximum(double left, double right) {
  return std::isnan(left) || left > right ? left : right;
}

inline double minimum(double left, double right) {
  return std::isnan(left) || left < right ? left : right;
}

double sigmoid(double x);
double activate(Activation activation, double x);

double mean_of(Line line, std::int64_t count);
double mean_square_about(double centre, Line line, std::int64_t count);

/// Applies `epilogue` to the result `x` for the output element `index`, and stores that.
/// `partner` is the gate of a sum that is one of a pair.
void finish(const Epilogue& epilogue, const Call& call, const Dims& index, double x,
            double partner = 1);

}  // namespace actuon::reference
