#include "tests/tools/compiler/properties/random_operands.h"

#include <algorithm>
#include <cmath>

#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr std::int64_t kMostElements = 192;
/// More than `ConstantData` computes at once.
constexpr std::int64_t kLargeConstant = 17'000;

std::vector<float> numbers(const Dims& shape, float scale, bool as_bytes, unsigned seed) {
  Dice dice(seed);
  std::vector<float> values(element_count(shape));
  const std::size_t run = shape.rank == 0 ? 1 : shape[shape.rank - 1];
  float step = 0;
  for (std::size_t index = 0; index < values.size(); ++index) {
    step = index % run == 0 ? scale * (0.875F + dice.real() / 8) / 127 : step;
    const float whole = static_cast<float>(dice.between(40, 127));
    const float magnitude = step * (as_bytes ? whole : whole + dice.real() / 2);
    values[index] = dice.one_in(2) ? magnitude : -magnitude;
  }
  return values;
}

Dims own_order(int rank) {
  Dims order;
  for (int axis = 0; axis < rank; ++axis) {
    order.push_back(axis);
  }
  return order;
}

}  // namespace

RandomOperands::RandomOperands(unsigned seed, WeightFormat format) : dice_(seed), format_(format) {
  for (int count = dice_.between(1, 3); count > 0; --count) {
    inputs_.push_back(input(shape_of_rank(dice_.between(1, 4))));
  }
  results_ = inputs_;
  if (dice_.one_in(4)) {
    const Value pixels = must(next("to_float").to_float(permute(image(3, 4), {2, 0, 1})));
    results_.push_back(binary(Opcode::Divide, pixels, scalar(255)));
  }
  add_episode_inputs();
}

void RandomOperands::add_episode_inputs() {
  if (dice_.one_in(4)) {
    const Dims shape = shape_of_rank(2);
    const Draw draws[] = {{Distribution::Normal, shape},
                          {Distribution::Uniform, shape_of_rank(1)},
                          {Distribution::Normal, shape}};
    const std::vector<Value> values = next("draws").draws(draws).value();
    results_.insert(results_.end(), values.begin(), values.end());
  }
  if (dice_.one_in(2)) {
    const std::int64_t length = size();
    const PromptValues prompt = next("prompt").prompt(length, dice_.one_in(8)).value();
    tokens_ = prompt.tokens;
    prompt_mask_ = prompt.mask;
    const Value table = matrix(dice_.one_in(8) ? 1024 : kVocabulary, size());
    const Value rows = expand(reshape(tokens_, {length, 1}), {length, table.shape[1]});
    results_.push_back(must(next("embedding").gather(table, 0, rows)));
  }
}

std::int64_t RandomOperands::size() {
  return dice_.pick({1, 1, 2, 2, 2, 3, 3, 4, 4, 4, 5, 6, 8, 8, 16});
}

Dims RandomOperands::shape_of_rank(int rank) {
  Dims shape;
  while (shape.rank < rank) {
    const std::int64_t wanted = size();
    shape.push_back(wanted * element_count(shape) <= kMostElements ? wanted : 1);
  }
  dice_.shuffle(shape, rank);
  return shape;
}

Value RandomOperands::expand(const Value& value, const Dims& shape) {
  return must(next("expand").expand(value, shape));
}

Value RandomOperands::stored(const Dims& shape, float scale, bool as_bytes) {
  const bool common = dice_.one_in(4);
  const unsigned seed = common ? 0 : dice_.between(1, 1 << 24) + member_;
  // A trace may hold a weight once, or once for each reader.
  const bool held_once = !dice_.one_in(3);
  for (const Weight& known : weights_) {
    if (held_once && known.shape == shape && known.scale == scale && known.seed == seed) {
      return known.value;
    }
  }
  weights_.push_back({shape, scale, seed, constant(shape, numbers(shape, scale, as_bytes, seed))});
  return weights_.back().value;
}

Value RandomOperands::parameter(const Dims& shape, float scale) {
  if (shape.rank == 0 || !dice_.one_in(6)) {
    return stored(shape, scale, false);
  }
  if (dice_.one_in(2)) {
    return rearranged(stored(shape, scale, false));
  }
  return fit(stored({dice_.one_in(16) ? kLargeConstant : 2 * element_count(shape)}, scale, false),
             shape);
}

