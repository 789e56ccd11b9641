#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/text/tables.h"
#include "platform/status.h"

namespace actuon {

/// Makes a policy's tokens from a task, and from the robot's state if the prompt holds that.
///
/// It refers to a bundle's text section, and never changes: threads may share one, each with its
/// own scratch. Nothing here allocates.
class Prompt {
 public:
  /// `section` must start on a multiple of 4 bytes, and outlive the prompt and its copies.
  static Result<Prompt> verify(std::span<const std::byte> section);

  /// The number of tokens, with padding.
  std::size_t length() const { return tables_.settings().length; }
  /// Every token is below this.
  std::size_t vocabulary_size() const { return tables_.settings().vocabulary_size; }
  /// A longer task is refused, however few tokens it has.
  std::size_t max_task_bytes() const { return tables_.settings().max_task_bytes; }
  /// A scratch may start at any address, and holds nothing between calls.
  std::size_t scratch_bytes() const;

  /// The index of the signature's input whose latest tick the prompt holds, if it holds one. The
  /// caller checks that there is such an input, and that it is a vector of `state_size` values.
  std::optional<std::size_t> state_input() const;
  /// 0 if the prompt holds no state.
  std::size_t state_size() const { return tables_.directions().size(); }

  /// Refuses, as an invalid argument, a task that is not UTF-8 or is too long for any one state.
  Status check_task(std::string_view task, std::span<std::byte> scratch) const;

  /// Fills `tokens` and `mask`, which have `length` elements: the mask has 1 for a token and 0 for
  /// padding. `state` has `state_size` values in robot units. For a task that passed `check_task`
  /// and a finite state this cannot fail. A failure leaves `tokens` and `mask` as they were.
  Status build(std::string_view task, std::span<const float> state, std::span<std::int32_t> tokens,
               std::span<float> mask, std::span<std::byte> scratch) const;

 private:
  explicit Prompt(const text::Tables& tables) : tables_(tables) {}

  text::Tables tables_;
};

}  // namespace actuon
