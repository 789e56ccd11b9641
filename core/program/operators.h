// The closed set of operators: their attributes, input slots and meaning.
//
// Every operand may have any strides. A NaN in an input reaches every output element that depends
// on it, through ReLU and maximum too. Enumerators are stored in bundles: append only.
//
// A "float" is float32, float16 or bfloat16. Whatever the operands' types, arithmetic is in float32
// or better, and a result is rounded to nearest as it is stored: float16 overflows to infinity.
//
// No choice hides a NaN. A truth value is a float: 1, 0, or NaN if it was decided on a NaN. An
// index is an int32, and `kNotAnInteger` if it was.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <variant>

#include "core/program/tensor.h"

namespace actuon {

/// What NaN is to the floats. It is out of range as an index, and an expression reads it as NaN.
constexpr std::int32_t kNotAnInteger = INT32_MIN;

/// Float32 holds every integer up to this magnitude.
constexpr std::int32_t kLargestExactInteger = 1 << 24;

enum class Activation : std::uint8_t { None, Relu, Gelu, GeluTanh, Silu, Mish, Elu, Tanh, Sigmoid };
constexpr int kActivationCount = 9;

/// What matmul, convolution and the norms do to each result `x` before they store it:
///
///     last(first(x + bias) * gate + residual)
///
/// `bias` is float32, with one value for each index of the output's last axis; `gate` and
/// `residual` are any floats of the output's shape. Each is optional, and has the same slot in all
/// these operators. The output is of the float type `result`.
struct Epilogue {
  enum Slot { kBias = 2, kGate, kResidual, kSlotCount };
  Activation first = Activation::None;
  Activation last = Activation::None;
  DType result = DType::F32;
  bool operator==(const Epilogue&) const = default;
};

/// left [batch, rows, depth], right [batch, columns, depth] -> [batch, rows, columns]. The two
/// are of one float type, unless the step has one more slot, `kScales`. Then `right` is uint8, and
/// stands for `(right - kByteOfZero) * scales[column]`, with float32 scales [columns].
struct Matmul {
  enum Slot { kLeft, kRight, kScales = Epilogue::kSlotCount };
  static constexpr int kByteOfZero = 128;

  Epilogue epilogue;
  /// If set, the output has half as many columns as `right`: of each two neighbouring sums, the
  /// first is the epilogue's `x` and the second its `gate`. The bias and gate slots stay empty.
  bool paired = false;

