// Files that belong to one bundle and that a robot does not need. docs/bundle-format.md has the
// format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "platform/status.h"

namespace actuon::compiler {

/// Stored in files: append only.
enum class SideKind : std::uint32_t { Provenance = 1, Intermediates = 2 };

/// The bytes of a file that holds `payload` for the bundle at `bundle_path`.
Result<std::vector<std::byte>> encode_side_file(SideKind kind, const std::string& bundle_path,
                                                std::span<const std::byte> payload);

/// The payload, if the file is whole, of that kind, and of the bundle with `content_id`.
Result<std::vector<std::byte>> read_side_file(SideKind kind, const std::string& path,
                                              const std::string& content_id);

}  // namespace actuon::compiler
