#pragma once

#include <cstddef>
#include <span>

namespace actuon::text {

/// Unicode code points.
using Text = std::span<const char32_t>;

/// A list in fixed storage. It counts what does not fit, and keeps only what does.
template <typename T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::span<T> storage) : storage_(storage) {}

  void push(T value) {
    if (count_ < storage_.size()) {
      storage_[count_] = value;
    }
    ++count_;
  }

  void append(std::span<const T> values) {
    for (const T& value : values) {
      push(value);
    }
  }

  /// Keeps the first `count`, which is at most `count()`.
  void truncate(std::size_t count) { count_ = count; }

  std::size_t count() const { return count_; }
  bool overflowed() const { return count_ > storage_.size(); }
  std::span<T> kept() const { return overflowed() ? storage_ : storage_.first(count_); }

 private:
  std::span<T> storage_;
  std::size_t count_ = 0;
};

}  // namespace actuon::text
