#include "core/program/schema.h"

#include <cinttypes>
#include <cmath>
#include <optional>

namespace actuon {
namespace {

using Inputs = std::span<const View>;

/// Far above any real window, and low enough that window arithmetic cannot overflow.
constexpr std::int32_t kMaxWindowValue = 1 << 15;

Status check_slot_count(Inputs inputs, std::size_t expected) {
  if (inputs.size() != expected) {
    return invalid_argument("expected %zu input slots, got %zu", expected, inputs.size());
  }
  return ok();
}

template <typename Enum>
Status check_enum(const char* name, Enum value, int count) {
  if (static_cast<int>(value) >= count) {
    return unsupported("%s number %d is unknown to this runtime", name, static_cast<int>(value));
  }
  return ok();
}

Status check_float(const char* name, DType type) {
  ACTUON_TRY(check_enum("type", type, kDTypeCount).within("%s", name));
  if (!is_float(type)) {
    return invalid_argument("%s: expected a float type, got %s", name, name_of(type));
  }
  return ok();
}

Status check_float_or_int32(const char* name, DType type) {
  ACTUON_TRY(check_enum("type", type, kDTypeCount).within("%s", name));
  if (!is_float(type) && type != DType::I32) {
    return invalid_argument("%s: expected a float type or int32, got %s", name, name_of(type));
  }
  return ok();
}

Status check_range(const char* name, std::int64_t value, std::int64_t least, std::int64_t most) {
  if (value < least || value > most) {
    return invalid_argument("%s: expected %" PRId64 " to %" PRId64 ", got %" PRId64, name, least,
                            most, value);
  }
  return ok();
}

/// In place of a type: any of the three float types.
constexpr std::optional<DType> kAnyFloat;

/// A required operand of the given type and rank.
Status check_operand(const char* name, const View& view, std::optional<DType> type, int rank) {
  if (!view.present()) {
    return invalid_argument("%s is missing", name);
  }
  if (!type) {
    ACTUON_TRY(check_float(name, view.type));
  } else if (view.type != *type) {
    return invalid_argument("%s: expected %s, got %s", name, name_of(*type), name_of(view.type));
  }
  if (view.shape.rank != rank) {
    return invalid_argument("%s: expected rank %d, got shape %s", name, rank,
                            text_of(view.shape).c_str());
  }
  return ok();
}

/// An operand of the given type and shape, if it is present.
Status check_fit(const char* name, const View& view, std::optional<DType> type, const Dims& shape) {
  if (!view.present()) {
    return ok();
  }
  if (view.shape != shape) {
    return invalid_argument("%s: expected shape %s, got %s", name, text_of(shape).c_str(),
                            text_of(view.shape).c_str());
  }
  return check_operand(name, view, type, shape.rank);
}

Result<TensorType> after_epilogue(const Epilogue& epilogue, Inputs inputs, const Dims& shape) {
  ACTUON_TRY(check_enum("activation", epilogue.first, kActivationCount));
  ACTUON_TRY(check_enum("activation", epilogue.last, kActivationCount));
  ACTUON_TRY(check_float("result", epilogue.result));
  ACTUON_TRY(check_fit("bias", inputs[Epilogue::kBias], DType::F32, {shape[shape.rank - 1]}));
  ACTUON_TRY(check_fit("gate", inputs[Epilogue::kGate], kAnyFloat, shape));
  ACTUON_TRY(check_fit("residual", inputs[Epilogue::kResidual], kAnyFloat, shape));
  return TensorType{epilogue.result, shape};
}

/// `input` with each spatial size replaced by the number of places that the window takes.
Result<Dims> slide(const Window& window, const Dims& size, const Dims& input) {
  Dims output = input;
  for (int axis = 0; axis < 3; ++axis) {
    ACTUON_TRY(check_range("window size", size[axis], 1, kMaxWindowValue));
    ACTUON_TRY(check_range("window stride", window.stride[axis], 1, kMaxWindowValue));
    ACTUON_TRY(check_range("window dilation", window.dilation[axis], 1, kMaxWindowValue));
    ACTUON_TRY(check_range("window padding", window.pad_before[axis], 0, kMaxWindowValue));
    ACTUON_TRY(check_range("window padding", window.pad_after[axis], 0, kMaxWindowValue));
    const std::int64_t padded = input[axis + 1] + window.pad_before[axis] + window.pad_after[axis];
    const std::int64_t reach = (size[axis] - 1) * window.dilation[axis] + 1;
    if (reach > padded || padded > kMaxElements) {
      return invalid_argument(
          "a window that spans %" PRId64 " does not fit a padded size of %" PRId64, reach, padded);
    }
    output[axis + 1] = (padded - reach) / window.stride[axis] + 1;
  }
  return output;
}

Result<TensorType> infer(const Matmul& op, Inputs inputs) {
  const bool scaled = Matmul::has_scales(inputs);
  ACTUON_TRY(check_slot_count(inputs, Epilogue::kSlotCount + (scaled ? 1 : 0)));
  const View& left = inputs[Matmul::kLeft];
  const View& right = inputs[Matmul::kRight];
  const DType right_type = scaled ? DType::U8 : left.type;
  ACTUON_TRY(check_operand("left", left, kAnyFloat, 3));
  ACTUON_TRY(check_operand("right", right, right_type, 3));
  const std::int64_t columns = right.shape[1];
  ACTUON_TRY(check_fit("right", right, right_type, {left.shape[0], columns, left.shape[2]}));
  if (scaled) {
    ACTUON_TRY(check_operand("scales", inputs[Matmul::kScales], DType::F32, 1));
    ACTUON_TRY(check_fit("scales", inputs[Matmul::kScales], DType::F32, {columns}));
  }
  if (op.paired && columns % 2 != 0) {
    return invalid_argument("right: expected columns in pairs, got %" PRId64, columns);
  }
  if (op.paired && (inputs[Epilogue::kBias].present() || inputs[Epilogue::kGate].present())) {
    return invalid_argument("expected no bias or gate with columns in pairs, got one");
  }
  return after_epilogue(op.epilogue, inputs,
                        {left.shape[0], left.shape[1], op.paired ? columns / 2 : columns});
}

Result<TensorType> infer(const Convolution& op, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, Epilogue::kSlotCount));
  const DType type = inputs[Convolution::kInput].type;
  ACTUON_TRY(check_operand("input", inputs[Convolution::kInput], kAnyFloat, 5));
  ACTUON_TRY(check_operand("weight", inputs[Convolution::kWeight], type, 5));
  const Dims& input = inputs[Convolution::kInput].shape;
  const Dims& weight = inputs[Convolution::kWeight].shape;
  if (op.groups < 1 || weight[0] % op.groups != 0 || weight[4] * op.groups != input[4]) {
    return invalid_argument("weight %s in %d groups does not fit input %s", text_of(weight).c_str(),
                            op.groups, text_of(input).c_str());
  }
  ACTUON_ASSIGN(Dims output, slide(op.window, {weight[1], weight[2], weight[3]}, input));
  output[4] = weight[0];
  return after_epilogue(op.epilogue, inputs, output);
}

