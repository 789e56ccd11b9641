#include "core/settings/key_depth.h"

#include <algorithm>

namespace actuon {
namespace {

/// The size of the string that `text` starts with, quotes included.
std::size_t string_size(std::string_view text) {
  const char quote = text.front();
  const std::string_view triple = quote == '"' ? R"(""")" : "'''";
  const std::string_view delimiter = text.starts_with(triple) ? triple : triple.substr(2);
  std::size_t place = delimiter.size();
  while (place < text.size() && !text.substr(place).starts_with(delimiter)) {
    place += quote == '"' && text[place] == '\\' ? 2 : 1;
  }
  // A string of several lines may end with quotes of its own.
  return delimiter == triple ? text.find_first_not_of(quote, place) : place + 1;
}

}  // namespace

Status check_key_depth(std::string_view toml) {
  std::size_t parts = 1;
  for (std::string_view rest = toml; !rest.empty();) {
    std::size_t size = 1;
    switch (rest.front()) {
      case '"':
      case '\'':
        size = string_size(rest);
        break;
      case '#':
        size = rest.find('\n');
        break;
      case '\n':
      case ',':
      case '=':
        parts = 1;
        break;
      case '.':
        if (++parts > kMaxKeyParts) {
          return invalid_argument("line %td: expected a key of at most %zu parts, got more",
                                  1 + std::count(toml.data(), rest.data(), '\n'), kMaxKeyParts);
        }
        break;
      default:
        break;
    }
    rest.remove_prefix(std::min(size, rest.size()));
  }
  return ok();
}

}  // namespace actuon
