#pragma once

#include <string>

namespace actuon::cli {

/// `spell(item)` for each item, with commas between.
template <typename Items, typename Spell>
std::string join(const Items& items, Spell spell) {
  std::string text;
  const char* separator = "";
  for (const auto& item : items) {
    text.append(separator).append(spell(item));
    separator = ", ";
  }
  return text;
}

}  // namespace actuon::cli
