#include "core/settings/toml_file.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <vector>

#include "core/settings/key_advice.h"
#include "core/settings/key_depth.h"
#include "core/settings/syntax_advice.h"
#include "platform/file.h"

namespace actuon {
namespace {

Result<std::string> read_text(const std::string& path, std::size_t most_bytes, const char* what) {
  InputFile file;
  ACTUON_TRY(file.open(path.c_str()));
  if (file.size() > most_bytes) {
    return invalid_argument("expected at most %zu bytes of %s, got %" PRIu64, most_bytes, what,
                            file.size());
  }
  std::string text(file.size(), '\0');
  ACTUON_TRY(file.read(0, std::as_writable_bytes(std::span(text))));
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    return invalid_argument("expected UTF-8, got UTF-16; save the file as UTF-8");
  }
  if (text.find('\0') != std::string::npos) {
    return invalid_argument("expected %s in UTF-8, got zero bytes, as in UTF-16 or a binary file",
                            what);
  }
  return text;
}

std::string describe(const toml::node& node) {
  if (const auto* text = node.as_string()) {
    return "the string " + in_quotes(text->get());
  }
  if (const auto* flag = node.as_boolean()) {
    return flag->get() ? "true" : "false";
  }
  if (const auto* integer = node.as_integer()) {
    return std::to_string(integer->get());
  }
  if (const auto* number = node.as_floating_point()) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%.15g", number->get());
    return digits;
  }
  if (node.is_table()) {
    return "a table";
  }
  if (const auto* array = node.as_array()) {
    return array->empty() ? "an empty array" : "an array";
  }
  return "a date or time";
}

/// For a string that would be a number or a boolean without its quotes.
std::string unquoting_advice(const toml::node& node) {
  const std::string bare = lower_case(node.value_or(std::string_view()));
  if (!check_key_depth(bare).ok()) {
    return "";
  }
  const toml::parse_result parsed = toml::parse("value = " + bare);
  const bool is_plain = parsed && (parsed["value"].is_number() || parsed["value"].is_boolean());
  return is_plain ? "; write " + bare + ", without quotes" : "";
}

Status refuse_key(const toml::key& key, const std::string& advice) {
  return invalid_argument("line %" PRIu32 ": unknown key %s%s", key.source().begin.line,
                          in_quotes(key.str()).c_str(), advice.c_str());
}

}  // namespace

Result<toml::table> read_toml(const std::string& path, std::size_t most_bytes, const char* what) {
  ACTUON_ASSIGN(const std::string content, read_text(path, most_bytes, what));
  ACTUON_TRY(check_key_depth(content));
  toml::parse_result parsed = toml::parse(content);
  if (parsed.failed()) {
    const toml::source_position place = parsed.error().source().begin;
    const std::string description(parsed.error().description());
    return invalid_argument(
        "line %" PRIu32 ": %s%s", place.line, description.c_str(),
        syntax_advice(content, {description, place.line, place.column}).c_str());
  }
  return std::move(parsed).table();
}

Status wrong_value(const toml::key& key, const toml::node& node, const std::string& expected,
                   const std::string& advice) {
  // An array's element may be on a later line than its key.
  const std::uint32_t line = std::max(key.source().begin.line, node.source().begin.line);
  return invalid_argument("line %" PRIu32 ": %s: expected %s, got %s%s", line,
                          std::string(key.str()).c_str(), expected.c_str(), describe(node).c_str(),
                          advice.c_str());
}

Status wrong_plain_value(const toml::key& key, const toml::node& node,
                         const std::string& expected) {
  return wrong_value(key, node, expected, unquoting_advice(node));
}

Status unknown_key(const toml::key& key, Words right_keys) {
  const std::string question = did_you_mean(key.str(), right_keys);
  const std::vector<std::string> keys(right_keys.begin(), right_keys.end());
  return refuse_key(key, question.empty() ? "; expected " + listed(keys) : question);
}

Status unknown_setting(std::string_view table, const toml::key& key) {
  return refuse_key(key, key_advice(table, key.str()));
}

double number_of(const toml::node& node) {
  if (const auto* integer = node.as_integer()) {
    return static_cast<double>(integer->get());
  }
  return node.is_floating_point() ? node.as_floating_point()->get() : std::nan("");
}

Result<std::uint64_t> whole_number(const toml::key& key, const toml::node& node, std::int64_t least,
                                   std::int64_t most) {
  const double value = number_of(node);
  if (value >= static_cast<double>(least) && value <= static_cast<double>(most) &&
      value == std::floor(value)) {
    return static_cast<std::uint64_t>(value);
  }
  return wrong_plain_value(
      key, node, "a whole number from " + std::to_string(least) + " to " + std::to_string(most));
}

Result<std::int64_t> milliseconds_as_ns(const toml::key& key, const toml::node& node) {
  const double milliseconds = number_of(node);
  if (milliseconds >= 0.001 && milliseconds <= 86'400'000) {
    return std::int64_t{std::llround(milliseconds * 1e6)};
  }
  return wrong_plain_value(key, node, "milliseconds, from 0.001 to 86400000");
}

Result<bool> boolean(const toml::key& key, const toml::node& node) {
  if (const auto* flag = node.as_boolean()) {
    return flag->get();
  }
  return wrong_plain_value(key, node, "true or false");
}

Result<std::size_t> choice(const toml::key& key, const toml::node& node, Words names) {
  const std::string_view given = node.value_or(std::string_view());
  std::vector<std::string> others;
  for (const std::string_view name : names) {
    if (name == given) {
      return others.size();
    }
    others.push_back(in_quotes(name));
  }
  return wrong_value(key, node, listed(others), did_you_mean(given, names));
}

Result<std::string> text(const toml::key& key, const toml::node& node, const char* expected) {
  std::string value = node.value_or(std::string());
  if (value.empty() || value.find('\0') != std::string::npos) {
    return wrong_value(key, node, expected);
  }
  return value;
}

}  // namespace actuon
