// The epilogue, applied to sums while they are still in the first-level cache.
#pragma once

#include "backends/cpu/kernels/elements.h"
#include "backends/cpu/kernels/functions.h"

namespace actuon::cpu {
namespace {

/// Callers go down the rows a few at a time, too slowly for the processor to see the pattern.
inline constexpr Index kRowsAhead = 12;

ACTUON_INLINE Vector activate(Activation activation, Vector x) {
  switch (activation) {
    case Activation::None:
      return x;
    case Activation::Relu:
      return relu(x);
    case Activation::Gelu:
      return gelu(x);
    case Activation::GeluTanh:
      return gelu_tanh(x);
    case Activation::Silu:
      return silu(x);
    case Activation::Mish:
      return mish(x);
    case Activation::Elu:
      return elu(x);
    case Activation::Tanh:
      return hyperbolic_tangent(x);
    case Activation::Sigmoid:
      return sigmoid(x);
  }
  return x;
}

ACTUON_INLINE Vector load_from(const Strided& operand, Index row, Index column, Index count) {
  const Index place = row * operand.row_stride + column * operand.column_stride;
  return with_elements(
      operand.first, [&](const auto* first) __attribute__((always_inline)) {
        return load_some(first + place, operand.column_stride, count);
      });
}

template <typename Result>
void finish_any(const FinishArguments& arguments, Result* results) {
  const auto [values, rows, columns, epilogue, paired, bias, gate, residual, output] = arguments;
  const auto* biases = static_cast<const float*>(bias.first.data);
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; column += kLanes) {
      const Index count = columns - column;
      const float* sums = values.data + row * values.stride + (paired ? 2 * column : column);
      Vector x = load(sums);
      Vector partner{};
      if (paired) {
        deinterleave(x, load(sums + kLanes), x, partner);
      } else if (biases != nullptr) {
        x += load_some(biases + column * bias.column_stride, bias.column_stride, count);
      }
      x = activate(epilogue.first, x);
      if (paired) {
        x *= partner;
      } else if (gate.first.data != nullptr) {
        x *= load_from(gate, row, column, count);
      }
      if (residual.first.data != nullptr) {
        x += load_from(residual, row, column, count);
      }
      Result* target = results + row * output.row_stride + column * output.column_stride;
      __builtin_prefetch(target + kRowsAhead * output.row_stride);
      store_some(target, output.column_stride, count, activate(epilogue.last, x));
    }
  }
}

/// Whole, adjacent vectors, no gate, and no activation but ReLU.
ACTUON_INLINE bool is_plain(const FinishArguments& arguments) {
  const auto adjacent = [](const Strided& operand) {
    return operand.first.data == nullptr || operand.column_stride == 1;
  };
  return arguments.columns % kLanes == 0 && !arguments.paired &&
         arguments.gate.first.data == nullptr && arguments.epilogue.first <= Activation::Relu &&
         arguments.epilogue.last <= Activation::Relu && adjacent(arguments.bias) &&
         adjacent(arguments.residual) && adjacent(arguments.output);
}

/// The same bits as `finish_any`, for arguments that are plain.
template <typename Residual, typename Result>
void finish_plain(const FinishArguments& arguments, const Residual* addends, Result* results) {
  const auto [values, rows, columns, epilogue, paired, bias, gate, residual, output] = arguments;
  const auto* biases = static_cast<const float*>(bias.first.data);
  const Vector first_floor = splat(epilogue.first == Activation::Relu ? 0 : -kInfinity);
  const Vector last_floor = splat(epilogue.last == Activation::Relu ? 0 : -kInfinity);
  for (Index row = 0; row < rows; ++row) {
    for (Index column = 0; column < columns; column += kLanes) {
      Vector x = load(values.data + row * values.stride + column);
      if (biases != nullptr) {
        x += load(biases + column);
      }
      x = at_least(first_floor, x);
      if (addends != nullptr) {
        const Residual* addend = addends + row * residual.row_stride + column;
        __builtin_prefetch(addend + kRowsAhead * residual.row_stride);
        x += load(addend);
      }
      Result* target = results + row * output.row_stride + column;
      __builtin_prefetch(target + kRowsAhead * output.row_stride);
      store(target, at_least(last_floor, x));
    }
  }
}

inline void finish(const FinishArguments& arguments) {
  with_elements(arguments.output.first, [&](auto* results) {
    if (is_plain(arguments)) {
      with_elements(arguments.residual.first,
                    [&](const auto* addends) { finish_plain(arguments, addends, results); });
    } else {
      finish_any(arguments, results);
    }
  });
}

}  // namespace
}  // namespace actuon::cpu
