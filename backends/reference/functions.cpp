#include "backends/reference/functions.h"

#include <numbers>

namespace actuon::reference {

double sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

double activate(Activation activation, double x) {
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  switch (activation) {
    case Activation::None:
      break;
    case Activation::Relu:
      return maximum(x, 0);
    case Activation::Gelu:
      return 0.5 * x * std::erfc(-x / std::numbers::sqrt2);
    case Activation::GeluTanh:
      return 0.5 * x * (1 + std::tanh(kRootOfTwoOverPi * (x + 0.044715 * x * x * x)));
    case Activation::Silu:
      return x * sigmoid(x);
    case Activation::Mish:
      return x * std::tanh(std::log1p(std::exp(x)));
    case Activation::Elu:
      return x > 0 ? x : std::expm1(x);
    case Activation::Tanh:
      return std::tanh(x);
    case Activation::Sigmoid:
      return sigmoid(x);
  }
  return x;
}

double mean_of(Line line, std::int64_t count) {
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    sum += line[index];
  }
  return sum / static_cast<double>(count);
}

double mean_square_about(double centre, Line line, std::int64_t count) {
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    sum += (line[index] - centre) * (line[index] - centre);
  }
  return sum / static_cast<double>(count);
}

void finish(const Epilogue& epilogue, const Call& call, const Dims& index, double x,
            double partner) {
  if (const Tensor bias = call.input(Epilogue::kBias); bias.present()) {
    x += bias[{index[index.rank - 1]}];
  }
  x = activate(epilogue.first, x) * partner;
  if (const Tensor gate = call.input(Epilogue::kGate); gate.present()) {
    x *= gate[index];
  }
  if (const Tensor residual = call.input(Epilogue::kResidual); residual.present()) {
    x += residual[index];
  }
  call.store(index, activate(epilogue.last, x));
}

}  // namespace actuon::reference
