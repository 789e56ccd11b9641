#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tests/vgpu/ptx/kernel.h"

namespace actuon::vgpu {

/// A word (`ld.global.f32`, `%tid.x`, `0f3F800000`), a directive (`.reg`), a string or one mark.
struct Token {
  std::string_view text;
  std::uint32_t line;
};

/// Splits PTX into tokens, without comments and debug directives. The tokens point into `source`.
std::vector<Token> tokenize(std::string_view source);

/// Refuses the module with CUDA_ERROR_INVALID_PTX.
[[noreturn]] void reject(std::uint32_t line, const std::string& reason);

std::string quoted(std::string_view text);

/// The type called `name` (`f32`), if there is one.
std::optional<Type> parse_type(std::string_view name);

/// The bits of the literal `text`, negated if `minus`, as a value of `type`.
std::uint64_t parse_literal(std::string_view text, bool minus, Type type, std::uint32_t line);

/// A reading position among tokens. Reading past the end rejects the module.
class Cursor {
 public:
  Cursor() = default;
  explicit Cursor(std::span<const Token> tokens) : tokens_(tokens) {}

  bool at_end() const { return position_ == tokens_.size(); }
  std::uint32_t line() const;

  /// The text of a token ahead, or "" past the end.
  std::string_view peek(std::size_t ahead = 0) const;

  std::string_view next();
  bool take(std::string_view text);
  void expect(std::string_view text);
  std::uint64_t literal(Type type);
  std::uint32_t number() { return literal(kU32); }

  /// Skips from an opening brace to just after its partner.
  void skip_braces();

 private:
  std::span<const Token> tokens_;
  std::size_t position_ = 0;
};

/// A variable or a parameter, as declared after its state space.
struct Declaration {
  std::string_view name;
  Type type;
  std::uint32_t alignment = 0;
  std::uint32_t bytes = 0;  ///< Zero for an array of unstated size.
};

Declaration parse_declaration(Cursor& cursor);

}  // namespace actuon::vgpu
