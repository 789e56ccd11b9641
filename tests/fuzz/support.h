// What the fuzz targets share.
#pragma once

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "actuon.h"
#include "platform/status.h"
#include "tests/fuzz/target.h"

namespace actuon::fuzz {

/// Aborts unless `kept`, which is how a fuzzer is told.
void require(bool kept, const char* promise, const char* detail = "");

/// Whether it is a success. A failure must give its cause.
bool accepted(const Status& status);
bool accepted(actuon_status status, const actuon_error& error);

inline std::span<const std::byte> bytes_of(std::string_view text) {
  return std::as_bytes(std::span(text));
}

inline void append(Bytes& bytes, std::span<const std::byte> more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
}

template <typename T>
void append_value(Bytes& bytes, const T& value) {
  append(bytes, std::as_bytes(std::span(&value, 1)));
}

/// Takes up to `count` bytes off the front.
inline std::span<const std::byte> take(std::span<const std::byte>& bytes, std::size_t count) {
  const std::span<const std::byte> taken = bytes.first(std::min(count, bytes.size()));
  bytes = bytes.subspan(taken.size());
  return taken;
}

/// Zeros stand in for the bytes that are missing.
template <typename T>
T take_value(std::span<const std::byte>& bytes) {
  T value{};
  std::ranges::copy(take(bytes, sizeof(T)), reinterpret_cast<std::byte*>(&value));
  return value;
}

/// An allocation of exactly `size` bytes of garbage, so that a sanitizer sees its ends.
inline Bytes garbage(std::size_t size) {
  return Bytes(size, std::byte{0xff});
}

/// A file that is only in memory, and has a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::span<const std::byte> contents);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  const char* path() const { return path_.c_str(); }

 private:
  int descriptor_;
  std::string path_;
};

/// Choices that follow from a seed alone, whatever the compiler or its library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  std::int64_t below(std::int64_t bound) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<std::int64_t>((state_ >> 33) % bound);
  }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + below(most - least + 1);
  }
  bool one_in(std::int64_t count) { return below(count) == 0; }

  template <typename T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  /// `items` is not empty.
  template <typename T>
  T& element_of(std::vector<T>& items) {
    return items[below(items.size())];
  }
  template <typename Enum>
  Enum enumerator(int count) {
    return static_cast<Enum>(below(count));
  }

 private:
  std::uint64_t state_;
};

}  // namespace actuon::fuzz