Result<TensorType> infer(const Attention& op, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, Attention::kSlotCount));
  const DType type = inputs[Attention::kQuery].type;
  ACTUON_TRY(check_operand("query", inputs[Attention::kQuery], kAnyFloat, 4));
  ACTUON_TRY(check_operand("key", inputs[Attention::kKey], type, 4));
  ACTUON_TRY(check_operand("value", inputs[Attention::kValue], type, 4));
  const Dims& query = inputs[Attention::kQuery].shape;
  const Dims& key = inputs[Attention::kKey].shape;
  const std::int64_t value_depth = inputs[Attention::kValue].shape[3];
  if (query[1] % key[1] != 0) {
    return invalid_argument("%" PRId64 " heads are not a multiple of %" PRId64 " key heads",
                            query[1], key[1]);
  }
  if (!std::isfinite(op.scale)) {
    return invalid_argument("scale: expected a finite number, got %g", op.scale);
  }
  ACTUON_TRY(check_fit("key", inputs[Attention::kKey], type, {query[0], key[1], key[2], query[3]}));
  ACTUON_TRY(
      check_fit("value", inputs[Attention::kValue], type, {key[0], key[1], key[2], value_depth}));
  ACTUON_TRY(check_fit("mask", inputs[Attention::kMask], DType::F32,
                       {query[0], query[1], query[2], key[2]}));
  return TensorType{type, {query[0], query[1], query[2], value_depth}};
}

