#include "core/text/utf8.h"

#include <bit>

namespace actuon::text {

std::uint8_t utf8_byte(char32_t character, int index) {
  const int size = utf8_size(character);
  const std::uint32_t bits = character >> 6 * (size - 1 - index);
  if (index > 0) {
    return 0x80 | (bits & 0x3f);
  }
  return size == 1 ? bits : (0xff00U >> size) | bits;
}

Status decode_utf8(std::string_view bytes, Buffer<char32_t>& characters) {
  for (std::size_t offset = 0; offset < bytes.size();) {
    const auto lead = static_cast<std::uint8_t>(bytes[offset]);
    const int ones = std::countl_one(lead);
    const int size = ones == 0 ? 1 : ones;
    bool valid = ones != 1 && ones <= 4 && offset + size <= bytes.size();
    char32_t character = lead & (0x7f >> ones);
    for (int index = 1; valid && index < size; ++index) {
      const auto next = static_cast<std::uint8_t>(bytes[offset + index]);
      valid = (next & 0xc0) == 0x80;
      character = character << 6 | (next & 0x3f);
    }
    if (!valid || utf8_size(character) != size || !is_character(character)) {
      return invalid_argument("expected UTF-8, got a malformed character at byte %zu (0x%02x)",
                              offset, lead);
    }
    characters.push(character);
    offset += size;
  }
  return ok();
}

}  // namespace actuon::text
