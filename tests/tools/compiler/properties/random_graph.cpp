#include "tests/tools/compiler/properties/random_graph.h"

#include <doctest/doctest.h>

#include <string>

#include "tests/tools/compiler/properties/random_layers.h"

namespace actuon::compiler {
namespace {

constexpr std::int64_t kMostElements = 256;

/// Layers in a row, and the ways in which policies repeat them.
class RandomGraph : public RandomLayers {
 public:
  using RandomLayers::RandomLayers;

  Traced build(DType product_type) {
    Value value;
    for (int count = dice_.between(2, 10); count > 0; --count) {
      value = results_.emplace_back(bounded(part(dice_.one_in(12) ? of_constants() : earlier())));
      if (dice_.one_in(2) && count > 1) {
        kept_.push_back(value);
      }
    }
    return trace(with_outputs(value), product_type);
  }

 private:
  Value of_constants() { return parameter(shape_of_rank(dice_.between(1, 4))); }

  Value bounded(const Value& value) {
    return element_count(value.shape) <= kMostElements
               ? value
               : fit(value, shape_of_rank(value.shape.rank));
  }

  Value part(const Value& value) {
    switch (dice_.below(16)) {
      case 0:
        return loop(value);
      case 1:
        return cameras(value);
      case 2:
        return ensemble(value);
      case 3:
        return loop_over_prefix(value);
      default:
        return layer(value);
    }
  }

  Value layers(Value value) {
    for (int count = dice_.between(1, 3); count > 0; --count) {
      value = bounded(layer(value));
    }
    return value;
  }

  /// Calls `body` with 0, 1 and so on. Each call makes the same choices, and so the same weights.
  template <typename Body>
  void repeat(int count, const Body& body) {
    const Dice start = dice_;
    for (int index = 0; index < count; ++index) {
      dice_ = start;
      body(index);
    }
  }

  Value loop(Value value) {
    const Value table = parameter({3, 1});
    repeat(dice_.between(2, 3), [&](int iteration) {
      const Value time = reshape(slice(table, 0, iteration, iteration + 1), {1});
      const Value velocity = layers(dice_.one_in(2) ? add(value, time) : value);
      value = fit(dice_.one_in(2) ? multiply(velocity, time) : velocity, value.shape);
    });
    return value;
  }

  Value cameras(const Value& value) {
    const std::vector<Value> frames{value, activation(value), earlier(value.shape)};
    std::vector<Value> features;
    repeat(dice_.between(2, 3), [&](int camera) {
      features.push_back(
          layers(dice_.one_in(2) ? bounded(convolution(frames[camera])) : frames[camera]));
    });
    return concatenate(features, axis_of(features.front()));
  }

  Value ensemble(const Value& value) {
    std::vector<Value> members;
    repeat(dice_.between(2, 3), [&](int member) {
      member_ = member;
      Value hidden = value;
      for (int count = dice_.between(2, 3); count > 0; --count) {
        const std::int64_t columns = dice_.pick({2, 3, 4, 8});
        hidden = unary(Opcode::Mish, dense(hidden, columns));
        if (dice_.one_in(3)) {
          const Value scale = parameter({columns});
          hidden = must(next("norm").norm(NormKind::Layer, hidden, 1, scale, {}, 0.25F));
        }
      }
      members.push_back(hidden);
    });
    member_ = 0;
    return concatenate(members, axis_of(members.front()));
  }

  /// Each iteration attends to the same keys and values, followed by its own.
  Value loop_over_prefix(const Value& value) {
    const std::int64_t depth = dice_.pick({2, 4, 8});
    const std::int64_t width = depth * dice_.between(1, 2);
    const auto heads_of = [&](const Value& rows) {
      return disturbed(split_heads(linear(rows, matrix(width, rows.shape[1])), depth));
    };
    const Value prefix = earlier({dice_.between(1, 4), size()});
    const Value cache[] = {heads_of(prefix), heads_of(prefix)};
    Value sample = fit(value, {dice_.between(1, 3), width});
    repeat(dice_.between(2, 3), [&](int /*iteration*/) {
      const Value query = heads_of(sample);
      const Value keys = disturbed(concatenate({cache[0], heads_of(sample)}, 2));
      const Value values = disturbed(concatenate({cache[1], heads_of(sample)}, 2));
      const Value mixed = permute(attention(query, keys, values), {0, 2, 1, 3});
      sample = add(sample, reshape(mixed, sample.shape));
    });
    return sample;
  }

  /// The chunk. Each value that is kept is a part of it, or a carried tensor.
  Value with_outputs(const Value& last) {
    const std::int64_t rows = last.shape[0];
    std::vector<Value> parts{reshape(last, {rows, element_count(last.shape) / rows})};
    for (std::size_t index = 0; index < kept_.size(); ++index) {
      const Value& value = kept_[index];
      const std::int64_t count = element_count(value.shape);
      if (count % rows == 0 && dice_.one_in(2)) {
        parts.push_back(reshape(value, {rows, count / rows}));
        continue;
      }
      const std::string name = "carried " + std::to_string(index);
      const Value before = must(next("carried").carried(name, value.shape));
      const Value after = dice_.one_in(4) ? add(before, value) : value;
      REQUIRE(next("carry").carry(name, after).ok());
    }
    return concatenate(parts, 1);
  }
};

}  // namespace

Traced random_graph(unsigned seed) {
  constexpr DType kTypes[] = {DType::F32, DType::F16, DType::F32, DType::BF16};
  const WeightFormat format = seed % 5 == 0 ? WeightFormat::Int8 : WeightFormat::Float;
  Traced traced = RandomGraph(seed, format).build(kTypes[seed % 4]);
  traced.graph.set_weight_format(format);
  return traced;
}

}  // namespace actuon::compiler
