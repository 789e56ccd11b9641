#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <type_traits>

#include "platform/status.h"

namespace actuon {

/// `value` rounded up to a multiple of `alignment`.
constexpr std::size_t align_up(std::size_t value, std::size_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Hands out pieces of one block, front to back, and never runs a destructor.
///
/// Every piece starts on a cache line and takes whole lines, so that the room for a list of pieces
/// is the sum of `bytes_for` over them, in any order. Copying an arena gives a temporary one: what
/// the copy hands out is free again, in the original, once the copy is dropped.
class Arena {
 public:
  static constexpr std::size_t kAlignment = 64;

  /// The room that `allocate<T>(count)` takes.
  template <typename T = std::byte>
  static constexpr std::size_t bytes_for(std::size_t count = 1) {
    return align_up(count * sizeof(T), kAlignment);  // NOLINT(bugprone-sizeof-expression)
  }

  Arena() = default;
  /// Skips the bytes of `block` that come before its first cache line.
  explicit Arena(std::span<std::byte> block);

  /// Carves `size` bytes and leaves them untouched.
  Result<std::span<std::byte>> allocate_bytes(std::size_t size) { return carve(size, 1); }

  /// Carves `count` value-initialised elements. They live until the block does.
  template <typename T>
  Result<std::span<T>> allocate(std::size_t count) {
    static_assert(alignof(T) <= kAlignment);
    // NOLINTNEXTLINE(bugprone-sizeof-expression): T may well be a pointer.
    ACTUON_ASSIGN(const std::span<std::byte> bytes, carve(count, sizeof(T)));
    T* first = reinterpret_cast<T*>(bytes.data());
    for (std::size_t index = 0; index < count; ++index) {
      new (first + index) T();
    }
    return std::span<T>(first, count);
  }

  /// Constructs one object.
  template <typename T, typename... Arguments>
  Result<T*> create(Arguments&&... arguments) {
    static_assert(alignof(T) <= kAlignment);
    ACTUON_ASSIGN(const std::span<std::byte> bytes, carve(1, sizeof(T)));
    return new (bytes.data()) T(std::forward<Arguments>(arguments)...);
  }

  /// Carves `size` bytes as an arena of their own.
  Result<Arena> split(std::size_t size);

  std::size_t used() const { return used_; }
  std::size_t remaining() const { return block_.size() - used_; }

 private:
  Result<std::span<std::byte>> carve(std::size_t count, std::size_t element_size);

  std::span<std::byte> block_;
  std::size_t used_ = 0;
};

}  // namespace actuon
