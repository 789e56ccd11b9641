// The bundle fuzzer's input: a bundle's sections with no header, padding or checksums, so that no
// mutation is spent on being caught by those.
#pragma once

#include "core/bundle/format.h"
#include "tests/fuzz/target.h"

namespace actuon::fuzz {

/// It makes no section: its bytes are XORed into the header, before that is summed.
constexpr SectionKind kHeaderDamage{0};

struct Section {
  SectionKind kind{};
  Bytes bytes;
  std::uint32_t repeated_to = 0;  ///< If it is more, the bytes repeat up to this size.
};
using Sections = std::vector<Section>;

/// Any bytes are some sections.
Sections unpack(std::span<const std::byte> input);
Bytes pack(const Sections& sections);

/// The first of its kind, which is added if there is none.
Section& section_of(Sections& sections, SectionKind kind);

/// A bundle's file, whose checksums all match.
Bytes seal(const Sections& sections);

}  // namespace actuon::fuzz