Value RandomOperands::matrix(std::int64_t columns, std::int64_t depth) {
  const float scale = 1.5F / std::sqrt(static_cast<float>(depth));
  const bool as_bytes = format_ == WeightFormat::Int8;
  switch (dice_.below(10)) {
    case 0:
      return parameter({columns, depth}, scale);
    case 1:
      return permute(stored({depth, columns}, scale, as_bytes), {1, 0});
    case 2: {
      const std::int64_t start = columns * dice_.below(3);
      return slice(stored({3 * columns, depth}, scale, as_bytes), 0, start, start + columns);
    }
    default:
      return stored({columns, depth}, scale, as_bytes);
  }
}

Value RandomOperands::flags(const Dims& shape) {
  std::vector<float> values(element_count(shape));
  std::generate(values.begin(), values.end(), [&] { return dice_.one_in(3) ? 0.0F : 1.0F; });
  return constant(shape, values);
}

Value RandomOperands::indices(const Dims& shape, std::int64_t limit) {
  const std::int64_t count = element_count(shape);
  const int kind = dice_.below(4);
  if (kind == 0 && tokens_.present() && limit >= kVocabulary) {
    return fit(tokens_, shape);
  }
  if (kind == 1) {
    const Value scores = unrounded({count, limit});
    const ReduceKind extreme = dice_.pick({ReduceKind::ArgMax, ReduceKind::ArgMin});
    return reshape(must(next("extreme").reduce(extreme, scores, 1)), shape);
  }
  if (kind == 2) {
    const Value scores = unrounded({limit});
    return fit(must(next("top_k").top_k(scores, 0, dice_.between(1, limit))), shape);
  }
  std::vector<float> values(count);
  std::generate(values.begin(), values.end(), [&] { return dice_.below(limit); });
  const Value places = constant(shape, values);
  return must(next("to_integer").to_integer(places));
}

Value RandomOperands::earlier() {
  const std::int64_t reach = dice_.one_in(3) ? std::ssize(results_) : 2;
  return results_.end()[-1 - dice_.below(std::min(reach, std::ssize(results_)))];
}

Value RandomOperands::partner(const Dims& shape) {
  const int kept_axis = dice_.one_in(2) ? shape.rank - 1 : dice_.below(shape.rank + 1);
  const int kind = dice_.below(6);
  Dims smaller = shape;
  for (int axis = 0; axis < shape.rank; ++axis) {
    const bool repeats = kind < 3 ? axis != kept_axis : kind == 3 && dice_.one_in(2);
    smaller[axis] = repeats ? 1 : shape[axis];
  }
  return dice_.one_in(kind < 3 ? 4 : 1 + kind % 2) ? earlier(smaller) : parameter(smaller);
}

Value RandomOperands::fit(const Value& value, const Dims& shape) {
  if (value.shape == shape) {
    return value;
  }
  const std::int64_t wanted = element_count(shape);
  const std::int64_t held = element_count(value.shape);
  if (value.shape.rank == shape.rank && dice_.one_in(2)) {
    Value result = value;
    for (int axis = 0; axis < shape.rank; ++axis) {
      if (const std::int64_t spare = result.shape[axis] - shape[axis]; spare > 0) {
        const int start = dice_.between(0, spare);
        result = slice(result, axis, start, start + shape[axis]);
      }
    }
    return expanded(result, shape) ? expand(result, shape) : fit(result, shape);
  }
  if (held == wanted) {
    return reshape(value, shape);
  }
  const std::int64_t repeats = divide_up(wanted, held);
  const Value line = reshape(expand(reshape(value, {1, held}), {repeats, held}), {repeats * held});
  const int step = dice_.one_in(4) ? dice_.between(1, repeats * held / wanted) : 1;
  const int start = dice_.one_in(2) ? 0 : dice_.between(0, repeats * held - step * wanted);
  return reshape(slice(line, 0, start, start + step * wanted, step), shape);
}

Value RandomOperands::rearranged(const Value& value) {
  Dims order = own_order(value.shape.rank);
  dice_.shuffle(order, order.rank);
  if (dice_.one_in(2)) {
    return reshape(permute(value, order), value.shape);
  }
  return permute(reshape(value, permuted(value, order).shape), inverse_permutation(order));
}

Value RandomOperands::disturbed(const Value& value) {
  switch (dice_.below(40)) {
    case 0:
    case 1:
      kept_.push_back(value);
      return value;
    case 2:
    case 3:
      return rearranged(value);
    case 4:
      return unary(dice_.pick({Opcode::Negate, Opcode::Relu}), value);
    case 5:
      return value.shape.rank == 0 ? value
                                   : expand(slice(value, axis_of(value), 0, 1), value.shape);
    default:
      return value;
  }
}

}  // namespace actuon::compiler
