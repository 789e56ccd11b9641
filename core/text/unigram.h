#pragma once

#include <cstdint>
#include <span>

#include "core/text/buffer.h"
#include "core/text/tables.h"

namespace actuon::text {

/// Appends the pieces that spell `word` with the highest sum of scores. A character that is no
/// piece may be the unknown token. False if `scratch` lacks two elements for each character.
[[nodiscard]] bool encode_unigram(const Tables& tables, Text word, std::span<std::uint64_t> scratch,
                                  Buffer<std::uint32_t>& tokens);

}  // namespace actuon::text
