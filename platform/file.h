#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "platform/status.h"

namespace actuon {

/// A regular file, open for reading. It stays the same file if its path is renamed over.
class InputFile {
 public:
  InputFile() = default;
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;
  ~InputFile();

  Status open(const char* path);
  bool is_open() const { return descriptor_ >= 0; }
  /// As it was at opening.
  std::uint64_t size() const { return size_; }

  /// Fills all of `destination`, or fails.
  Status read(std::uint64_t offset, std::span<std::byte> destination) const;

 private:
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

/// "<action>: <what errno says>".
Status io_error(const char* action);

}  // namespace actuon
