#include "core/text/splitter.h"

#include <algorithm>
#include <string_view>

namespace actuon::text {
namespace {

/// The patterns tell apart letters, numbers, spaces, and all else, which has none of these bits.
constexpr std::uint32_t kKinds = kLetter | kNumber | kSpace;

constexpr std::string_view kContractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
constexpr std::string_view kClipMarkers[] = {"<|startoftext|>", "<|endoftext|>"};

/// The size of the one that `text` starts with, or 0.
std::size_t match_literal(std::span<const std::string_view> literals, Text text) {
  const auto same = [](char left, char32_t right) { return static_cast<char32_t>(left) == right; };
  for (const std::string_view literal : literals) {
    if (literal.size() <= text.size() &&
        std::equal(literal.begin(), literal.end(), text.begin(), same)) {
      return literal.size();
    }
  }
  return 0;
}

std::uint32_t classes_of(const Tables& tables, char32_t character, std::uint32_t among) {
  return tables.properties_of(character).classes & among;
}

/// How many characters in a row agree with the first in the classes `among`.
std::size_t run_size(const Tables& tables, Text text, std::uint32_t among) {
  const std::uint32_t first = classes_of(tables, text[0], among);
  std::size_t size = 1;
  while (size < text.size() && classes_of(tables, text[size], among) == first) {
    ++size;
  }
  return size;
}

Word first_of_digits(const Tables& tables, Text text) {
  return {classes_of(tables, text[0], kDigit) != 0 ? 1 : run_size(tables, text, kDigit)};
}

// 's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
Word first_of_gpt2(const Tables& tables, Text text) {
  if (const std::size_t size = match_literal(kContractions, text)) {
    return {size};
  }
  if (text[0] == U' ' && text.size() > 1 && classes_of(tables, text[1], kSpace) == 0) {
    return {1 + run_size(tables, text.subspan(1), kKinds)};
  }
  const std::size_t size = run_size(tables, text, kKinds);
  const bool leaves_a_space =
      classes_of(tables, text[0], kSpace) != 0 && size > 1 && size < text.size();
  return {leaves_a_space ? size - 1 : size};
}

// <\|startoftext\|>|<\|endoftext\|>|'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+
Word first_of_clip(const Tables& tables, Text text) {
  if (const std::size_t size = match_literal(kClipMarkers, text)) {
    return {size};
  }
  if (const std::size_t size = match_literal(kContractions, text)) {
    return {size};
  }
  const std::uint32_t kind = classes_of(tables, text[0], kKinds);
  return {kind == kNumber ? 1 : run_size(tables, text, kKinds), kind != kSpace};
}

}  // namespace

Word first_word(const Tables& tables, Splitter splitter, Text text) {
  switch (splitter) {
    case Splitter::Digits:
      return first_of_digits(tables, text);
    case Splitter::Gpt2:
      return first_of_gpt2(tables, text);
    case Splitter::Clip:
      return first_of_clip(tables, text);
  }
  return {text.size()};
}

}  // namespace actuon::text
