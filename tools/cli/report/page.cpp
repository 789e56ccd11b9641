#include "tools/cli/report/page.h"

namespace actuon::cli {

std::string page_with(std::string_view json) {
  constexpr std::string_view kPlaceholder = "@DATA@";
  const std::string_view text = kPageText;
  const std::size_t place = text.find(kPlaceholder);

  std::string page(text.substr(0, place));
  for (const char character : json) {
    // Only "<" means anything to HTML inside a script, and JSON has it only in strings.
    if (character == '<') {
      page += "\\u003c";
    } else {
      page += character;
    }
  }
  return page.append(text.substr(place + kPlaceholder.size()));
}

}  // namespace actuon::cli
