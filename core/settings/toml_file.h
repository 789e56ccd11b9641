// What reading settings and reading plans share. Every refusal gives the line.
#pragma once

#include <cstdint>
#include <string>

#include "core/settings/spelling.h"
#include "core/settings/toml_library.h"
#include "platform/status.h"

namespace actuon {

/// More than any memory, and exact as a double.
constexpr std::int64_t kMaxBytes = std::int64_t{1} << 50;

/// `what` is what the file should hold, for a message.
Result<toml::table> read_toml(const std::string& path, std::size_t most_bytes, const char* what);

/// `advice` ends the message.
Status wrong_value(const toml::key& key, const toml::node& node, const std::string& expected,
                   const std::string& advice = "");
/// The same where a number or a boolean is due, which people put in quotes.
Status wrong_plain_value(const toml::key& key, const toml::node& node, const std::string& expected);
/// It gives the nearest of `right_keys`, or else all of them.
Status unknown_key(const toml::key& key, Words right_keys);
/// The same in a settings file, where the key may be another table's. `table` is "" at the top.
Status unknown_setting(std::string_view table, const toml::key& key);

/// NaN for anything but a number, so that it fails every range check.
double number_of(const toml::node& node);

/// Takes 2.0 and 3e8 too.
Result<std::uint64_t> whole_number(const toml::key& key, const toml::node& node, std::int64_t least,
                                   std::int64_t most);
/// From a microsecond to a day.
Result<std::int64_t> milliseconds_as_ns(const toml::key& key, const toml::node& node);
Result<bool> boolean(const toml::key& key, const toml::node& node);
/// The place of a string among `names`.
Result<std::size_t> choice(const toml::key& key, const toml::node& node, Words names);
/// A string that is not empty, and that C can hold.
Result<std::string> text(const toml::key& key, const toml::node& node, const char* expected);

}  // namespace actuon