Result<TensorType> infer_norm(float epsilon, const Epilogue& epilogue, Inputs inputs) {
  static_assert(+Norm::kInput == +GroupNorm::kInput && +Norm::kScale == +GroupNorm::kScale);
  ACTUON_TRY(check_slot_count(inputs, Epilogue::kSlotCount));
  if (!std::isfinite(epsilon) || epsilon < 0) {
    return invalid_argument("epsilon: expected a finite number from 0, got %g", epsilon);
  }
  const View& input = inputs[Norm::kInput];
  ACTUON_TRY(check_operand("input", input, kAnyFloat, 3));
  ACTUON_TRY(check_fit("scale", inputs[Norm::kScale], DType::F32, {input.shape[2]}));
  return after_epilogue(epilogue, inputs, input.shape);
}

Result<TensorType> infer(const Norm& op, Inputs inputs) {
  ACTUON_TRY(check_enum("norm", op.kind, kNormKindCount));
  return infer_norm(op.epsilon, op.epilogue, inputs);
}

Result<TensorType> infer(const GroupNorm& op, Inputs inputs) {
  ACTUON_ASSIGN(const TensorType output, infer_norm(op.epsilon, op.epilogue, inputs));
  if (op.groups < 1 || output.shape[2] % op.groups != 0) {
    return invalid_argument("groups: expected a divisor of %" PRId64 " channels, got %d",
                            output.shape[2], op.groups);
  }
  return output;
}

Result<TensorType> infer(const Softmax& /*op*/, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, 1));
  ACTUON_TRY(check_operand("input", inputs[0], kAnyFloat, 3));
  return TensorType{inputs[0].type, inputs[0].shape};
}

Result<TensorType> infer(const Pool& op, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, 1));
  ACTUON_TRY(check_enum("pool", op.kind, kPoolKindCount));
  ACTUON_TRY(check_operand("input", inputs[0], kAnyFloat, 5));
  ACTUON_ASSIGN(const Dims output,
                slide(op.window, {op.size[0], op.size[1], op.size[2]}, inputs[0].shape));
  return TensorType{inputs[0].type, output};
}

Status check_expression(const Pointwise& op, std::size_t input_count) {
  if (op.length < 1 || op.length > Pointwise::kMaxInstructions) {
    return invalid_argument("expected 1 to %d instructions, got %d", Pointwise::kMaxInstructions,
                            op.length);
  }
  for (int index = 0; index < op.length; ++index) {
    const Instruction& instruction = op.code[index];
    ACTUON_TRY(check_enum("opcode", instruction.opcode, kOpcodeCount));
    if (instruction.opcode == Opcode::Input && instruction.left >= input_count) {
      return invalid_argument("instruction %d reads input %d of %zu", index, instruction.left,
                              input_count);
    }
    const int arity = arity_of(instruction.opcode);
    if ((arity >= 1 && instruction.left >= index) || (arity >= 2 && instruction.right >= index) ||
        (arity == 3 && instruction.condition >= index)) {
      return invalid_argument("instruction %d reads a result that does not precede it", index);
    }
    // Backends may form an unused operand's address without looking at the arity.
    if (instruction.left >= Pointwise::kMaxInstructions ||
        instruction.right >= Pointwise::kMaxInstructions ||
        instruction.condition >= Pointwise::kMaxInstructions) {
      return invalid_argument("instruction %d has an operand out of range", index);
    }
  }
  return ok();
}

