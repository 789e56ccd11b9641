// Finds the word that a person meant.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace actuon {

using Words = std::span<const std::string_view>;

/// The candidate with the fewest slips from `typed`, where case and punctuation count for nothing.
/// There is none if all are so far off that naming one would mislead.
std::optional<std::string_view> nearest(std::string_view typed, Words candidates);

/// `; did you mean "NEAREST"?`, or nothing.
std::string did_you_mean(std::string_view typed, Words candidates);

/// "a, b or c"
std::string listed(std::span<const std::string> items, const char* before_last = " or ");

/// As a TOML string, in which a control character shows.
std::string in_quotes(std::string_view word);
std::string lower_case(std::string_view word);

}  // namespace actuon
