// From a section's FlatBuffer to plain structs. Decoding proves only that the bytes are a
// well-formed FlatBuffer; what they say is checked afterwards.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/bundle/contents.h"
#include "core/memory/arena.h"

namespace actuon {

struct DecodedProgram {
  std::span<const Buffer> buffers;
  std::span<const std::uint64_t> weight_offsets;  ///< By buffer.
  std::span<const Method> methods;
  Signature signature;
  Schedule schedule;
};

/// The results refer to `section`, which starts on a cache line, and to `arena`.
Result<DecodedProgram> decode_program(std::span<const std::byte> section, Arena& arena);
Result<TestCases> decode_tests(std::span<const std::byte> section, Arena& arena);

}  // namespace actuon