Result<TensorType> infer(const Pointwise& op, Inputs inputs) {
  if (inputs.empty() || inputs.size() > Pointwise::kMaxInputs) {
    return invalid_argument("expected 1 to %d inputs, got %zu", Pointwise::kMaxInputs,
                            inputs.size());
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const View& input = inputs[index];
    if (!input.present()) {
      return invalid_argument("input %zu is missing", index);
    }
    if (input.shape != inputs[0].shape) {
      return invalid_argument("input %zu: expected shape %s, got %s", index,
                              text_of(inputs[0].shape).c_str(), text_of(input.shape).c_str());
    }
  }
  ACTUON_TRY(check_float_or_int32("result", op.result));
  ACTUON_TRY(check_expression(op, inputs.size()));
  return TensorType{op.result, inputs[0].shape};
}

Result<TensorType> infer(const Copy& /*op*/, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, 1));
  if (!inputs[0].present()) {
    return invalid_argument("input is missing");
  }
  return TensorType{inputs[0].type, inputs[0].shape};
}

Result<TensorType> infer(const Scatter& /*op*/, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, Scatter::kSlotCount));
  const View& data = inputs[Scatter::kData];
  const View& indices = inputs[Scatter::kIndices];
  const View& updates = inputs[Scatter::kUpdates];
  ACTUON_TRY(check_operand("data", data, kAnyFloat, 3));
  ACTUON_TRY(check_operand("indices", indices, DType::I32, 3));
  ACTUON_TRY(check_operand("updates", updates, data.type, 3));
  const Dims shape{data.shape[0], indices.shape[1], data.shape[2]};
  ACTUON_TRY(check_fit("indices", indices, DType::I32, shape));
  ACTUON_TRY(check_fit("updates", updates, data.type, shape));
  return TensorType{data.type, data.shape};
}

/// One axis of a resize, whose input has `size` elements along it.
Status check_taps(const View& starts, const View& weights, std::int64_t size) {
  ACTUON_TRY(check_operand("starts", starts, DType::I32, 1));
  ACTUON_TRY(check_operand("weights", weights, DType::F32, 2));
  if (weights.shape[1] > size) {
    return invalid_argument("%" PRId64 " taps do not fit a size of %" PRId64, weights.shape[1],
                            size);
  }
  return check_fit("starts", starts, DType::I32, {weights.shape[0]});
}

Result<TensorType> infer(const Resize& /*op*/, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, Resize::kSlotCount));
  const View& input = inputs[Resize::kInput];
  const View& rows = inputs[Resize::kRowStarts];
  const View& columns = inputs[Resize::kColumnStarts];
  ACTUON_TRY(check_operand("input", input, kAnyFloat, 4));
  ACTUON_TRY(check_taps(rows, inputs[Resize::kRowWeights], input.shape[1]).within("rows"));
  ACTUON_TRY(check_taps(columns, inputs[Resize::kColumnWeights], input.shape[2]).within("columns"));
  return TensorType{input.type, {input.shape[0], rows.shape[0], columns.shape[0], input.shape[3]}};
}

Result<TensorType> infer(const Reduce& op, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, 1));
  ACTUON_TRY(check_enum("reduction", op.kind, kReduceKindCount));
  ACTUON_TRY(check_operand("input", inputs[0], kAnyFloat, 3));
  ACTUON_TRY(check_float_or_int32("result", op.result));
  if (gives_index(op.kind) == is_float(op.result)) {
    return invalid_argument("result: expected %s, got %s",
                            gives_index(op.kind) ? "int32" : "a float type", name_of(op.result));
  }
  if (gives_index(op.kind)) {
    ACTUON_TRY(check_range("length", inputs[0].shape[1], 1, kLargestExactInteger));
  }
  return TensorType{op.result, {inputs[0].shape[0], 1, inputs[0].shape[2]}};
}

