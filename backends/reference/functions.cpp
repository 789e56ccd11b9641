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
  }
  return x;
}

void finish(const Epilogue& epilogue, const Call& call, const Dims& index, double x) {
  if (const Tensor bias = call.input(Epilogue::kBias); bias.present()) {
    x += bias[{index[index.rank - 1]}];
  }
  x = activate(epilogue.first, x);
  if (const Tensor gate = call.input(Epilogue::kGate); gate.present()) {
    x *= gate[index];
  }
  if (const Tensor residual = call.input(Epilogue::kResidual); residual.present()) {
    x += residual[index];
  }
  call.store(index, activate(epilogue.last, x));
}

}  // namespace actuon::reference
