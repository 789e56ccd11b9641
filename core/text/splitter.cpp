#include "core/text/splitter.h"

#include <algorithm>
#include <string_view>

namespace actuon::text {
namespace {

/// The patterns tell apart letters, numbers, spaces, and all else, which has none of these bits.
constexpr std::uint32_t kKinds = kLetter | kNumber | kSpace;

constexpr std::string_view kContractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
constexpr std::string_view kClipMarkers[] = {"<|startoftext|>", "<|endoftext|>"};

enum class LetterCase : bool { Exact, Any };

/// Right for the letters of the contractions. Unicode folds the long s to one of them.
char32_t folded(char32_t character) {
  if (character == U'\u017f') {
    return U's';
  }
  return character >= U'A' && character <= U'Z' ? character + (U'a' - U'A') : character;
}

/// The size of the one that `text` starts with, or 0.
std::size_t match_literal(std::span<const std::string_view> literals, Text text,
                          LetterCase letter_case = LetterCase::Exact) {
  const auto same = [&](char left, char32_t right) {
    return static_cast<char32_t>(left) == (letter_case == LetterCase::Any ? folded(right) : right);
  };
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

bool is_line_end(char32_t character) {
  return character == U'\r' || character == U'\n';
}

// (?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|
// \s*[\r\n]+|\s+(?!\S)|\s+
Word first_of_qwen2(const Tables& tables, Text text) {
  if (const std::size_t size = match_literal(kContractions, text, LetterCase::Any)) {
    return {size};
  }
  const std::uint32_t first = classes_of(tables, text[0], kKinds);
  const std::uint32_t second = text.size() > 1 ? classes_of(tables, text[1], kKinds) : kSpace;
  if (first == kNumber) {
    return {1};
  }
  if (second == kLetter && !is_line_end(text[0])) {
    return {1 + run_size(tables, text.subspan(1), kKinds)};
  }
  if (first == kLetter) {
    return {1};
  }
  if (first != kSpace || (text[0] == U' ' && second == 0)) {
    const std::size_t start = first == kSpace ? 1 : 0;
    std::size_t size = start + run_size(tables, text.subspan(start), kKinds);
    while (size < text.size() && is_line_end(text[size])) {
      ++size;
    }
    return {size};
  }
  const std::size_t spaces = run_size(tables, text, kKinds);
  for (std::size_t size = spaces; size > 0; --size) {
    if (is_line_end(text[size - 1])) {
      return {size};
    }
  }
  return {spaces > 1 && spaces < text.size() ? spaces - 1 : spaces};
}

Word first_of_metaspace(Text text) {
  std::size_t size = 1;
  while (size < text.size() && !marks_word(text[size])) {
    ++size;
  }
  return {size};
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
    case Splitter::Qwen2:
      return first_of_qwen2(tables, text);
    case Splitter::Whitespace:
      return {run_size(tables, text, kSpace), classes_of(tables, text[0], kSpace) == 0};
    case Splitter::Metaspace:
      return first_of_metaspace(text);
  }
  return {text.size()};
}

}  // namespace actuon::text
