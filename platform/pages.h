#pragma once

#include <cstddef>
#include <span>

#include "platform/status.h"

namespace actuon {

/// Zeroed pages straight from the kernel, returned to it on destruction.
class Pages {
 public:
  Pages() = default;
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() { unmap(); }

  /// Replaces whatever was mapped before.
  Status map(std::size_t bytes);
  std::span<std::byte> bytes() const { return bytes_; }

 private:
  void unmap();

  std::span<std::byte> bytes_;
};

}  // namespace actuon
