// The parts of a language model, spelled out as they arrive from PyTorch.
#pragma once

#include <limits>

#include "tests/tools/compiler/sketch.h"

namespace actuon::compiler {

constexpr float kLowest = std::numeric_limits<float>::lowest();

class Decoder : public Sketch {
 public:
  /// Over the last axis, with no scale.
  Value rms_norm(const Value& value, float epsilon = 0.25F);
  /// `x * cos + concatenate(-second half, first half) * sin`, with tables of whole heads.
  Value rotate_half(const Value& heads, const Value& cosines, const Value& sines);
  /// Each half of the result assigned to its slice, with tables of half a head.
  Value rotate_by_slices(const Value& heads, const Value& cosines, const Value& sines);
  /// Of [batch, heads, tokens, depth], each head `repeats` times in a row.
  Value repeat_heads(const Value& heads, std::int64_t repeats);
  /// Of [batch, heads, tokens, depth] each, over the keys for which `visible` is not 0.
  Value attend(const Value& query, const Value& key, const Value& value, const Value& visible,
               float fill = kLowest);
  /// `silu(gate(value)) * up(value)`.
  Value gated(const Value& value, const Value& gate, const Value& up);
  /// [tokens, heads * depth] as [1, heads, tokens, depth].
  Value split_heads(const Value& rows, std::int64_t depth);
};

}  // namespace actuon::compiler
