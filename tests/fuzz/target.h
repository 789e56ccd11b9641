// What each fuzzer is. docs/fuzzing.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace actuon::fuzz {

using Bytes = std::vector<std::byte>;

/// libFuzzer's own mutation, which leaves at most `most` bytes.
using MutateBytes = std::function<void(Bytes& bytes, std::size_t most)>;

struct Target {
  const char* name;
  /// Gives whether the input was accepted and used. It aborts if a promise is broken.
  bool (*run)(std::span<const std::byte> input);
  /// `run` accepts each of them.
  std::vector<Bytes> (*seeds)();
  /// Null where `MutateBytes` will do.
  void (*mutate)(Bytes& input, std::uint64_t seed, const MutateBytes& mutate_bytes) = nullptr;
};

extern const Target bundle_target;
extern const Target episode_target;
extern const Target recording_target;
extern const Target settings_target;
extern const Target tokenizer_target;

}  // namespace actuon::fuzz
