#include "core/settings/spelling.h"

#include <algorithm>
#include <cstdio>
#include <vector>

namespace actuon {
namespace {

constexpr std::size_t kLettersPerSlip = 3;
constexpr std::size_t kShortestAbbreviation = 3;
/// No name is near a longer word, and comparing takes memory for every pair of letters.
constexpr std::size_t kLongestWord = 128;

std::string letters_of(std::string_view word) {
  std::string letters = lower_case(word);
  std::erase_if(letters, [](char each) { return each == '_' || each == '-' || each == ' '; });
  return letters;
}

/// A slip adds, drops or changes a letter, or swaps two neighbours.
std::size_t count_slips(std::string_view from, std::string_view to) {
  std::vector slips(from.size() + 1, std::vector<std::size_t>(to.size() + 1));
  for (std::size_t row = 0; row <= from.size(); ++row) {
    for (std::size_t column = 0; column <= to.size(); ++column) {
      std::size_t& least = slips[row][column];
      if (row == 0 || column == 0) {
        least = row + column;
        continue;
      }
      least = std::min({slips[row - 1][column] + 1, slips[row][column - 1] + 1,
                        slips[row - 1][column - 1] + (from[row - 1] == to[column - 1] ? 0 : 1)});
      if (row > 1 && column > 1 && from[row - 1] == to[column - 2] &&
          from[row - 2] == to[column - 1]) {
        least = std::min(least, slips[row - 2][column - 2] + 1);
      }
    }
  }
  return slips.back().back();
}

bool abbreviates(std::string_view part, std::string_view whole) {
  return part.size() >= kShortestAbbreviation && whole.find(part) != std::string_view::npos;
}

}  // namespace

std::optional<std::string_view> nearest(std::string_view typed, Words candidates) {
  const std::string given = letters_of(typed);
  std::optional<std::string_view> best;
  std::size_t fewest = 0;
  for (const std::string_view candidate : candidates) {
    const std::string right = letters_of(candidate);
    const std::size_t length = std::max(given.size(), right.size());
    if (length > kLongestWord) {
      continue;
    }
    const std::size_t slips = count_slips(given, right);
    const bool is_near =
        slips <= length / kLettersPerSlip || abbreviates(given, right) || abbreviates(right, given);
    if (is_near && (!best || slips < fewest)) {
      best = candidate;
      fewest = slips;
    }
  }
  return best;
}

std::string did_you_mean(std::string_view typed, Words candidates) {
  const std::optional<std::string_view> meant = nearest(typed, candidates);
  return meant ? "; did you mean " + in_quotes(*meant) + "?" : "";
}

std::string listed(std::span<const std::string> items, const char* before_last) {
  std::string list;
  for (std::size_t index = 0; index < items.size(); ++index) {
    if (index > 0) {
      list += index + 1 < items.size() ? ", " : before_last;
    }
    list += items[index];
  }
  return list;
}

std::string in_quotes(std::string_view word) {
  std::string result = "\"";
  for (const unsigned char character : word) {
    if (character < ' ' || character == '"' || character == '\\' || character == 0x7f) {
      char escape[8];
      std::snprintf(escape, sizeof escape, "\\u%04x", character);
      result += escape;
    } else {
      result += static_cast<char>(character);
    }
  }
  return result + '"';
}

std::string lower_case(std::string_view word) {
  std::string lower(word);
  // Not std::tolower, which follows the firmware's locale.
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

}  // namespace actuon
