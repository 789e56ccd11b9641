#include "core/text/normaliser.h"

#include <utility>

namespace actuon::text {
namespace {

void append_mapped(const Tables& tables, std::span<const Mapping> mappings, char32_t character,
                   Buffer<char32_t>& output) {
  if (const Mapping* mapping = find_row(mappings, character, &Mapping::character)) {
    output.append(tables.text(mapping->replacement));
  } else {
    output.push(character);
  }
}

// While it is being composed, a character carries its combining class above its 21 bits.
constexpr int kClassShift = 24;
constexpr char32_t kCharacterBits = (1U << kClassShift) - 1;

std::uint32_t class_of(char32_t tagged) {
  return tagged >> kClassShift;
}

/// Tags each character, and sorts each run of marks by class. Real runs have two or three.
void order_marks(const Tables& tables, std::span<char32_t> text) {
  for (std::size_t index = 0; index < text.size(); ++index) {
    const std::uint32_t combining_class = tables.properties_of(text[index]).combining_class;
    text[index] |= combining_class << kClassShift;
    for (std::size_t place = index;
         combining_class != 0 && place > 0 && class_of(text[place - 1]) > combining_class;
         --place) {
      std::swap(text[place - 1], text[place]);
    }
  }
}

/// Joins each tagged character to the starter before it, where it can, and takes the tags off.
Text join_marks(const Tables& tables, std::span<char32_t> text) {
  const auto key_of = [](const Composition& row) { return pair_key(row.first, row.second); };
  std::size_t count = 0;
  char32_t* starter = nullptr;
  std::uint32_t last_class = 0;
  for (const char32_t tagged : text) {
    const char32_t character = tagged & kCharacterBits;
    // A mark of the same class or a higher one, in between, blocks it.
    if (starter != nullptr && (last_class == 0 || last_class < class_of(tagged))) {
      const Composition* row =
          find_row(tables.compositions(), pair_key(*starter, character), key_of);
      if (row != nullptr) {
        *starter = row->composite;
        continue;
      }
    }
    last_class = class_of(tagged);
    if (last_class == 0) {
      starter = &text[count];
    }
    text[count++] = character;
  }
  return text.first(count);
}

}  // namespace

std::optional<Text> normalise(const Tables& tables, Text text, std::span<char32_t> scratch,
                              std::span<char32_t> output) {
  if (!tables.decompositions().empty()) {
    Buffer<char32_t> decomposed(scratch);
    for (const char32_t character : text) {
      append_mapped(tables, tables.decompositions(), character, decomposed);
      if (decomposed.overflowed()) {
        return std::nullopt;
      }
    }
    order_marks(tables, decomposed.kept());
    text = join_marks(tables, decomposed.kept());
  }

  Buffer<char32_t> replaced(output);
  bool after_space = false;
  for (const char32_t character : text) {
    const bool collapses =
        tables.has_flag(kCollapseSpaces) && (tables.properties_of(character).classes & kSpace) != 0;
    if (!collapses || !after_space) {
      append_mapped(tables, tables.replacements(), collapses ? U' ' : character, replaced);
    }
    if (replaced.overflowed()) {
      return std::nullopt;
    }
    after_space = collapses;
  }
  return replaced.kept();
}

}  // namespace actuon::text
