// Kernels that treat each element by itself.
#pragma once

#include "backends/cpu/kernels/functions.h"

namespace actuon::cpu {
namespace {

ACTUON_INLINE Vector truth_of(Integers holds, Vector left, Vector right) {
  return (is_nan(left) | is_nan(right)) ? splat(kNan) : holds ? splat(1) : Vector{};
}

inline void select(const float* left, const float* right, const float* condition, float* result,
                   Index count) {
  for (Index index = 0; index < count; index += kLanes) {
    const Vector truth = load(condition + index);
    const Vector chosen = truth != 0 ? load(left + index) : load(right + index);
    store(result + index, is_nan(truth) ? truth : chosen);
  }
}

inline void evaluate(Opcode opcode, const float* left, const float* right, const float* condition,
                     float* result, Index count) {
  const auto binary = [&](auto function) {
    for (Index index = 0; index < count; index += kLanes) {
      store(result + index, function(load(left + index), load(right + index)));
    }
  };
  const auto unary = [&](auto function) {
    for (Index index = 0; index < count; index += kLanes) {
      store(result + index, function(load(left + index)));
    }
  };
  switch (opcode) {
    case Opcode::Add:
      return binary([](Vector x, Vector y) { return x + y; });
    case Opcode::Subtract:
      return binary([](Vector x, Vector y) { return x - y; });
    case Opcode::Multiply:
      return binary([](Vector x, Vector y) { return x * y; });
    case Opcode::Divide:
      return binary([](Vector x, Vector y) { return x / y; });
    case Opcode::Maximum:
      return binary([](Vector x, Vector y) { return maximum(x, y); });
    case Opcode::Minimum:
      return binary([](Vector x, Vector y) { return minimum(x, y); });
    case Opcode::Negate:
      return unary([](Vector x) { return -x; });
    case Opcode::Abs:
      return unary([](Vector x) { return absolute(x); });
    case Opcode::Exp:
      return unary([](Vector x) { return exponential(x); });
    case Opcode::Log:
      return unary([](Vector x) { return logarithm(x); });
    case Opcode::Sqrt:
      return unary([](Vector x) { return square_root(x); });
    case Opcode::Tanh:
      return unary([](Vector x) { return hyperbolic_tangent(x); });
    case Opcode::Sigmoid:
      return unary([](Vector x) { return sigmoid(x); });
    case Opcode::Relu:
      return unary([](Vector x) { return relu(x); });
    case Opcode::Gelu:
      return unary([](Vector x) { return gelu(x); });
    case Opcode::GeluTanh:
      return unary([](Vector x) { return gelu_tanh(x); });
    case Opcode::Silu:
      return unary([](Vector x) { return silu(x); });
    case Opcode::Mish:
      return unary([](Vector x) { return mish(x); });
    case Opcode::Elu:
      return unary([](Vector x) { return elu(x); });
    case Opcode::Floor:
      return unary([](Vector x) { return round_down(x); });
    case Opcode::Sin:
      return unary([](Vector x) { return sine_of_turns(turns_of(x)); });
    case Opcode::Cos:
      return unary([](Vector x) { return cosine_of_turns(turns_of(x)); });
    case Opcode::Less:
      return binary([](Vector x, Vector y) { return truth_of(x < y, x, y); });
    case Opcode::Equal:
      return binary([](Vector x, Vector y) { return truth_of(x == y, x, y); });
    case Opcode::Select:
      return select(left, right, condition, result, count);
    case Opcode::Input:
    case Opcode::Constant:
      return;
  }
}

inline void add_weighted(const float* row, float weight, float* sums, Index count) {
  for (Index index = 0; index < count; index += kLanes) {
    store(sums + index, multiply_add(weight, load(row + index), load(sums + index)));
  }
}

}  // namespace
}  // namespace actuon::cpu
