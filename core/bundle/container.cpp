#include "core/bundle/container.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "core/bundle/limits.h"

namespace actuon {
namespace {

/// Small enough that a piece is still in the cache when it is summed.
constexpr std::size_t kPieceBytes = std::size_t{256} << 10;

const char* name_of(SectionKind kind) {
  switch (kind) {
    case SectionKind::Program:
      return "program";
    case SectionKind::Weights:
      return "weights";
    case SectionKind::TestCases:
      return "test-case";
    case SectionKind::Provenance:
      return "provenance";
    case SectionKind::Text:
      return "text";
  }
  return "optional";
}

Status truncated(std::uint64_t expected, std::uint64_t size) {
  return invalid_bundle("truncated: expected %" PRIu64 " bytes, got %" PRIu64, expected, size);
}

bool is_held_whole(SectionKind kind) {
  return kind == SectionKind::Program || kind == SectionKind::TestCases ||
         kind == SectionKind::Text;
}

/// Lists each of `lacking` by its number, and by the name that its writer gave.
Status lacks_features(const Header& header, std::uint64_t lacking) {
  Status list = unsupported("needs");
  for (std::uint64_t rest = lacking; rest != 0; rest &= rest - 1) {
    const int bit = std::countr_zero(rest);
    const FeatureName& name = header.feature_names[bit - kFirstNamedFeature];
    const auto is_printable = [](char character) { return character >= ' ' && character <= '~'; };
    const auto size = static_cast<int>(std::ranges::find_if_not(name, is_printable) - name.begin());
    list = unsupported("%s%s feature %d%s%.*s%s", list.message(), rest == lacking ? "" : " and",
                       bit, size == 0 ? "" : " (", size, name.data(), size == 0 ? "" : ")");
  }
  return unsupported("%.300s, which came after this runtime; update the runtime", list.message());
}

}  // namespace

Status Container::open(const char* path) {
  ACTUON_TRY(file_.open(path));
  return read_header(file_.size());
}

Status Container::open(std::span<const std::byte> bytes) {
  memory_ = bytes;
  return read_header(bytes.size());
}

Status Container::read_header(std::uint64_t size) {
  const std::size_t present = std::min<std::uint64_t>(size, sizeof(Header));
  ACTUON_TRY(read(0, std::as_writable_bytes(std::span(&header_, 1)).first(present)));
  if (std::memcmp(header_.magic.data(), kMagic.data(), std::min(present, kMagic.size())) != 0) {
    return invalid_bundle("not an Actuon bundle: it does not start with the magic bytes");
  }
  if (present < sizeof(Header)) {
    return invalid_bundle("truncated: the header alone is %zu bytes, got %zu", sizeof(Header),
                          present);
  }
  // Every version keeps the magic, version and checksum where they are.
  if (header_.checksum != checksum_of(header_)) {
    return invalid_bundle("the header's checksum does not match: the file is damaged or altered");
  }
  if (header_.format_version != kFormatVersion) {
    return unsupported("format version %u: this runtime reads version %u", header_.format_version,
                       kFormatVersion);
  }
  if (const std::uint64_t lacking = header_.required_features & ~kKnownFeatures; lacking != 0) {
    return lacks_features(header_, lacking);
  }
  if (size < header_.file_bytes) {
    return truncated(header_.file_bytes, size);
  }
  if (size > header_.file_bytes) {
    return invalid_bundle("trailing bytes: expected %" PRIu64 " in all, got %" PRIu64,
                          header_.file_bytes, size);
  }
  return check_sections();
}

Status Container::check_sections() const {
  if (header_.section_count > kMaxSections) {
    return invalid_bundle("expected at most %zu sections, got %u", kMaxSections,
                          header_.section_count);
  }
  std::uint64_t end = sizeof(Header);
  for (const SectionEntry& section : sections()) {
    if (section.offset != end || end > header_.file_bytes ||
        section.bytes > header_.file_bytes - end) {
      return invalid_bundle("the %s section: %" PRIu64 " bytes at %" PRIu64
                            " do not follow the previous section within the file",
                            name_of(section.kind), section.bytes, section.offset);
    }
    if (is_held_whole(section.kind) && section.bytes > kMaxHeldSectionBytes) {
      return invalid_bundle("the %s section: expected at most %" PRIu64 " bytes, got %" PRIu64,
                            name_of(section.kind), kMaxHeldSectionBytes, section.bytes);
    }
    if (find(section.kind) != &section) {
      return invalid_bundle("there is more than one %s section", name_of(section.kind));
    }
    end += align_up(section.bytes, kPageBytes);
  }
  if (end != header_.file_bytes) {
    return invalid_bundle("the sections end at %" PRIu64 ", but the file at %" PRIu64, end,
                          header_.file_bytes);
  }
  for (const SectionKind kind : {SectionKind::Program, SectionKind::Weights}) {
    if (find(kind) == nullptr) {
      return invalid_bundle("the %s section is missing", name_of(kind));
    }
  }
  return ok();
}

const SectionEntry* Container::find(SectionKind kind) const {
  for (const SectionEntry& section : sections()) {
    if (section.kind == kind) {
      return &section;
    }
  }
  return nullptr;
}

Status Container::read(std::uint64_t offset, std::span<std::byte> destination) const {
  if (file_.is_open()) {
    return file_.read(offset, destination);
  }
  std::copy_n(memory_.begin() + offset, destination.size(), destination.begin());
  return ok();
}

Result<std::span<const std::byte>> Container::load(const SectionEntry& section,
                                                   Arena& arena) const {
  ACTUON_ASSIGN(const std::span<std::byte> bytes, arena.allocate_bytes(section.bytes));
  SectionStream stream(*this, section);
  ACTUON_TRY(stream.read(0, bytes));
  ACTUON_TRY(stream.finish());
  return std::span<const std::byte>(bytes);
}

Status Container::check(const SectionEntry& section) const {
  return SectionStream(*this, section).finish();
}

Status SectionStream::read(std::uint64_t offset, std::span<std::byte> destination) {
  if (offset < position_ || offset > section_.bytes ||
      destination.size() > section_.bytes - offset) {
    return invalid_argument("the %s section: cannot read %zu bytes at %" PRIu64 " after %" PRIu64,
                            name_of(section_.kind), destination.size(), offset, position_);
  }
  ACTUON_TRY(skip_to(offset));
  return take(destination);
}

Status SectionStream::finish() {
  ACTUON_TRY(skip_to(align_up(section_.bytes, kPageBytes)));
  if (checksum_.value() != section_.checksum) {
    return invalid_bundle(
        "the %s section's checksum does not match: the file is damaged or altered",
        name_of(section_.kind));
  }
  return ok();
}

Status SectionStream::take(std::span<std::byte> destination) {
  while (!destination.empty()) {
    const auto piece = destination.first(std::min(destination.size(), kPieceBytes));
    ACTUON_TRY(container_.read(section_.offset + position_, piece));
    checksum_.add(piece);
    position_ += piece.size();
    destination = destination.subspan(piece.size());
  }
  return ok();
}

Status SectionStream::skip_to(std::uint64_t offset) {
  std::array<std::byte, 4 * kPageBytes> skipped;
  while (position_ < offset) {
    ACTUON_TRY(take(std::span(skipped).first(std::min(skipped.size(), offset - position_))));
  }
  return ok();
}

}  // namespace actuon
