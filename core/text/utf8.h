#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/text/buffer.h"
#include "platform/status.h"

namespace actuon::text {

/// Whether UTF-8 can hold it: not a surrogate, and not past the last plane.
constexpr bool is_character(char32_t value) {
  return value < 0xd800 || (value >= 0xe000 && value < 0x110000);
}

constexpr int utf8_size(char32_t character) {
  return 1 + (character >= 0x80 ? 1 : 0) + (character >= 0x800 ? 1 : 0) +
         (character >= 0x10000 ? 1 : 0);
}

/// `index` is below `utf8_size(character)`.
std::uint8_t utf8_byte(char32_t character, int index);

/// Appends the characters of `bytes`, or gives the offset of the first that is malformed.
Status decode_utf8(std::string_view bytes, Buffer<char32_t>& characters);

}  // namespace actuon::text
