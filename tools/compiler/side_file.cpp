#include "tools/compiler/side_file.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <string_view>

#include "core/bundle/bundle.h"
#include "core/memory/scratch.h"

namespace actuon::compiler {
namespace {

constexpr std::array<char, 8> kMagic{'A', 'C', 'T', 'U', 'S', 'I', 'D', 'E'};
constexpr std::uint32_t kVersion = 1;
/// A FlatBuffer can hold no more.
constexpr std::uint64_t kMaxPayloadBytes = (std::uint64_t{1} << 31) - 2;

struct SideHeader {
  std::array<char, 8> magic = kMagic;
  std::uint32_t version = kVersion;
  SideKind kind = SideKind::Provenance;
  std::array<char, 32> content_id{};
  std::uint64_t payload_bytes = 0;
  std::uint64_t checksum = 0;  ///< Of the payload.
};
static_assert(sizeof(SideHeader) == 64);

const char* name_of(SideKind kind) {
  switch (kind) {
    case SideKind::Provenance:
      return "provenance";
    case SideKind::Intermediates:
      return "intermediates";
  }
  return "an unknown kind";
}

std::uint64_t sum_of(std::span<const std::byte> payload) {
  Checksum checksum;
  checksum.add(payload);
  return checksum.value();
}

Status read_content_id(const std::string& path, std::span<char> content_id) {
  Container container;
  ACTUON_TRY(container.open(path.c_str()));
  Pages pages;
  return with_enough_pages(pages, [&](Arena arena) -> Status {
    ACTUON_ASSIGN(const Bundle bundle, Bundle::load(container, /*keep_tests=*/false, arena));
    std::copy_n(bundle.content_id.begin(), content_id.size(), content_id.begin());
    return ok();
  });
}

Status check_header(const SideHeader& header, SideKind kind, const std::string& content_id) {
  if (header.magic != kMagic) {
    return invalid_argument("expected a file of %s from actuon-export, got another kind of file",
                            name_of(kind));
  }
  if (header.version != kVersion) {
    return unsupported("expected side-file version %u, got %u; update Actuon", kVersion,
                       header.version);
  }
  if (header.kind != kind) {
    return invalid_argument("expected %s, got %s", name_of(kind), name_of(header.kind));
  }
  const std::string_view theirs(header.content_id.data(), header.content_id.size());
  if (theirs != content_id) {
    const bool legible = theirs.find_first_not_of("0123456789abcdef") == std::string_view::npos;
    return invalid_argument("expected the %s of the bundle %s, got another's (%.32s)",
                            name_of(kind), content_id.c_str(),
                            legible ? theirs.data() : "a damaged id");
  }
  return ok();
}

Result<std::vector<std::byte>> read_payload(SideKind kind, const std::string& path,
                                            const std::string& content_id) {
  InputFile file;
  ACTUON_TRY(file.open(path.c_str()));
  SideHeader header{.magic = {}};
  if (file.size() >= sizeof(header)) {
    ACTUON_TRY(file.read(0, std::as_writable_bytes(std::span(&header, 1))));
  }
  ACTUON_TRY(check_header(header, kind, content_id));
  const std::uint64_t bytes = file.size() - sizeof(header);
  if (bytes != header.payload_bytes || bytes > kMaxPayloadBytes) {
    return invalid_bundle("expected %" PRIu64 " bytes after the header, under 2 GiB; got %" PRIu64,
                          header.payload_bytes, bytes);
  }
  std::vector<std::byte> payload(bytes);
  ACTUON_TRY(file.read(sizeof(header), payload));
  if (sum_of(payload) != header.checksum) {
    return invalid_bundle("its checksum is wrong, so the file is damaged");
  }
  return payload;
}

}  // namespace

Result<std::vector<std::byte>> encode_side_file(SideKind kind, const std::string& bundle_path,
                                                std::span<const std::byte> payload) {
  SideHeader header{.kind = kind, .payload_bytes = payload.size(), .checksum = sum_of(payload)};
  ACTUON_TRY(read_content_id(bundle_path, header.content_id).within("%s", bundle_path.c_str()));
  std::vector<std::byte> bytes(sizeof(header) + payload.size());
  const auto rest = std::ranges::copy(std::as_bytes(std::span(&header, 1)), bytes.begin()).out;
  std::ranges::copy(payload, rest);
  return bytes;
}

Result<std::vector<std::byte>> read_side_file(SideKind kind, const std::string& path,
                                              const std::string& content_id) {
  Result<std::vector<std::byte>> payload = read_payload(kind, path, content_id);
  ACTUON_TRY(payload.status().within("%s", path.c_str()));
  return payload;
}

}  // namespace actuon::compiler
