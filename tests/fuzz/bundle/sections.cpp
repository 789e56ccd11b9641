#include "tests/fuzz/bundle/sections.h"

#include "core/bundle/checksum.h"
#include "core/memory/arena.h"
#include "tests/fuzz/support.h"

namespace actuon::fuzz {
namespace {

constexpr std::size_t kMostSections = 8;
constexpr std::uint32_t kMostRepeatedBytes = 1 << 20;

struct Preamble {
  SectionKind kind;
  std::uint32_t bytes;
  std::uint32_t repeated_to;
};

SectionEntry append_section(const Section& section, Bytes& file) {
  const std::size_t offset = file.size();
  const std::size_t size = std::max<std::size_t>(section.bytes.size(), section.repeated_to);
  file.resize(offset + align_up(size, kPageBytes));
  for (std::size_t done = 0; done < size && !section.bytes.empty();) {
    // Each round doubles what is there.
    const std::byte* source = done == 0 ? section.bytes.data() : &file[offset];
    const std::size_t count = done == 0 ? section.bytes.size() : std::min(done, size - done);
    std::memcpy(&file[offset + done], source, count);
    done += count;
  }
  Checksum checksum;
  checksum.add(std::span(file).subspan(offset));
  return {.kind = section.kind, .offset = offset, .bytes = size, .checksum = checksum.value()};
}

}  // namespace

Sections unpack(std::span<const std::byte> input) {
  Sections sections;
  while (!input.empty() && sections.size() < kMostSections) {
    const auto preamble = take_value<Preamble>(input);
    sections.push_back({preamble.kind, {}, std::min(preamble.repeated_to, kMostRepeatedBytes)});
    append(sections.back().bytes, take(input, preamble.bytes));
  }
  return sections;
}

Bytes pack(const Sections& sections) {
  Bytes input;
  for (const Section& section : sections) {
    append_value(input, Preamble{section.kind, static_cast<std::uint32_t>(section.bytes.size()),
                                 section.repeated_to});
    append(input, section.bytes);
  }
  return input;
}

Section& section_of(Sections& sections, SectionKind kind) {
  const auto found = std::ranges::find(sections, kind, &Section::kind);
  return found != sections.end() ? *found : sections.emplace_back(Section{kind});
}

Bytes seal(const Sections& sections) {
  Header header{
      .magic = kMagic, .format_version = kFormatVersion, .required_features = kKnownFeatures};
  Bytes file(sizeof(header));
  std::span<const std::byte> damage;
  for (const Section& section : sections) {
    if (section.kind == kHeaderDamage) {
      damage = std::span(section.bytes).first(std::min(section.bytes.size(), sizeof(header)));
    } else {
      header.sections[header.section_count++] = append_section(section, file);
    }
  }
  header.file_bytes = file.size();
  for (std::size_t index = 0; index < damage.size(); ++index) {
    reinterpret_cast<std::byte*>(&header)[index] ^= damage[index];
  }
  header.checksum = checksum_of(header);
  std::memcpy(file.data(), &header, sizeof(header));
  return file;
}

}  // namespace actuon::fuzz
