// The layers of a random graph, spelled in the ways that passes look for, and in near misses.
#pragma once

#include "tests/tools/compiler/properties/random_operands.h"

namespace actuon::compiler {

/// Each layer takes a value of any shape, and fits it to its needs.
class RandomLayers : public RandomOperands {
 public:
  using RandomOperands::RandomOperands;

 protected:
  Value layer(const Value& value);

  Value dense(const Value& value, std::int64_t columns);
  Value convolution(const Value& value);
  Value activation(const Value& value);
  /// [1, heads, tokens, depth] each.
  Value attention(const Value& query, Value key, Value value);
  /// The value itself if it has that rank, most of the time.
  Value with_rank(const Value& value, int rank);

 private:
  /// [tokens, half a head] or [tokens, a head], as one of the two spellings wants them.
  struct RotaryTables {
    Value cosines;
    Value sines;
  };

  Value view(const Value& value);
  Value concatenation(const Value& value);
  Value arithmetic(const Value& value);
  Value choice(const Value& value);
  Value epilogue(Value value);
  Value chained_layers(const Value& value);
  Value product(const Value& value);
  Value padded_layer(const Value& value);
  Value gated_layer(const Value& value);
  Value pool(const Value& value);
  Value norm(const Value& value);
  Value spelled_rms_norm(const Value& value);
  Value along_axis(const Value& value);
  Value transformer(const Value& value);
  Value visible_keys(const Dims& scores);
  Value additive_mask(const Dims& scores);
  Value scaled(const Value& value);
  RotaryTables rotary_tables(std::int64_t tokens, std::int64_t depth);
  Value rotated(const Value& heads, const RotaryTables& tables);
};

}  // namespace actuon::compiler
