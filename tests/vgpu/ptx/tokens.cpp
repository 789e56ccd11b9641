#include "tests/vgpu/ptx/tokens.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

#include "tests/vgpu/error.h"

namespace actuon::vgpu {
namespace {

bool is_word_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_' ||
         character == '$' || character == '%';
}

/// The length of `text` up to and with the first `closer` at or after `from`.
std::size_t length_through(std::string_view text, std::string_view closer, std::size_t from) {
  const std::size_t found = text.find(closer, from);
  return found == std::string_view::npos ? text.size() : found + closer.size();
}

std::size_t token_length(std::string_view text) {
  if (text[0] == '"') {
    return length_through(text, "\"", 1);
  }
  const bool directive = text[0] == '.';
  if (!directive && !is_word_character(text[0])) {
    return 1;
  }
  std::size_t length = 1;
  while (length < text.size()) {
    if (is_word_character(text[length]) || (text[length] == '.' && !directive)) {
      ++length;
    } else if (text.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return length;
}

template <typename T, typename... Base>
T parse_number(std::string_view digits, std::uint32_t line, Base... base) {
  T value{};
  const char* end = digits.data() + digits.size();
  const auto result = std::from_chars(digits.data(), end, value, base...);
  if (result.ec != std::errc{} || result.ptr != end) {
    reject(line, "expected a number, got " + quoted(digits));
  }
  return value;
}

std::uint64_t parse_integer(std::string_view text, std::uint32_t line) {
  if (text.ends_with('U')) {
    text.remove_suffix(1);
  }
  if (text.starts_with("0x") || text.starts_with("0X")) {
    return parse_number<std::uint64_t>(text.substr(2), line, 16);
  }
  if (text.starts_with("0b")) {
    return parse_number<std::uint64_t>(text.substr(2), line, 2);
  }
  return parse_number<std::uint64_t>(text, line, text.starts_with('0') ? 8 : 10);
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  std::uint32_t line = 1;
  while (!source.empty()) {
    std::size_t length = 1;
    if (source.starts_with("//")) {
      length = length_through(source, "\n", 2);
    } else if (source.starts_with("/*")) {
      length = length_through(source, "*/", 2);
    } else if (std::isspace(static_cast<unsigned char>(source[0])) == 0) {
      length = token_length(source);
      const std::string_view text = source.substr(0, length);
      if (text == ".loc" || text == ".file") {
        length = length_through(source, "\n", 0);
      } else {
        tokens.push_back({text, line});
      }
    }
    line += std::count(source.begin(), source.begin() + length, '\n');
    source.remove_prefix(length);
  }
  return tokens;
}

void reject(std::uint32_t line, const std::string& reason) {
  fail(CUDA_ERROR_INVALID_PTX, "PTX line %u: %s", line, reason.c_str());
}

std::string quoted(std::string_view text) {
  return std::string("'").append(text).append("'");
}

std::optional<Type> parse_type(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> kTypes[] = {
      {"f32", kF32},
      {"f64", kF64},
      {"pred", kPredicate},
      {"b8", {Kind::Bits, 1}},
      {"b16", {Kind::Bits, 2}},
      {"b32", {Kind::Bits, 4}},
      {"b64", {Kind::Bits, 8}},
      {"u8", {Kind::Unsigned, 1}},
      {"u16", {Kind::Unsigned, 2}},
      {"u32", kU32},
      {"u64", kU64},
      {"s8", {Kind::Signed, 1}},
      {"s16", {Kind::Signed, 2}},
      {"s32", {Kind::Signed, 4}},
      {"s64", {Kind::Signed, 8}},
      {"f16", {Kind::Half, 2}},
      {"f16x2", {Kind::Half, 4}},
      {"bf16", {Kind::BrainFloat, 2}},
      {"bf16x2", {Kind::BrainFloat, 4}},
  };
  for (const auto& [known, type] : kTypes) {
    if (known == name) {
      return type;
    }
  }
  return std::nullopt;
}

std::uint64_t parse_literal(std::string_view text, bool minus, Type type, std::uint32_t line) {
  double value = 0;
  if (text.starts_with("0f") || text.starts_with("0F")) {
    const auto bits = parse_number<std::uint32_t>(text.substr(2), line, 16);
    if (type.bytes == 4) {
      return minus ? bits ^ 0x80000000U : bits;
    }
    value = std::bit_cast<float>(bits);
  } else if (text.starts_with("0d") || text.starts_with("0D")) {
    value = std::bit_cast<double>(parse_number<std::uint64_t>(text.substr(2), line, 16));
  } else if (type.kind == Kind::Float) {
    value = parse_number<double>(text, line);
  } else {
    const std::uint64_t integer = parse_integer(text, line);
    return minus ? 0 - integer : integer;
  }
  value = minus ? -value : value;
  return type.bytes == 8 ? std::bit_cast<std::uint64_t>(value)
                         : std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

std::uint32_t Cursor::line() const {
  return tokens_.empty() ? 1 : tokens_[std::min(position_, tokens_.size() - 1)].line;
}

std::string_view Cursor::peek(std::size_t ahead) const {
  return position_ + ahead < tokens_.size() ? tokens_[position_ + ahead].text : std::string_view{};
}

std::string_view Cursor::next() {
  if (at_end()) {
    reject(line(), "the text ends too early");
  }
  return tokens_[position_++].text;
}

bool Cursor::take(std::string_view text) {
  const bool found = peek() == text;
  position_ += found ? 1 : 0;
  return found;
}

void Cursor::expect(std::string_view text) {
  if (!take(text)) {
    reject(line(), "expected " + quoted(text) + ", got " + quoted(peek()));
  }
}

std::uint64_t Cursor::literal(Type type) {
  const bool minus = take("-");
  const std::uint32_t at = line();
  return parse_literal(next(), minus, type, at);
}

void Cursor::skip_braces() {
  expect("{");
  for (int depth = 1; depth > 0;) {
    const std::string_view text = next();
    depth += static_cast<int>(text == "{") - static_cast<int>(text == "}");
  }
}

Declaration parse_declaration(Cursor& cursor) {
  Declaration declaration;
  if (cursor.take(".align")) {
    declaration.alignment = cursor.number();
  }
  const std::optional<Type> type = parse_type(cursor.peek().substr(cursor.at_end() ? 0 : 1));
  if (!type || type->bytes == 0) {
    reject(cursor.line(), "expected a variable's type, got " + quoted(cursor.peek()));
  }
  cursor.next();
  declaration.type = *type;
  declaration.bytes = type->bytes;
  declaration.alignment = std::max(declaration.alignment, declaration.bytes);

  // These describe what a pointer parameter points to.
  if (cursor.take(".ptr")) {
    cursor.take(".global");
    if (cursor.take(".align")) {
      cursor.number();
    }
  }
  declaration.name = cursor.next();
  while (cursor.take("[")) {
    declaration.bytes *= cursor.peek() == "]" ? 0 : cursor.number();
    cursor.expect("]");
  }
  return declaration;
}

}  // namespace actuon::vgpu
