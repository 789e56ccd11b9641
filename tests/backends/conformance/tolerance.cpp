#include "tests/backends/conformance/tolerance.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <variant>

namespace actuon::conformance {
namespace {

using Inputs = std::span<const View>;

/// The relative error of one rounding to float32.
constexpr double kRounding = 0x1p-24;
/// What an exponential, an error function or an epilogue may lose.
constexpr double kFunctionError = 16 * kRounding;

/// A sum's roundings add up like a random walk. The factor covers the worst of many elements.
double sum_error(std::int64_t terms) {
  return 8 * kRounding * std::sqrt(static_cast<double>(terms));
}

/// The largest gap between neighbouring 16-bit values, relative to them. Zero for other types.
double last_place_of(DType type) {
  if (type == DType::F16) {
    return 0x1p-10;
  }
  return type == DType::BF16 ? 0x1p-7 : 0;
}

Tolerance around_unit_size(double error) {
  return {.absolute = error, .relative = error};
}

Tolerance rule(const Matmul& matmul, Inputs inputs) {
  const int sums = matmul.paired ? 2 : 1;
  return around_unit_size(kFunctionError + sums * sum_error(inputs[Matmul::kLeft].shape[2]));
}

Tolerance rule(const Convolution& convolution, Inputs inputs) {
  // The transforms of Winograd's F(4x4, 3x3) multiply rounding errors by up to about this.
  constexpr double kWinogradGrowth = 16;
  constexpr Window::Axes kOnes{1, 1, 1};
  const Dims& weight = inputs[Convolution::kWeight].shape;
  const bool suits_winograd = weight[2] == 3 && weight[3] == 3 &&
                              convolution.window.stride == kOnes &&
                              convolution.window.dilation == kOnes;
  const double direct = kFunctionError + sum_error(element_count(weight) / weight[0]);
  Tolerance tolerance = around_unit_size(suits_winograd ? kWinogradGrowth * direct : direct);
  tolerance.nan_reach = 5;
  return tolerance;
}

Tolerance rule(const Attention& /*attention*/, Inputs inputs) {
  const Dims& key = inputs[Attention::kKey].shape;
  // Averaging over the keys shrinks the errors of both sums.
  Tolerance tolerance =
      around_unit_size(kFunctionError + (sum_error(key[2]) + sum_error(key[3])) / 2);
  // Weights that sum to 1 may each be off by half a place, and values are less than 2.
  tolerance.absolute += last_place_of(inputs[Attention::kValue].type);
  return tolerance;
}

Tolerance rule(const Norm& /*norm*/, Inputs inputs) {
  return around_unit_size(kFunctionError + sum_error(inputs[Norm::kInput].shape[2]) / 2);
}

Tolerance rule(const Softmax& /*softmax*/, Inputs inputs) {
  // An exponential's relative error grows with its argument, just where its value is negligible.
  return {.absolute = kRounding / 4, .relative = kFunctionError + sum_error(inputs[0].shape[2])};
}

Tolerance rule(const Pool& /*pool*/, Inputs /*inputs*/) {
  return {};
}

Tolerance error_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::Exp:
      return {.absolute = 0x1p-120, .relative = kFunctionError};  // It may flush to zero early.
    case Opcode::Log:
    case Opcode::Tanh:
    case Opcode::Sigmoid:
    case Opcode::Gelu:
    case Opcode::GeluTanh:
    case Opcode::Silu:
    case Opcode::Mish:
    case Opcode::Elu:
    case Opcode::Sin:
    case Opcode::Cos:
      return around_unit_size(kFunctionError);
    default:
      return {};  // IEEE 754 fixes the result.
  }
}

Tolerance rule(const Pointwise& pointwise, Inputs /*inputs*/) {
  Tolerance total;
  for (const Instruction& instruction : pointwise.instructions()) {
    total = total + error_of(instruction.opcode);
  }
  return total;
}

Tolerance rule(const Copy& /*copy*/, Inputs /*inputs*/) {
  return {.same_bits = true};
}

Tolerance rule(const Scatter& /*scatter*/, Inputs /*inputs*/) {
  return {};
}

Tolerance rule(const Resize& /*resize*/, Inputs inputs) {
  return around_unit_size(
      sum_error(inputs[Resize::kRowWeights].shape[1] * inputs[Resize::kColumnWeights].shape[1]));
}

Tolerance rule(const GroupNorm& norm, Inputs inputs) {
  const Dims& shape = inputs[GroupNorm::kInput].shape;
  // A sum this long must be taken in parts.
  constexpr std::int64_t kLongestChain = 1024;
  const std::int64_t terms = std::min(shape[1] * shape[2] / norm.groups, kLongestChain);
  return around_unit_size(kFunctionError + sum_error(terms) / 2);
}

Tolerance rule(const Reduce& reduce, Inputs inputs) {
  const std::int64_t length = inputs[0].shape[1];
  if (reduce.kind == ReduceKind::Sum) {
    // The partial sums are themselves of the size of the root of the length.
    return {.absolute = sum_error(length) * std::sqrt(static_cast<double>(length)) / 4,
            .relative = sum_error(length)};
  }
  const bool sums = reduce.kind == ReduceKind::Mean || reduce.kind == ReduceKind::Variance;
  return sums ? around_unit_size(sum_error(length)) : Tolerance{};
}

Tolerance rule(const TopK& /*top*/, Inputs /*inputs*/) {
  return {};
}

Tolerance rule(const Gather& /*gather*/, Inputs /*inputs*/) {
  return {};
}

Tolerance rule(const Random& random, Inputs /*inputs*/) {
  if (random.distribution == Distribution::Normal) {
    return {.absolute = 2 * kFunctionError};
  }
  return {.relative = random.distribution == Distribution::Exponential ? kFunctionError : 0};
}

}  // namespace

double Tolerance::limit_at(double expected) const {
  return absolute + (relative + last_place) * std::abs(expected);
}

Tolerance tolerance_of(const Operator& op, std::span<const View> inputs) {
  return std::visit([inputs](const auto& held) { return rule(held, inputs); }, op);
}

Tolerance stored_as(DType type, Tolerance tolerance) {
  constexpr double kSmallestHalf = 0x1p-24;
  if (tolerance.absolute > 0 || tolerance.relative > 0) {
    // The smallest error can tip the rounding by one place.
    tolerance.last_place = last_place_of(type);
    tolerance.absolute += type == DType::F16 ? kSmallestHalf : 0;
  }
  return tolerance;
}

Tolerance passed_on(Tolerance tolerance) {
  // A result near zero still feels the last place of the largest input.
  constexpr double kLargestInput = 4;
  tolerance.absolute += kLargestInput * tolerance.last_place;
  tolerance.relative += std::exchange(tolerance.last_place, 0);
  return tolerance;
}

Tolerance operator+(const Tolerance& left, const Tolerance& right) {
  return {left.absolute + right.absolute, left.relative + right.relative,
          left.same_bits && right.same_bits, left.nan_reach + right.nan_reach,
          left.last_place + right.last_place};
}

Tolerance looser_of(const Tolerance& left, const Tolerance& right) {
  return {std::max(left.absolute, right.absolute), std::max(left.relative, right.relative),
          left.same_bits && right.same_bits, std::max(left.nan_reach, right.nan_reach),
          std::max(left.last_place, right.last_place)};
}

}  // namespace actuon::conformance
