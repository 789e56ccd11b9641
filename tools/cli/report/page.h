// The report's HTML, style and script, which the build embeds from the folder `page`.
#pragma once

#include <string>
#include <string_view>

namespace actuon::cli {

/// With a placeholder for the data.
extern const char kPageText[];

/// The whole page. Nothing in `json` can end the element that holds it.
std::string page_with(std::string_view json);

}  // namespace actuon::cli
