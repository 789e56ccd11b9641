// A program section in a form that can be edited.
#pragma once

#include "core/bundle/decode.h"
#include "tests/fuzz/bundle/sections.h"

namespace actuon::fuzz {

struct DraftStep {
  Operator op;
  std::vector<View> inputs;
  View output;
};

/// Nothing in it need be valid.
struct Draft {
  Draft() = default;
  /// It refers to the strings and to the signature's lists.
  explicit Draft(const DecodedProgram& program);

  BufferId add_buffer(BufferKind kind, DType type, std::int64_t elements);
  View add_tensor(BufferKind kind, DType type, const Dims& shape);

  /// Gives each output the shape and type that its step calls for, and each buffer room for its
  /// views, so that an edit gets past the verifier.
  void mend();

  /// Replaces the program section, and makes the weights section long enough.
  void store(Sections& sections) const;

  std::vector<Buffer> buffers;
  std::vector<std::vector<DraftStep>> methods;
  Signature signature;
  Schedule schedule;
  std::vector<ScheduleEntry> entries;  ///< In place of the schedule's.
};

}  // namespace actuon::fuzz
