#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/bundle/checksum.h"
#include "core/bundle/format.h"
#include "core/memory/arena.h"
#include "platform/file.h"

namespace actuon {

/// A bundle's bytes, in a file or in memory, with a header that has been checked.
class Container {
 public:
  Status open(const char* path);
  /// `bytes` must outlive the container.
  Status open(std::span<const std::byte> bytes);

  /// As those of `InputFile`. Bytes in memory count as cached.
  bool is_cached() const { return !file_.is_open() || file_.is_cached(); }
  void spare_page_cache() { file_.spare_page_cache(); }

  std::uint64_t required_features() const { return header_.required_features; }

  std::span<const SectionEntry> sections() const {
    return std::span(header_.sections).first(header_.section_count);
  }
  /// Null if there is none. The program and weights sections are always there.
  const SectionEntry* find(SectionKind kind) const;

  /// Copies a section into `arena` and checks the copy.
  Result<std::span<const std::byte>> load(const SectionEntry& section, Arena& arena) const;

  /// Checks a section without keeping it.
  Status check(const SectionEntry& section) const;

 private:
  friend class SectionStream;

  Status read_header(std::uint64_t size);
  Status check_sections() const;
  Status read(std::uint64_t offset, std::span<std::byte> destination) const;

  InputFile file_;
  std::span<const std::byte> memory_;
  Header header_{};
};

/// Reads one section front to back, and sums every byte as it passes. What has been read may be
/// trusted only once `finish` succeeds.
class SectionStream {
 public:
  SectionStream(const Container& container, const SectionEntry& section)
      : container_(container), section_(section) {}

  /// `offset` counts from the section's start, and is not before the end of the last read.
  Status read(std::uint64_t offset, std::span<std::byte> destination);
  Status finish();

 private:
  Status take(std::span<std::byte> destination);
  Status skip_to(std::uint64_t offset);

  const Container& container_;
  const SectionEntry& section_;
  std::uint64_t position_ = 0;
  Checksum checksum_;
};

}  // namespace actuon
