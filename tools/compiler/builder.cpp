// The builder's inputs, constants, views and pointwise operations.
#include "tools/compiler/builder.h"

#include <algorithm>
#include <cinttypes>
#include <utility>

#include "core/bundle/names.h"
#include "core/bundle/pixels.h"
#include "tools/compiler/constants.h"
#include "tools/compiler/shapes.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

Status check_feature(const Feature& feature) {
  ACTUON_TRY(check_shape(feature.shape));
  if (feature.history < 1 || feature.history > kMaxHistory) {
    return invalid_argument("expected a history of 1 to %u ticks, got %u", kMaxHistory,
                            feature.history);
  }
  if (feature.history > 1 && feature.shape.rank == kMaxRank) {
    return invalid_argument("expected at most %d axes with a history, got %s", kMaxRank - 1,
                            text_of(feature.shape).c_str());
  }
  const bool image = feature.kind == InputKind::Image;
  if (image != (feature.format != PixelFormat::None)) {
    return invalid_argument(image ? "expected a pixel format for an image, got none"
                                  : "expected no pixel format for a vector, got one");
  }
  ACTUON_TRY(image ? check_frame_shape(feature.format, feature.shape) : ok());
  for (const std::string& name : feature.names) {
    if (name.find('\0') != std::string::npos) {
      return invalid_argument("expected names with no NUL character, got one after %s",
                              name.c_str());
    }
  }
  return check_element_names(NameList(feature.name_pointers()), feature.kind, feature.shape);
}

Pointwise expression_of(std::initializer_list<Instruction> instructions) {
  Pointwise expression;
  for (const Instruction& instruction : instructions) {
    expression.code[expression.length++] = instruction;
  }
  return expression;
}

Status check_arity(Opcode opcode, int arity) {
  if (arity_of(opcode) != arity) {
    return invalid_argument("pointwise: expected an opcode of %d operands, got one of %d", arity,
                            arity_of(opcode));
  }
  return ok();
}

}  // namespace

std::vector<const char*> Feature::name_pointers() const {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& element : names) {
    pointers.push_back(element.c_str());
  }
  return pointers;
}

Value with_shape(const Value& value, const Dims& shape) {
  return value.present() ? canonical(dense_view(value.buffer, value.type, shape)) : value;
}

Status Builder::check_source(const char* operation) const {
  if (graph_.sources().empty()) {
    return invalid_argument("%s: expected a source node; call set_source first", operation);
  }
  return ok();
}

Result<Value> Builder::input(Feature feature) {
  ACTUON_TRY(check_source("input"));
  ACTUON_TRY(check_feature(feature).within("input %s", feature.name.c_str()));
  for (const Feature& earlier : features_) {
    if (earlier.name == feature.name) {
      return invalid_argument("input: expected a new name, got %s again", feature.name.c_str());
    }
  }
  if (graph_.inputs().size() != features_.size()) {
    return invalid_argument(
        "input %s: expected it before any draw, carried tensor, prompt or guidance",
        feature.name.c_str());
  }
  const Dims shape =
      feature.history > 1 ? extended({feature.history}, feature.shape) : feature.shape;
  ACTUON_TRY(check_shape(shape).within("input %s", feature.name.c_str()));
  const Value value =
      graph_.add_input(feature.kind == InputKind::Image ? DType::U8 : DType::F32, shape);
  features_.push_back(std::move(feature));
  return value;
}

Result<Value> Builder::constant(const std::byte* data, const View& layout) {
  ACTUON_TRY(check_source("constant"));
  ACTUON_TRY(check_shape(layout.shape).within("constant"));
  Bytes bytes(static_cast<std::size_t>(element_count(layout.shape)) * size_of(layout.type));
  copy_elements(data, layout, bytes.data(), dense_view(0, layout.type, layout.shape));
  return graph_.add_constant(layout.type, layout.shape, std::move(bytes));
}

Result<Value> Builder::weight(const Dims& shape, Borrowed borrowed) {
  ACTUON_TRY(check_source("weight"));
  ACTUON_TRY(check_shape(shape).within("weight"));
  if (borrowed.size != element_count(shape)) {
    return invalid_argument("weight: expected the elements of %s, got %" PRId64,
                            text_of(shape).c_str(), borrowed.size);
  }
  const bool scaled = borrowed.encoding == Borrowed::Encoding::ScaledInt8;
  const std::int64_t rows = shape.rank == 0 ? 1 : shape[0];
  if (std::ssize(borrowed.scales) != (scaled ? rows : 0)) {
    return invalid_argument("weight: expected %" PRId64 " scales, got %zu", scaled ? rows : 0,
                            borrowed.scales.size());
  }
  return graph_.add_constant(shape, borrowed_data(std::move(borrowed)));
}

Result<Value> Builder::scalar(float value) {
  return constant(reinterpret_cast<const std::byte*>(&value), dense_view(0, DType::F32, {}));
}

Result<Value> Builder::reshape(const Value& value, const Dims& shape) {
  ACTUON_TRY(check_shape(shape).within("reshape"));
  if (element_count(shape) != element_count(value.shape)) {
    return invalid_argument("reshape: expected a shape with the elements of %s, got %s",
                            text_of(value.shape).c_str(), text_of(shape).c_str());
  }
  return copy(dense_view(value.buffer, value.type, shape));
}

