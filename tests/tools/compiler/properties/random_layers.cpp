#include "tests/tools/compiler/properties/random_layers.h"

#include <algorithm>
#include <cmath>

namespace actuon::compiler {
namespace {

/// So large that a norm magnifies no rounding much.
constexpr float kEpsilon = 0.25F;

std::int64_t width_of(const Value& value) {
  return value.shape[value.shape.rank - 1];
}

Dims with_size(Dims shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

}  // namespace

Value RandomLayers::layer(const Value& value) {
  switch (dice_.below(25)) {
    case 0:
    case 1:
    case 2:
      return view(value);
    case 3:
    case 4:
      return concatenation(value);
    case 5:
      return activation(value);
    case 6:
    case 7:
      return arithmetic(value);
    case 8:
      return choice(value);
    case 9:
    case 10:
    case 11:
      return dense(value, size());
    case 12:
      return product(value);
    case 13:
      return padded_layer(value);
    case 14:
      return gated_layer(value);
    case 15:
    case 16:
      return convolution(value);
    case 17:
      return pool(value);
    case 18:
      return epilogue(norm(value));
    case 19:
      return epilogue(spelled_rms_norm(value));
    case 20:
    case 21:
      return along_axis(value);
    case 22:
      return chained_layers(value);
    default:
      return transformer(value);
  }
}

Value RandomLayers::with_rank(const Value& value, int rank) {
  return value.shape.rank == rank && !dice_.one_in(8) ? value : fit(value, shape_of_rank(rank));
}

Value RandomLayers::view(const Value& value) {
  const int axis = axis_of(value);
  Dims dims = value.shape;
  switch (dice_.below(4)) {
    case 0:
      for (int each = 0; each < dims.rank; ++each) {
        dims[each] = each;
      }
      dice_.shuffle(dims, dims.rank);
      return permute(value, dims);
    case 1:
      dice_.shuffle(dims, dims.rank);
      return reshape(value, dims);
    case 2: {
      const int start = dice_.below(dims[axis]);
      const int stop = dice_.between(start + 1, dims[axis]);
      return slice(value, axis, start, stop, dice_.pick({1, 1, 2}));
    }
    default:
      return fit(value, shape_of_rank(dice_.between(1, 5)));
  }
}

Value RandomLayers::concatenation(const Value& value) {
  const int axis = axis_of(value);
  const int cut = dice_.below(value.shape[axis]);
  std::vector<Value> parts{slice(value, axis, cut, value.shape[axis])};
  if (cut > 0) {
    parts.push_back(slice(value, axis, 0, cut));
  }
  for (int count = dice_.between(0, 2); count > 0; --count) {
    const Dims shape = with_size(value.shape, axis, dice_.between(1, 2));
    const Value part = dice_.one_in(2) ? parameter(shape) : earlier(shape);
    parts.push_back(dice_.one_in(2) ? activation(part) : part);
  }
  if (dice_.one_in(3)) {
    parts.front() = value;
  }
  dice_.shuffle(parts, static_cast<int>(parts.size()));
  return concatenate(parts, axis);
}

Value RandomLayers::activation(const Value& value) {
  const Opcode opcode =
      dice_.pick({Opcode::Negate, Opcode::Abs, Opcode::Exp, Opcode::Log, Opcode::Sqrt, Opcode::Tanh,
                  Opcode::Sigmoid, Opcode::Relu, Opcode::Gelu, Opcode::GeluTanh, Opcode::Silu,
                  Opcode::Mish, Opcode::Elu, Opcode::Sin, Opcode::Cos});
  if (opcode == Opcode::Log || opcode == Opcode::Sqrt) {
    const Value magnitude = unary(Opcode::Abs, value);
    return unary(opcode, add(magnitude, scalar(1)));
  }
  return unary(opcode, opcode == Opcode::Exp ? unary(Opcode::Tanh, value) : value);
}

Value RandomLayers::arithmetic(const Value& value) {
  const Opcode opcode =
      dice_.pick({Opcode::Add, Opcode::Add, Opcode::Add, Opcode::Subtract, Opcode::Multiply,
                  Opcode::Multiply, Opcode::Divide, Opcode::Maximum, Opcode::Minimum});
  if (opcode == Opcode::Divide) {
    return binary(opcode, value, parameter({dice_.one_in(2) ? 1 : width_of(value)}, 2));
  }
  Value other = partner(value.shape);
  if (opcode == Opcode::Multiply) {
    other = unary(Opcode::Tanh, other);
  }
  return dice_.one_in(3) ? binary(opcode, other, value) : binary(opcode, value, other);
}

Value RandomLayers::choice(const Value& value) {
  const Value left = unrounded(value.shape);
  Value condition;
  if (dice_.one_in(2)) {
    condition = binary(dice_.pick({Opcode::Less, Opcode::Equal}), left, rearranged(left));
  } else {
    condition = dice_.one_in(2) ? unary(Opcode::Floor, left) : flags(value.shape);
  }
  const Value other = partner(value.shape);
  return must(next("where").select(condition, value, other));
}

Value RandomLayers::epilogue(Value value) {
  for (int count = dice_.pick({0, 0, 1, 1, 2, 4}); count > 0; --count) {
    value = disturbed(value);
    value = dice_.one_in(3) ? activation(value) : arithmetic(value);
  }
  return value;
}

Value RandomLayers::dense(const Value& value, std::int64_t columns) {
  const Value weights = matrix(columns, width_of(value));
  Value bias;
  if (dice_.one_in(2)) {
    bias = dice_.one_in(8) ? earlier({columns}) : parameter({columns});
  }
  return epilogue(linear(value, weights, bias));
}

Value RandomLayers::chained_layers(const Value& value) {
  const std::int64_t middle = dice_.pick({2, 8, 16});
  const Value weights = matrix(middle, width_of(value));
  const Value bias = dice_.one_in(2) ? parameter({middle}) : Value{};
  const Value hidden = disturbed(linear(value, weights, bias));
  return dense(hidden, size());
}

Value RandomLayers::product(const Value& value) {
  const Value left = with_rank(value, dice_.between(2, 4));
  const std::int64_t depth = width_of(left);
  if (dice_.one_in(2)) {
    return epilogue(matmul(left, permute(matrix(size(), depth), {1, 0})));
  }
  const int last = left.shape.rank - 1;
  const Value right = earlier(with_size(with_size(left.shape, last - 1, depth), last, size()));
  const Value bounded = unary(Opcode::Tanh, right);
  const Value scale = scalar(1 / std::sqrt(static_cast<float>(depth)));
  return epilogue(matmul(left, depth == 1 ? bounded : multiply(bounded, scale)));
}

Value RandomLayers::padded_layer(const Value& value) {
  const int last = value.shape.rank - 1;
  const int axis = dice_.one_in(4) ? axis_of(value) : last;
  std::vector<Value> parts{value};
  for (int count = dice_.between(1, 2); count > 0; --count) {
    const Dims shape = with_size(value.shape, axis, dice_.between(1, 3));
    const Value end = dice_.one_in(2) ? parameter(shape) : expand(parameter({shape[last]}), shape);
    parts.insert(dice_.one_in(2) ? parts.begin() : parts.end(), end);
  }
  Value whole = disturbed(concatenate(parts, axis));
  whole = dice_.one_in(2) ? activation(whole) : whole;
  return dense(whole, size());
}

Value RandomLayers::gated_layer(const Value& value) {
  const std::int64_t columns = size();
  const Value gate = disturbed(linear(value, matrix(columns, width_of(value))));
  const Value activated = disturbed(unary(dice_.pick({Opcode::Tanh, Opcode::Silu}), gate));
  const Value source = disturbed(value);
  const Value up = disturbed(linear(source, matrix(columns, width_of(value))));
  return epilogue(dice_.one_in(2) ? multiply(activated, up) : multiply(up, activated));
}

Value RandomLayers::convolution(const Value& value) {
  const Value source = with_rank(value, dice_.pick({3, 4, 4, 4, 5}));
  const std::int64_t channels = source.shape[1];
  const int groups = dice_.one_in(4) ? static_cast<int>(channels % 2 == 0 ? 2 : channels) : 1;
  const bool pointwise = dice_.one_in(3);
  Dims filters{groups * dice_.pick({1, 2, 3, 4, 8}), channels / groups};
  WindowArguments window;
  for (int axis = 2; axis < source.shape.rank; ++axis) {
    filters.push_back(pointwise ? 1 : dice_.between(1, 3));
    window.stride.push_back(dice_.one_in(pointwise ? 10 : 3) ? 2 : 1);
    window.dilation.push_back(dice_.one_in(8) ? 2 : 1);
    const std::int64_t extent = (filters[axis] - 1) * window.dilation[axis - 2] + 1;
    window.padding.push_back(extent > source.shape[axis] || dice_.one_in(2) ? extent / 2 : 0);
  }
  const Value weights = reshape(matrix(filters[0], element_count(filters) / filters[0]), filters);
  const Value bias = dice_.one_in(2) ? parameter({filters[0]}) : Value{};
  return epilogue(must(next("convolution").convolution(source, weights, bias, window, groups)));
}

Value RandomLayers::pool(const Value& value) {
  const Value source = with_rank(value, 4);
  if (dice_.one_in(2)) {
    return resize(source);
  }
  const WindowArguments window{{dice_.between(1, 2), dice_.between(1, 2)}, {1, 1}, {1, 1}};
  return must(next("max_pool").max_pool(source, {3, 2}, window, dice_.one_in(2)));
}

Value RandomLayers::norm(const Value& value) {
  const bool grouped = value.shape.rank > 1 && dice_.one_in(3);
  const std::int64_t channels = grouped ? value.shape[1] : width_of(value);
  const Value scale = dice_.one_in(3) ? Value{} : parameter({channels});
  const Value shift = dice_.one_in(2) ? Value{} : parameter({channels});
  if (grouped) {
    const int groups = channels % 2 == 0 ? 2 : 1;
    return must(next("group_norm").group_norm(value, groups, scale, shift, kEpsilon));
  }
  const NormKind kind = dice_.pick({NormKind::Layer, NormKind::Rms});
  return must(next("norm").norm(kind, value, 1, scale, shift, kEpsilon));
}

Value RandomLayers::spelled_rms_norm(const Value& value) {
  const auto moved = [&](const Value& part) { return dice_.one_in(10) ? rearranged(part) : part; };
  const Value squares = moved(multiply(value, value));
  const int axis = dice_.one_in(6) ? axis_of(value) : -1;
  const Value mean = moved(must(next("mean").reduce(ReduceKind::Mean, squares, axis)));
  const Value root = moved(unary(Opcode::Sqrt, moved(add(mean, scalar(kEpsilon)))));
  if (dice_.one_in(10)) {
    kept_.push_back(dice_.pick({squares, mean, root}));
  }
  if (dice_.one_in(2)) {
    return binary(Opcode::Divide, disturbed(value), root);
  }
  const Value inverse = disturbed(binary(Opcode::Divide, scalar(1), root));
  return multiply(disturbed(value), inverse);
}

Value RandomLayers::along_axis(const Value& value) {
  const int axis = axis_of(value);
  const std::int64_t length = value.shape[axis];
  const int kind = dice_.below(4);
  if (kind == 0) {
    return softmax(value, axis);
  }
  if (kind == 1) {
    const ReduceKind reduction = dice_.pick({ReduceKind::Sum, ReduceKind::Mean, ReduceKind::Max,
                                             ReduceKind::Min, ReduceKind::Variance});
    return must(next("reduce").reduce(reduction, value, axis));
  }
  const Dims shape = with_size(value.shape, axis, dice_.between(1, length));
  Dims line = shape;
  for (int other = 0; other < shape.rank; ++other) {
    line[other] = other == axis ? shape[axis] : 1;
  }
  const Value places = expand(indices(dice_.one_in(4) ? shape : line, length), shape);
  if (kind == 2) {
    return must(next("gather").gather(value, axis, places));
  }
  return scatter(value, axis, earlier(shape));
}

RandomLayers::RotaryTables RandomLayers::rotary_tables(std::int64_t tokens, std::int64_t depth) {
  const Dims shape{tokens, dice_.one_in(2) ? depth : depth / 2};
  const Value angles = dice_.one_in(4) ? unrounded(shape) : parameter(shape, 3);
  return {unary(Opcode::Cos, angles), unary(Opcode::Sin, angles)};
}

Value RandomLayers::rotated(const Value& heads, const RotaryTables& tables) {
  const std::int64_t half = width_of(heads) / 2;
  const Value first = disturbed(slice(heads, -1, 0, half));
  const Value second = disturbed(slice(heads, -1, half, 2 * half));
  const auto sum = [&](Opcode opcode, const Value& kept, const Value& turned) {
    const Value left = disturbed(multiply(kept, tables.cosines));
    return binary(opcode, left, disturbed(multiply(turned, tables.sines)));
  };
  if (width_of(tables.cosines) == half) {
    return concatenate({sum(Opcode::Subtract, first, second), sum(Opcode::Add, second, first)}, -1);
  }
  return sum(Opcode::Add, heads, concatenate({unary(Opcode::Negate, second), first}, -1));
}

Value RandomLayers::scaled(const Value& value) {
  if (dice_.one_in(2)) {
    return value;
  }
  const Value factor = scalar(dice_.pick({0.5F, 0.75F, 1.25F, -0.75F}));
  return binary(dice_.pick({Opcode::Multiply, Opcode::Divide}), value, factor);
}

Value RandomLayers::visible_keys(const Dims& scores) {
  Dims shape = scores;
  for (int axis = 0; axis < 3; ++axis) {
    shape[axis] = dice_.one_in(3) ? scores[axis] : 1;
  }
  return prompt_mask_.present() && dice_.one_in(3) ? fit(prompt_mask_, shape) : flags(shape);
}

/// Each query sees the last key: a sum with a huge number would leave nothing of a row's scores.
Value RandomLayers::additive_mask(const Dims& scores) {
  const std::int64_t keys = scores[3];
  if (keys == 1 || dice_.one_in(4)) {
    return partner(scores);
  }
  const Value others = visible_keys(with_size(scores, 3, keys - 1));
  const Value visible = concatenate({others, expand(scalar(1), with_size(others.shape, 3, 1))}, 3);
  const Value seen = dice_.one_in(3) ? parameter({keys}) : scalar(0);
  const Value hidden = scalar(dice_.pick({kLowest, -INFINITY}));
  return must(next("where").select(visible, seen, hidden));
}

Value RandomLayers::attention(const Value& query, Value key, Value value) {
  const Dims shape = with_size(query.shape, 3, key.shape[2]);
  const int masking = dice_.below(3);
  if (dice_.one_in(4)) {
    const Value mask = masking == 0 ? Value{} : additive_mask(shape);
    return must(next("attention").attention(query, key, value, mask, 0.5F));
  }
  key = disturbed(repeat_heads(key, shape[1] / key.shape[1]));
  value = disturbed(repeat_heads(value, shape[1] / value.shape[1]));
  const Value left = scaled(query);
  Value scores = scaled(disturbed(matmul(left, permute(scaled(key), {0, 1, 3, 2}))));
  if (masking == 1) {
    scores = add(scores, additive_mask(shape));
  } else if (masking == 2) {
    const Value visible = visible_keys(shape);
    const Value fill = scalar(dice_.pick({kLowest, -1e9F}));
    scores = dice_.one_in(3) ? must(next("where").select(visible, fill, scores))
                             : must(next("where").select(visible, scores, fill));
  }
  return matmul(disturbed(softmax(scores, masking == 0 && dice_.one_in(8) ? 2 : 3)), value);
}

Value RandomLayers::transformer(const Value& value) {
  const std::int64_t batch = dice_.pick({1, 1, 1, 2});
  const std::int64_t tokens = dice_.between(1, 5);
  const std::int64_t depth = dice_.pick({2, 2, 4, 4, 8, 16});
  const std::int64_t key_heads = dice_.between(1, 2);
  const std::int64_t heads = key_heads * dice_.between(1, 2);
  const Value stream = fit(value, {batch, tokens, size()});
  const Value normed = dice_.one_in(2) ? stream : spelled_rms_norm(stream);
  const auto project_heads = [&](std::int64_t count) {
    const Value rows = dice_.one_in(4) ? dense(normed, count * depth)
                                       : linear(normed, matrix(count * depth, width_of(normed)));
    return permute(reshape(rows, {batch, tokens, count, depth}), {0, 2, 1, 3});
  };
  Value query = project_heads(heads);
  Value key = project_heads(key_heads);
  const Value values = project_heads(key_heads);
  if (dice_.one_in(2)) {
    const RotaryTables tables = rotary_tables(tokens, depth);
    query = rotated(query, tables);
    key = rotated(key, tables);
  }
  const Value mixed = permute(attention(query, key, values), {0, 2, 1, 3});
  return add(stream, dense(reshape(mixed, {batch, tokens, heads * depth}), width_of(stream)));
}

}  // namespace actuon::compiler
