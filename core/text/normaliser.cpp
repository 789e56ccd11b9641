#include "core/text/normaliser.h"

#include <algorithm>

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

/// Keeps the order within a class. It makes a pass for each class that is there, so a run of any
/// length takes linear time. `spare` is at least as long.
void sort_by_class(std::span<char32_t> marks, std::span<char32_t> spare) {
  std::size_t sorted = 0;
  for (std::uint32_t current = 0; sorted < marks.size();) {
    std::uint32_t next = kMaxCombiningClass;
    for (const char32_t mark : marks) {
      if (class_of(mark) == current) {
        spare[sorted++] = mark;
      } else if (class_of(mark) > current) {
        next = std::min(next, class_of(mark));
      }
    }
    current = next;
  }
  std::copy_n(spare.begin(), sorted, marks.begin());
}

/// Tags each character, and sorts each run of marks by class.
void order_marks(const Tables& tables, std::span<char32_t> text, std::span<char32_t> spare) {
  for (char32_t& character : text) {
    character |= tables.properties_of(character).combining_class << kClassShift;
  }
  for (std::size_t first = 0, end = 0; first < text.size(); first = ++end) {
    while (end < text.size() && class_of(text[end]) != 0) {
      ++end;
    }
    sort_by_class(text.subspan(first, end - first), spare);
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
    order_marks(tables, decomposed.kept(), output);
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
