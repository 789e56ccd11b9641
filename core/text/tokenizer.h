#pragma once

#include <cstdint>
#include <span>

#include "core/text/buffer.h"
#include "core/text/byte_pairs.h"
#include "core/text/tables.h"

namespace actuon::text {

/// Working memory, of `Settings::capacity` characters or symbols each.
struct TokenizerMemory {
  std::span<char32_t> composed;
  std::span<char32_t> normalised;
  std::span<BytePairEncoder::Symbol> symbols;
  std::span<std::uint64_t> queue;  ///< Two for each. It is also a unigram model's scratch.
};

/// Appends the tokens that the `tokenizers` library makes of `text`. False if the memory is too
/// small, which only tables that understate their capacity can bring about.
[[nodiscard]] bool tokenize(const Tables& tables, Text text, const TokenizerMemory& memory,
                            Buffer<std::uint32_t>& tokens);

}  // namespace actuon::text
