#include "core/settings/syntax_advice.h"

#include <algorithm>
#include <initializer_list>

#include "core/settings/spelling.h"

namespace actuon {
namespace {

constexpr std::size_t kMostShown = 80;
constexpr std::size_t kAbsent = std::string_view::npos;
constexpr std::string_view kSeparators = " \t,=[]{}";

using Parts = std::initializer_list<std::string_view>;

bool holds_any(std::string_view text, Parts parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != kAbsent; });
}

bool is_any(std::string_view word, Parts parts) {
  return std::ranges::find(parts, word) != parts.end();
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

std::string_view line_of(std::string_view file, std::size_t number) {
  if (file.starts_with("\ufeff")) {
    file.remove_prefix(std::string_view("\ufeff").size());
  }
  for (; number > 1 && file.find('\n') != kAbsent; --number) {
    file.remove_prefix(file.find('\n') + 1);
  }
  return file.substr(0, file.find('\n'));
}

/// With a question mark for each character that is not plain ASCII, since the line may be in any
/// encoding. So a byte is a column.
std::string in_ascii(std::string_view line) {
  std::string ascii;
  for (const unsigned char byte : line) {
    if (byte == '\t' || (byte >= ' ' && byte <= '~')) {
      ascii += static_cast<char>(byte);
    } else if ((byte & 0xc0) != 0x80) {
      ascii += '?';
    }
  }
  return ascii;
}

/// The word that holds the column, or ends just before it.
std::string_view word_at(std::string_view line, std::size_t column) {
  const std::size_t place = std::min(std::max<std::size_t>(column, 1) - 1, line.size());
  const std::size_t start = line.substr(0, place).find_last_of(kSeparators) + 1;
  return line.substr(start, line.find_first_of(kSeparators, place) - start);
}

bool starts_as_number(std::string_view word) {
  const std::size_t first = word.find_first_not_of("+-.");
  return first != kAbsent && word[first] >= '0' && word[first] <= '9';
}

const char* cure_for_characters(std::string_view line) {
  if (holds_any(line, {"\r"})) {
    return "end each line with LF or CRLF";
  }
  line = line.substr(0, line.find('#'));
  if (holds_any(line, {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019", "\u00ab"})) {
    return "replace the curly quotes with straight ones";
  }
  if (holds_any(line, {"\u00a0", "\u200b", "\u202f", "\u3000", "\ufeff"})) {
    return "replace the invisible character with a plain space";
  }
  if (holds_any(line, {"\u2212", "\u2013", "\u2014"})) {
    return "replace the dash with a plain -";
  }
  return nullptr;
}

const char* cure_for_other_formats(std::string_view line) {
  if (line.starts_with("```")) {
    return "remove the code fence";
  }
  if (line.starts_with(';') || line.starts_with("//")) {
    return "start a comment with #";
  }
  if (line.find(':') < line.find_first_of("=#") || line.starts_with("---") || line == "{") {
    return "write TOML, as key = value, and not YAML or JSON";
  }
  return nullptr;
}

const char* cure_for_value(std::string_view value, std::string_view failed_word) {
  const std::string word = lower_case(failed_word);
  if (value.empty() || is_any(word, {"none", "null"})) {
    return "for the default, leave the key out";
  }
  if (is_any(word, {"true", "false", "yes", "no", "on", "off"})) {
    return "write true or false, in lower case";
  }
  if (is_any(word, {"inf", "-inf", "+inf", "infinity", "-infinity"})) {
    return "write inf or -inf";
  }
  if (holds_any(value, {"\\"})) {
    return "write a path in quotes, and with /";
  }
  if (starts_as_number(value) || starts_as_number(word)) {
    return "write a number as 30, 0.5 or 1e6, with no unit, and several as [1, 2]";
  }
  if (!word.empty() && !holds_any(value, {"\"", "'"})) {
    return "put text in quotes";
  }
  return nullptr;
}

const char* cure_for(std::string_view line, const SyntaxError& error) {
  if (holds_any(error.description, {"utf-8"})) {
    return "save the file as UTF-8";
  }
  if (holds_any(error.description, {"cannot redefine"})) {
    return "give each key and each table once";
  }
  if (const char* cure = cure_for_characters(trimmed(line))) {
    return cure;
  }
  if (const char* cure = cure_for_other_formats(trimmed(line))) {
    return cure;
  }
  const std::string ascii = in_ascii(line.substr(0, line.find_first_of("#\r")));
  const std::size_t equals = ascii.find('=');
  // A fault before the value, or between an array's elements, is one that the parser words well.
  if (equals == kAbsent || error.column <= equals ||
      holds_any(error.description, {"array:", "table:"})) {
    return nullptr;
  }
  return cure_for_value(trimmed(std::string_view(ascii).substr(equals + 1)),
                        word_at(ascii, error.column));
}

}  // namespace

std::string syntax_advice(std::string_view file, const SyntaxError& error) {
  const std::string_view line = line_of(file, error.line);
  const std::string shown = in_ascii(trimmed(line));
  std::string advice;
  if (!shown.empty()) {
    advice = ", in `" + shown.substr(0, kMostShown) + (shown.size() > kMostShown ? "...`" : "`");
  }
  if (const char* cure = cure_for(line, error)) {
    advice.append("; ").append(cure);
  }
  return advice;
}

}  // namespace actuon
