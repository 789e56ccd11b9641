#pragma once

#include <optional>
#include <span>

#include "core/text/buffer.h"
#include "core/text/tables.h"

namespace actuon::text {

/// Composes (NFC), turns each run of white space into one space, and replaces characters, each
/// only if the tables ask for it. The result lies in `output`. None if a span is too short.
/// `output` is no shorter than `scratch`.
std::optional<Text> normalise(const Tables& tables, Text text, std::span<char32_t> scratch,
                              std::span<char32_t> output);

}  // namespace actuon::text
