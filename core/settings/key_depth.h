#pragma once

#include <cstddef>
#include <string_view>

#include "platform/status.h"

namespace actuon {

/// No setting has more than three.
constexpr std::size_t kMaxKeyParts = 16;

/// Refuses TOML in which a dotted key has more parts. toml++ limits how deep values nest but not
/// keys, and takes a frame of the stack for each part.
Status check_key_depth(std::string_view toml);

}  // namespace actuon
