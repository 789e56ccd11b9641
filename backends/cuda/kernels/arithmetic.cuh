// Activations, the epilogue, and reductions. A multiply and an add are fused only by `fmaf`, since
// the kernels are compiled without contraction.
#pragma once

#include "backends/cuda/kernels/floats.cuh"

namespace actuon::cuda {

/// Unlike `fmaxf`, a NaN on either side is the result.
ACTUON_DEVICE float maximum(float left, float right) {
  return left > right || left != left ? left : right;
}

ACTUON_DEVICE float minimum(float left, float right) {
  return left < right || left != left ? left : right;
}

ACTUON_DEVICE float sigmoid(float x) {
  return 1 / (1 + expf(-x));
}

ACTUON_DEVICE float gelu(float x) {
  constexpr float kRootOfHalf = 0.70710678f;
  return 0.5f * x * (1 + erff(x * kRootOfHalf));
}

// Every epilogue holds all the activations, so those that can share a costly function do.

ACTUON_DEVICE float tanh_or_its_gelu(bool is_gelu, float x) {
  constexpr float kRootOfTwoOverPi = 0.79788456f;
  const float tangent = tanhf(is_gelu ? kRootOfTwoOverPi * (x + 0.044715f * x * x * x) : x);
  return is_gelu ? 0.5f * x * (1 + tangent) : tangent;
}

/// With `e = exp(x)`, `tanh(log(1 + e))` is `e (e + 2) / (e (e + 2) + 2)`, which is 1 from 10 on.
ACTUON_DEVICE float mish_or_elu(bool is_mish, float x) {
  const float power = expf(fminf(x, 10));
  const float product = power * (power + 2);
  return is_mish ? x * __fdividef(product, product + 2) : x <= 0 ? power - 1 : x;
}

static_assert(kActivationCount == 9, "each activation needs a case below");

ACTUON_DEVICE Quad activate(Activation activation, Quad quad) {
  switch (activation) {
    case Activation::None:
      break;
    case Activation::Relu:
      return each([](float x) { return maximum(x, 0); }, quad);
    case Activation::Gelu:
      return each([](float x) { return gelu(x); }, quad);
    case Activation::GeluTanh:
    case Activation::Tanh:
      return each([=](float x) { return tanh_or_its_gelu(activation == Activation::GeluTanh, x); },
                  quad);
    case Activation::Silu:
    case Activation::Sigmoid:
      return each([=](float x) { return (activation == Activation::Silu ? x : 1) * sigmoid(x); },
                  quad);
    case Activation::Mish:
    case Activation::Elu:
      return each([=](float x) { return mish_or_elu(activation == Activation::Mish, x); }, quad);
  }
  return quad;
}

ACTUON_DEVICE Quad operator+(const Quad& left, const Quad& right) {
  return each([](float x, float y) { return x + y; }, left, right);
}

ACTUON_DEVICE Quad operator-(const Quad& left, const Quad& right) {
  return each([](float x, float y) { return x - y; }, left, right);
}

ACTUON_DEVICE Quad operator*(const Quad& left, const Quad& right) {
  return each([](float x, float y) { return x * y; }, left, right);
}

ACTUON_DEVICE Quad operator/(const Quad& left, const Quad& right) {
  return each([](float x, float y) { return x / y; }, left, right);
}

/// What the epilogue reads for one quad. A kernel may load it long before it has the results.
struct EpilogueOperands {
  Quad bias;
  Words gate;
  Words residual;
};

ACTUON_DEVICE EpilogueOperands load_epilogue(const Destination& destination, const Place& place) {
  EpilogueOperands operands{};
  if (destination.bias.data != nullptr) {
    operands.bias = load(destination.bias, place);
  }
  if (destination.gate.data != nullptr) {
    operands.gate = load_words(destination.gate, place);
  }
  if (destination.residual.data != nullptr) {
    operands.residual = load_words(destination.residual, place);
  }
  return operands;
}

/// With `own_gate`, the destination has no gate, and the caller put a float32 one in `operands`.
ACTUON_DEVICE Quad apply_epilogue(const Destination& destination, const EpilogueOperands& operands,
                                  Quad quad, bool own_gate = false) {
  if (destination.bias.data != nullptr) {
    quad = quad + operands.bias;
  }
  quad = activate(destination.epilogue.first, quad);
  if (own_gate || destination.gate.data != nullptr) {
    quad = quad * widen(destination.gate.type, operands.gate);
  }
  if (destination.residual.data != nullptr) {
    quad = quad + widen(destination.residual.type, operands.residual);
  }
  return activate(destination.epilogue.last, quad);
}

/// Adds to `sums[i][j]` the dot product of `left[i * kLeftStep]` and `right[j * kRightStep]`.
template <int kLeftStep, int kRightStep, int kRows, int kColumns>
ACTUON_DEVICE void add_dot_products(const Quad* left, const Quad* right,
                                    float (&sums)[kRows][kColumns]) {
  Quad lefts[kRows];
#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    lefts[row] = left[row * kLeftStep];
  }
#pragma unroll
  for (int column = 0; column < kColumns; ++column) {
    const Quad factor = right[column * kRightStep];
#pragma unroll
    for (int index = 0; index < kQuad; ++index) {
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        sums[row][column] = fmaf(lefts[row][index], factor[index], sums[row][column]);
      }
    }
  }
}

struct Sum {
  static constexpr float kIdentity = 0;
  static ACTUON_DEVICE float of(float left, float right) { return left + right; }
};

/// It skips a NaN, which in a softmax reaches the whole row through the sum.
struct Largest {
  static constexpr float kIdentity = -kInfinity;
  static ACTUON_DEVICE float of(float left, float right) { return fmaxf(left, right); }
};

/// Combines the values of each `kLanes` neighbouring lanes, and gives all of them the same result.
template <typename Reduction, int kLanes = kWarpSize>
ACTUON_DEVICE float reduce_lanes(float value) {
#pragma unroll
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
    value = Reduction::of(value, __shfl_xor_sync(0xffffffff, value, distance));
  }
  return value;
}

}  // namespace actuon::cuda