  static constexpr bool has_scales(std::span<const View> inputs) { return inputs.size() > kScales; }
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
/// channels / groups] -> [batch, depth, height, width, filters]. The two are of one float type.
/// Padding is zeros. A backend may compute output pixels in tiles, so a NaN may also reach a few
/// neighbours.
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
///
/// The mask is float32, and the others and the output are of one float type. A backend may round
/// the softmax's weights to that type.
struct Attention {
  enum Slot { kQuery, kKey, kValue, kMask, kSlotCount };
  float scale = 1;
  bool operator==(const Attention&) const = default;
};

enum class NormKind : std::uint8_t { Layer, Rms };
constexpr int kNormKindCount = 2;

/// Normalises the last axis of a float input [batch, rows, channels], multiplies by the optional
/// float32 scale [channels], and applies the epilogue, whose bias is the shift.
struct Norm {
  enum Slot { kInput, kScale };
  NormKind kind = NormKind::Layer;
  float epsilon = 1e-5f;
  Epilogue epilogue;
  bool operator==(const Norm&) const = default;
};

/// Over the last axis of a float input [batch, rows, columns], whose type the output has.
struct Softmax {
  bool operator==(const Softmax&) const = default;
};

enum class PoolKind : std::uint8_t { Max };
constexpr int kPoolKindCount = 1;

/// input [batch, depth, height, width, channels] -> the same axes and float type. Padding is minus
/// infinity.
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
  Mish,  ///< `x * tanh(log(1 + exp(x)))`.
  Elu,   ///< `x` if it is positive, and else `exp(x) - 1`.
  Floor,
  Sin,  ///< Of radians. NaN beyond `kLargestExactInteger`, where float32 has lost the phase.
  Cos,  ///< Likewise.
  // Of `left` and `right`, as a truth value. The other comparisons and logic are arithmetic on
  // these.
  Less,
  Equal,
  /// The result `left` where the result `condition` is not 0, `right` where it is, and NaN where it
  /// is NaN. The one that is not chosen has no effect.
  Select,
};
constexpr int kOpcodeCount = 27;

/// How many earlier results the opcode reads.
constexpr int arity_of(Opcode opcode) {
  if (opcode <= Opcode::Constant) {
    return 0;
  }
  if (opcode == Opcode::Select) {
    return 3;
  }
  return opcode <= Opcode::Minimum || opcode == Opcode::Less || opcode == Opcode::Equal ? 2 : 1;
}

struct Instruction {
  Opcode opcode = Opcode::Constant;
  std::uint8_t left = 0;
  std::uint8_t right = 0;
  float constant = 0;
  std::uint8_t condition = 0;
  bool operator==(const Instruction&) const = default;
};

/// An expression over inputs of one shape and of any rank and types. Each instruction rounds to
/// float32, none is fused with another, and the last one's result is stored as `result`: a float
/// type, or int32, which rounds toward zero.
///
/// Integers are exact or loud: an int32 beyond plus or minus `kLargestExactInteger` is read as NaN,
/// and a result beyond that, or a NaN, is stored as `kNotAnInteger`.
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

/// data [outer, length, inner], int32 indices [outer, count, inner], updates [outer, count, inner]
/// -> the data, with `[o, indices[o, i, n], n]` replaced by `updates[o, i, n]`. The data, updates
/// and output are of one float type, whose bits are kept. Of equal indices the last wins. An index
/// that is not from 0 to `length - 1` turns all of its line `[o, :, n]` to NaN.
struct Scatter {
  enum Slot { kData, kIndices, kUpdates, kSlotCount };
  bool operator==(const Scatter&) const = default;
};

/// A separable filter whose taps are tables, which serves for every kind of interpolation:
///
///     output[b, y, x, c] = sum over i of row_weights[y, i] * (sum over j of column_weights[x, j] *
///                          input[b, row_starts[y] + i, column_starts[x] + j, c])
///
/// The input [batch, height, width, channels] is a float, whose type the output has. Starts are
/// int32 [outputs], and weights float32 [outputs, taps]. An element with a tap outside the input is
/// NaN.
struct Resize {
  enum Slot { kInput, kRowStarts, kRowWeights, kColumnStarts, kColumnWeights, kSlotCount };
  bool operator==(const Resize&) const = default;
};

/// Splits the channels of a float input [batch, rows, channels] into `groups` runs, and gives each
/// run of each batch a mean of 0 and a variance of 1 over all of its rows. Then it multiplies by
/// the optional float32 scale [channels], and applies the epilogue, whose bias is the shift.
struct GroupNorm {
  enum Slot { kInput, kScale };
  std::int32_t groups = 1;
  float epsilon = 1e-5f;
  Epilogue epilogue;
  bool operator==(const GroupNorm&) const = default;
};

enum class ReduceKind : std::uint8_t {
  Sum,
  Mean,
  Variance,  ///< The mean square about the mean.
  Max,
  Min,
  // The place of the first of the extreme elements, or `kNotAnInteger` if any element is NaN:
  ArgMax,
  ArgMin,
};
constexpr int kReduceKindCount = 7;

constexpr bool gives_index(ReduceKind kind) {
  return kind == ReduceKind::ArgMax || kind == ReduceKind::ArgMin;
}

/// A float input [outer, length, inner] -> [outer, 1, inner] of type `result`, which is int32 for a
/// kind that gives an index and a float type for the others. Such a kind takes a length of up to
/// `kLargestExactInteger`.
struct Reduce {
  ReduceKind kind = ReduceKind::Sum;
  DType result = DType::F32;
  bool operator==(const Reduce&) const = default;
};

/// A float input [outer, length, inner] -> int32 [outer, count, inner]: the places of the `count`
/// largest elements of each line `[o, :, n]`, the largest first, and of equal ones the earliest
/// first. A line that holds a NaN gives only `kNotAnInteger`.
struct TopK {
  std::int32_t count = 1;
  bool operator==(const TopK&) const = default;
};

/// data [outer, length, inner], int32 indices [outer, count, inner] -> [outer, count, inner], whose
/// element `[o, i, n]` has the bits of `data[o, indices[o, i, n], n]`. The data and output are of
/// any one type. An index that is not from 0 to `length - 1` gives NaN or `kNotAnInteger`. Uint8
/// has neither and gives 0, so a table of bytes relies on the gathering of its scales to be loud.
struct Gather {
  enum Slot { kData, kIndices, kSlotCount };
  bool operator==(const Gather&) const = default;
};

/// How an element comes from its random word `w`, with `u(w) = (floor(w / 2^9) + 1/2) / 2^23`.
enum class Distribution : std::uint8_t {
  Uniform,      ///< `u(w)`, which is never 0 or 1.
  Normal,       ///< `sqrt(-2 log u(a))` times `cos(2 pi u(b))` for an even element, whose word is
                ///< `a`, and times `sin(2 pi u(b))` for the next, whose word is `b`.
  Exponential,  ///< `-log u(w)`, which is positive and finite.
  Integer,      ///< `floor(w * bound / 2^32)`.
};
constexpr int kDistributionCount = 4;

/// int32 key [kKeyWords], optional float32 supplied [draws, count] -> [draws, count], which is
/// int32 for `Distribution::Integer` and else float32.
///
/// The word of element `[d, i]` is number `i % 4` of Philox 4x32-10, with the seed as its key and
/// `(i / 4, first_draw + d, chunk low, chunk high)` as its counter. So a draw is the same whichever
/// step makes it.
///
/// If `supplied` is present and the key's `kUseSupplied` is not 0, the output is `supplied`
/// instead. A supplied integer that is not whole, or not from 0 to `bound - 1`, gives
/// `kNotAnInteger`.
struct Random {
  enum Slot { kKey, kSupplied, kSlotCount };
  enum KeyWord { kSeedLow, kSeedHigh, kChunkLow, kChunkHigh, kUseSupplied, kKeyWords };
  Distribution distribution = Distribution::Normal;
  std::int32_t first_draw = 0;
  std::int32_t draws = 1;
  std::int32_t count = 1;
  std::int32_t bound = 0;  ///< From 1 to `kLargestExactInteger` for integers, and else 0.
  bool operator==(const Random&) const = default;
};

/// An operator with its attributes.
using Operator = std::variant<Matmul, Convolution, Attention, Norm, Softmax, Pool, Pointwise, Copy,
                              Scatter, Resize, GroupNorm, Reduce, TopK, Gather, Random>;

/// The operator's epilogue, or null if it has none.
const Epilogue* epilogue_of(const Operator& op);
Epilogue* epilogue_of(Operator& op);

}  // namespace actuon
