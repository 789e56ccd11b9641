#pragma once

#include <cstddef>

#include "core/text/buffer.h"
#include "core/text/tables.h"

namespace actuon::text {

struct Word {
  std::size_t size = 0;  ///< From 1 to the size of the text.
  bool kept = true;
};

/// Whether `Splitter::Metaspace` starts a word here, with `kWordMark` in place of this character.
constexpr bool marks_word(char32_t character) {
  return character == U' ' || character == kWordMark;
}

/// The word that `text`, which is not empty, starts with. No token spans two words.
Word first_word(const Tables& tables, Splitter splitter, Text text);

}  // namespace actuon::text
