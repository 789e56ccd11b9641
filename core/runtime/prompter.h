#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/bundle/bundle.h"
#include "core/memory/arena.h"
#include "core/runtime/backend.h"

namespace actuon {

/// A chunk's host steps: makes tokens of the task and the raw state, and fills the program's prompt
/// inputs, if it has any. It belongs to whichever thread calls the backend.
class Prompter {
 public:
  /// `bundle` outlives the result.
  static Result<Prompter> create(const Bundle& bundle, Arena& arena);
  static std::size_t bytes_for(const Bundle& bundle);

  /// The next prompt is new, whatever it is.
  void forget() { has_last_ = false; }

  /// Keeps the last tick of the window, if input `index` is the state that the prompt holds. That
  /// is a vector, and so in host memory.
  void observe(std::size_t index, const InputRows& window);

  /// Before a chunk's run. Says whether the prompt is not the last one. A refusal changes nothing.
  Result<bool> write(Executor& executor, std::string_view task);

 private:
  struct Tokens {
    std::span<std::int32_t> ids;
    std::span<float> mask;
  };

  const Bundle* bundle_ = nullptr;
  std::span<float> state_;
  std::span<std::byte> scratch_;
  Tokens next_;
  Tokens last_;
  bool has_last_ = false;
};

}  // namespace actuon
