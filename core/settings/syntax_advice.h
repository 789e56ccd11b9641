// What to do about a line that is not TOML. A parser says only which character it did not expect.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace actuon {

struct SyntaxError {
  std::string_view description;  ///< toml++'s.
  std::size_t line;              ///< From 1, as is `column`.
  std::size_t column;
};

/// What follows the description: the line itself, and the cure if the mistake is a common one.
std::string syntax_advice(std::string_view file, const SyntaxError& error);

}  // namespace actuon