Result<TensorType> infer(const TopK& op, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, 1));
  ACTUON_TRY(check_operand("input", inputs[0], kAnyFloat, 3));
  const Dims& shape = inputs[0].shape;
  ACTUON_TRY(check_range("count", op.count, 1, shape[1]));
  return TensorType{DType::I32, {shape[0], op.count, shape[2]}};
}

Result<TensorType> infer(const Gather& /*op*/, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, Gather::kSlotCount));
  const View& data = inputs[Gather::kData];
  const View& indices = inputs[Gather::kIndices];
  ACTUON_TRY(check_operand("data", data, data.type, 3));
  ACTUON_TRY(check_enum("type", data.type, kDTypeCount).within("data"));
  ACTUON_TRY(check_operand("indices", indices, DType::I32, 3));
  const Dims shape{data.shape[0], indices.shape[1], data.shape[2]};
  ACTUON_TRY(check_fit("indices", indices, DType::I32, shape));
  return TensorType{data.type, shape};
}

Result<TensorType> infer(const Random& op, Inputs inputs) {
  ACTUON_TRY(check_slot_count(inputs, Random::kSlotCount));
  ACTUON_TRY(check_enum("distribution", op.distribution, kDistributionCount));
  const bool whole = op.distribution == Distribution::Integer;
  ACTUON_TRY(check_range("bound", op.bound, whole ? 1 : 0, whole ? kLargestExactInteger : 0));
  ACTUON_TRY(check_range("draws", op.draws, 1, kMaxElements));
  ACTUON_TRY(check_range("count", op.count, 1, kMaxElements));
  ACTUON_TRY(check_range("first draw", op.first_draw, 0, kMaxElements - op.draws));
  const Dims shape{op.draws, op.count};
  ACTUON_TRY(check_operand("key", inputs[Random::kKey], DType::I32, 1));
  ACTUON_TRY(check_fit("key", inputs[Random::kKey], DType::I32, {Random::kKeyWords}));
  ACTUON_TRY(check_fit("supplied", inputs[Random::kSupplied], DType::F32, shape));
  return TensorType{whole ? DType::I32 : DType::F32, shape};
}

/// std::visit may throw, so this walks the alternatives itself.
template <std::size_t Index = 0>
Result<TensorType> infer_any(const Operator& op, Inputs inputs) {
  if constexpr (Index + 1 < std::variant_size_v<Operator>) {
    if (op.index() != Index) {
      return infer_any<Index + 1>(op, inputs);
    }
  }
  return infer(*std::get_if<Index>(&op), inputs);
}

Result<TensorType> infer_checked(const Operator& op, Inputs inputs) {
  for (const View& input : inputs) {
    if (input.present()) {
      ACTUON_TRY(check_shape(input.shape));
    }
  }
  ACTUON_ASSIGN(const TensorType output, infer_any(op, inputs));
  ACTUON_TRY(check_shape(output.shape).within("output"));
  return output;
}

}  // namespace

const char* name_of(const Operator& op) {
  constexpr const char* kNames[] = {"matmul",     "convolution", "attention", "norm",    "softmax",
                                    "pool",       "pointwise",   "copy",      "scatter", "resize",
                                    "group_norm", "reduce",      "top_k",     "gather",  "random"};
  static_assert(std::size(kNames) == std::variant_size_v<Operator>);
  return kNames[op.index()];
}

Status check_shape(const Dims& shape) {
  if (shape.rank < 0 || shape.rank > kMaxRank) {
    return invalid_argument("expected a rank up to %d, got %d", kMaxRank, shape.rank);
  }
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 1 || __builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      return invalid_argument("expected a shape of 1 to %" PRId64 " elements, got %s", kMaxElements,
                              text_of(shape).c_str());
    }
  }
  return ok();
}

Result<TensorType> infer_output(const Operator& op, Inputs inputs) {
  Result<TensorType> output = infer_checked(op, inputs);
  if (!output.ok()) {
    return output.status().within("%s", name_of(op));
  }
  return output;
}

}  // namespace actuon