Result<Value> Builder::permute(const Value& value, const Dims& axes) {
  Dims order;
  for (const std::int64_t axis : axes) {
    ACTUON_ASSIGN(const int resolved, resolve_axis("permute", axis, value.shape));
    if (std::find(order.begin(), order.end(), resolved) == order.end()) {
      order.push_back(resolved);
    }
  }
  if (order.rank != axes.rank || order.rank != value.shape.rank) {
    return invalid_argument("permute: expected each axis of %s once, got %s",
                            text_of(value.shape).c_str(), text_of(axes).c_str());
  }
  return copy(permuted(value, order));
}

Result<Value> Builder::slice(const Value& value, std::int64_t axis, std::int64_t start,
                             std::int64_t stop, std::int64_t step) {
  ACTUON_ASSIGN(const int resolved, resolve_axis("slice", axis, value.shape));
  if (start < 0 || stop <= start || stop > value.shape[resolved] || step < 1) {
    return invalid_argument("slice: expected 0 <= start < stop <= %" PRId64
                            " and a positive step, got %" PRId64 ":%" PRId64 ":%" PRId64,
                            value.shape[resolved], start, stop, step);
  }
  return copy(sliced(value, resolved, start, (stop - start - 1) / step + 1, step));
}

Result<Value> Builder::expand(const Value& value, const Dims& shape) {
  ACTUON_TRY(check_shape(shape).within("expand"));
  const std::optional<View> view = expanded(value, shape);
  if (!view) {
    return invalid_argument("expand: expected a shape to which %s broadcasts, got %s",
                            text_of(value.shape).c_str(), text_of(shape).c_str());
  }
  return copy(*view);
}

Result<Value> Builder::concatenate(std::span<const Value> values, std::int64_t axis) {
  if (values.empty()) {
    return invalid_argument("concatenate: expected at least one tensor, got none");
  }
  const Value& first = values.front();
  ACTUON_ASSIGN(const int resolved, resolve_axis("concatenate", axis, first.shape));
  Dims total = first.shape;
  total[resolved] = 0;
  for (const Value& value : values) {
    Dims expected = first.shape;
    expected[resolved] = value.shape[resolved];
    if (value.type != first.type || value.shape != expected) {
      return invalid_argument("concatenate: expected %s %s but for axis %d, got %s %s",
                              name_of(first.type), text_of(first.shape).c_str(), resolved,
                              name_of(value.type), text_of(value.shape).c_str());
    }
    total[resolved] += value.shape[resolved];
  }
  ACTUON_TRY(check_shape(total).within("concatenate"));
  return graph_.add_concatenation({values.begin(), values.end()}, resolved);
}

Result<Value> Builder::to_float(const Value& value) {
  if (value.type == DType::F32) {
    return value;
  }
  return graph_.add_step(expression_of({{Opcode::Input, 0}}), {value});
}

Result<Value> Builder::to_integer(const Value& value) {
  if (value.type == DType::I32) {
    return value;
  }
  Pointwise cast = expression_of({{Opcode::Input, 0}});
  cast.result = DType::I32;
  return graph_.add_step(cast, {value});
}

Result<Value> Builder::unary(Opcode opcode, const Value& value) {
  ACTUON_TRY(check_arity(opcode, 1));
  return graph_.add_step(expression_of({{Opcode::Input, 0}, {opcode, 0}}), {value});
}

Result<Value> Builder::binary(Opcode opcode, const Value& left, const Value& right) {
  ACTUON_TRY(check_arity(opcode, 2));
  ACTUON_ASSIGN(const Dims shape, broadcast_shapes("pointwise", left.shape, right.shape));
  return graph_.add_step(expression_of({{Opcode::Input, 0}, {Opcode::Input, 1}, {opcode, 0, 1}}),
                         {*expanded(left, shape), *expanded(right, shape)});
}

Result<Value> Builder::select(const Value& condition, const Value& left, const Value& right) {
  ACTUON_ASSIGN(const Dims choices, broadcast_shapes("select", left.shape, right.shape));
  ACTUON_ASSIGN(const Dims shape, broadcast_shapes("select", condition.shape, choices));
  const Instruction choice{.opcode = Opcode::Select, .left = 0, .right = 1, .condition = 2};
  return graph_.add_step(
      expression_of({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Input, 2}, choice}),
      {*expanded(left, shape), *expanded(right, shape), *expanded(condition, shape)});
}

Traced Builder::finish(const Value& result, DType product_type) && {
  const Value failures = failures_.empty() ? Value{} : graph_.add_concatenation(failures_, 0);
  std::vector<Value> carried;
  std::vector<ResidentValues> residents;
  for (const Carrying& tensor : carrying_) {
    if (tensor.resident.present()) {
      residents.push_back({tensor.resident, tensor.next});
    } else {
      carried.push_back(tensor.next);
    }
  }
  graph_.finish(result, product_type, {carried, failures, loop_, residents});
  return {std::move(graph_), std::move(features_), std::move(episode_)};
}

}  // namespace actuon::compiler
