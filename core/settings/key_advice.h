// Every key of a settings file, for telling a person which one they meant.
#pragma once

#include <string>
#include <string_view>

namespace actuon {

/// What follows the refusal of `key` in `table`, which is "" at the top, or such as
/// "realtime.motor". It gives the nearest key, the table that has this one, or else the right keys.
std::string key_advice(std::string_view table, std::string_view key);

}  // namespace actuon
