// The closed set of operators: their attributes, input slots and meaning.
//
// Every operand may have any strides. A NaN in an input reaches every output element that depends
// on it, through ReLU and maximum too. Enumerators are stored in bundles: append only.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <variant>

#include "core/program/tensor.h"

namespace actuon {

enum class Activation : std::uint8_t { None, Relu, Gelu, GeluTanh, Silu };
constexpr int kActivationCount = 5;

/// What matmul, convolution and norm do to each result `x` before they store it:
///
///     last(first(x + bias) * gate + residual)
///
/// `bias` has one value for each index of the output's last axis; `gate` and `residual` have the
/// output's shape. Each is optional, and has the same slot in all three operators.
struct Epilogue {
  enum Slot { kBias = 2, kGate, kResidual, kSlotCount };
  Activation first = Activation::None;
  Activation last = Activation::None;
  bool operator==(const Epilogue&) const = default;
};

/// left [batch, rows, depth], right [batch, columns, depth] -> [batch, rows, columns].
struct Matmul {
  enum Slot { kLeft, kRight };
  Epilogue epilogue;
  bool operator==(const Matmul&) const = default;
};

/// How a window slides over depth, height and width. Fewer dimensions leave the first at size 1.
struct Window {
  using Axes = std::array<std::int32_t, 3>;
  Axes stride{1, 1, 1};
  Axes dilation{1, 1, 1};
  Axes pad_before{0, 0, 0};
  Axes pad_after{0, 0, 0};
  bool operator==(const Window&) const = default;
};

/// input [batch, depth, height, width, channels], weight [filters, depth, height, width,
/// channels / groups] -> [batch, depth, height, width, filters]. Padding is zeros. A backend may
/// compute output pixels in tiles, so a NaN may also reach a few neighbours.
struct Convolution {
  enum Slot { kInput, kWeight };
  Window window;
  std::int32_t groups = 1;
  Epilogue epilogue;
  bool operator==(const Convolution&) const = default;
};

/// softmax(scale * query . key + mask) . value
///
/// query [batch, heads, queries, depth], key [batch, key heads, keys, depth], value [batch,
/// key heads, keys, value depth], optional mask [batch, heads, queries, keys] -> [batch, heads,
/// queries, value depth]. Head `h` reads key head `h / (heads / key heads)`. The mask may hold
/// minus infinity; a row of nothing else gives NaN.
struct Attention {
  enum Slot { kQuery, kKey, kValue, kMask, kSlotCount };
  float scale = 1;
  bool operator==(const Attention&) const = default;
};

enum class NormKind : std::uint8_t { Layer, Rms };
constexpr int kNormKindCount = 2;

/// Normalises the last axis of input [batch, rows, channels], multiplies by the optional
/// scale [channels], and applies the epilogue, whose bias is the shift.
struct Norm {
  enum Slot { kInput, kScale };
  NormKind kind = NormKind::Layer;
  float epsilon = 1e-5f;
  Epilogue epilogue;
  bool operator==(const Norm&) const = default;
};

/// Over the last axis of input [batch, rows, columns].
struct Softmax {
  bool operator==(const Softmax&) const = default;
};

enum class PoolKind : std::uint8_t { Max };
constexpr int kPoolKindCount = 1;

/// input [batch, depth, height, width, channels] -> the same axes. Padding is minus infinity.
struct Pool {
  PoolKind kind = PoolKind::Max;
  Window::Axes size{1, 1, 1};
  Window window;
  bool operator==(const Pool&) const = default;
};

enum class Opcode : std::uint8_t {
  Input,     ///< The element of input number `left`, as float32.
  Constant,  ///< `constant`.
  // Of the results of instructions `left` and `right`:
  Add,
  Subtract,
  Multiply,
  Divide,
  Maximum,
  Minimum,
  // Of the result of instruction `left`:
  Negate,
  Abs,
  Exp,
  Log,
  Sqrt,
  Tanh,
  Sigmoid,
  Relu,
  Gelu,
  GeluTanh,
  Silu,
};
constexpr int kOpcodeCount = 19;

/// How many earlier results the opcode reads.
constexpr int arity_of(Opcode opcode) {
  if (opcode <= Opcode::Constant) {
    return 0;
  }
  return opcode <= Opcode::Minimum ? 2 : 1;
}

struct Instruction {
  Opcode opcode = Opcode::Constant;
  std::uint8_t left = 0;
  std::uint8_t right = 0;
  float constant = 0;
  bool operator==(const Instruction&) const = default;
};

/// An expression over inputs of one shape and any rank, each float32, float16, bfloat16 or uint8.
/// Each instruction rounds to float32, none is fused with another, and the last one's result is
/// stored as `result`, one of the three float types.
struct Pointwise {
  static constexpr int kMaxInputs = 8;
  static constexpr int kMaxInstructions = 32;
  std::array<Instruction, kMaxInstructions> code{};
  int length = 0;
  DType result = DType::F32;

  std::span<const Instruction> instructions() const { return std::span(code).first(length); }
  bool operator==(const Pointwise&) const = default;
};

/// Copies the bits of one input, of any type and rank, to an output of the same type and shape.
struct Copy {
  bool operator==(const Copy&) const = default;
};

/// An operator with its attributes. Operands are float32 unless the operator says otherwise.
using Operator = std::variant<Matmul, Convolution, Attention, Norm, Softmax, Pool, Pointwise, Copy>;

/// The operator's epilogue, or null if it has none.
const Epilogue* epilogue_of(const Operator& op);
Epilogue* epilogue_of(Operator& op);

}  // namespace actuon
