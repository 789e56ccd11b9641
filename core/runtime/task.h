#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "core/bundle/bundle.h"
#include "core/memory/arena.h"

namespace actuon {

/// The task that a policy was last given. It belongs to the stepping thread.
class Task {
 public:
  /// `bundle` outlives the result, which starts with its fixed task or with none.
  static Result<Task> create(const Bundle& bundle, Arena& arena);
  static std::size_t bytes_for(const Bundle& bundle);

  /// Copies `task`, unless the policy could not follow it in every state.
  Status set(std::string_view task);

  /// What a chunk's prompt is made of, until the next `set`. Refuses if one is needed and not set.
  Result<std::string_view> text() const;

 private:
  Status check(std::string_view task);

  const Bundle* bundle_ = nullptr;
  std::span<char> room_;
  std::span<std::byte> scratch_;
  std::optional<std::string_view> text_;
};

/// The most bytes that `Task::text` can have.
std::size_t max_text_bytes(const Bundle& bundle);

/// `Task::text` before any task is set: empty if there is no prompt, or else the fixed task if any.
std::optional<std::string_view> initial_text(const Bundle& bundle);

}  // namespace actuon
