#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/text/buffer.h"
#include "core/text/tables.h"

namespace actuon::text {

/// Byte-pair encoding of one word, in O(n log n).
class BytePairEncoder {
 public:
  /// A token of the word so far, in a doubly linked list.
  struct Symbol {
    std::uint32_t token;
    std::uint32_t previous;
    std::uint32_t next;
    std::uint32_t merge;  ///< The row that joins it to the next, or `kNone`.
  };

  /// Each merge takes one candidate from the queue and adds at most two.
  static constexpr std::size_t kCandidatesPerSymbol = 2;

  /// `queue` has `kCandidatesPerSymbol` elements for each of `symbols`.
  BytePairEncoder(const Tables& tables, std::span<Symbol> symbols, std::span<std::uint64_t> queue)
      : tables_(tables), symbols_(symbols), queue_(queue) {}

  /// Appends the word's tokens. False if it starts as more symbols than there is room for.
  [[nodiscard]] bool encode(Text word, Buffer<std::uint32_t>& tokens);

 private:
  void spell(Text word, Buffer<Symbol>& symbols) const;
  void consider(std::uint32_t place);
  void merge(std::uint32_t place);

  const Tables& tables_;
  std::span<Symbol> symbols_;
  std::span<std::uint64_t> queue_;  ///< A heap of ranks and places, the least first.
  std::size_t queued_ = 0;
};

}  // namespace actuon::text
