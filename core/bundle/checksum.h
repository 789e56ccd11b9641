#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/bundle/format.h"

namespace actuon {

/// XXH3-64 of bytes that arrive in pieces.
class Checksum {
 public:
  Checksum();
  void add(std::span<const std::byte> bytes);
  std::uint64_t value() const;

 private:
  /// xxHash's state, kept opaque so that one file alone compiles its header.
  alignas(64) std::byte state_[640];
};

/// What `header.checksum` should be.
std::uint64_t checksum_of(Header header);

}  // namespace actuon
