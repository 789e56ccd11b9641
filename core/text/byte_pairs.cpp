#include "core/text/byte_pairs.h"

#include <algorithm>
#include <functional>

#include "core/text/utf8.h"

namespace actuon::text {

bool BytePairEncoder::encode(Text word, Buffer<std::uint32_t>& tokens) {
  Buffer<Symbol> spelled(symbols_);
  spell(word, spelled);
  if (spelled.overflowed()) {
    return false;
  }
  if (spelled.count() == 0) {
    return true;
  }
  spelled.kept().back().next = kNone;

  for (std::uint32_t place = 0; place < spelled.count(); ++place) {
    consider(place);
  }
  while (queued_ > 0) {
    std::pop_heap(queue_.data(), queue_.data() + queued_, std::greater());
    const std::uint64_t candidate = queue_[--queued_];
    const auto place = static_cast<std::uint32_t>(candidate);
    const std::uint32_t row = symbols_[place].merge;
    // A candidate stays in the queue when one of its symbols goes into another merge.
    if (row != kNone && pair_key(tables_.merges()[row].rank, place) == candidate) {
      merge(place);
    }
  }

  for (std::uint32_t place = 0; place != kNone; place = symbols_[place].next) {
    tokens.push(symbols_[place].token);
  }
  return true;
}

void BytePairEncoder::spell(Text word, Buffer<Symbol>& symbols) const {
  bool after_unknown = false;
  const auto add = [&](std::uint32_t token) {
    const bool unknown = token == kNone;
    const bool fused = unknown && after_unknown && tables_.has_flag(kFuseUnknown);
    const std::uint32_t written = unknown ? tables_.settings().unknown_token : token;
    if (!fused && written != kNone) {
      const auto place = static_cast<std::uint32_t>(symbols.count());
      symbols.push({written, place == 0 ? kNone : place - 1, place + 1, kNone});
    }
    after_unknown = unknown;
  };

  for (const char32_t& character : word) {
    const CharacterToken* whole =
        find_row(tables_.character_tokens(), character, &CharacterToken::character);
    if (whole != nullptr || tables_.byte_tokens().empty()) {
      add(whole != nullptr ? whole->token : kNone);
      continue;
    }
    const int size = utf8_size(character);
    for (int index = 0; index < size; ++index) {
      const bool final =
          &character == &word.back() && index == size - 1 && !tables_.final_byte_tokens().empty();
      add((final ? tables_.final_byte_tokens()
                 : tables_.byte_tokens())[utf8_byte(character, index)]);
    }
  }
}

/// Queues the merge of a symbol with the next, if they have one.
void BytePairEncoder::consider(std::uint32_t place) {
  Symbol& symbol = symbols_[place];
  symbol.merge = kNone;
  if (symbol.next == kNone) {
    return;
  }
  const Merge* found =
      find_row(tables_.merges(), pair_key(symbol.token, symbols_[symbol.next].token),
               [](const Merge& row) { return pair_key(row.left, row.right); });
  if (found != nullptr) {
    symbol.merge = found - tables_.merges().data();
    queue_[queued_++] = pair_key(found->rank, place);
    std::push_heap(queue_.data(), queue_.data() + queued_, std::greater());
  }
}

void BytePairEncoder::merge(std::uint32_t place) {
  Symbol& symbol = symbols_[place];
  Symbol& absorbed = symbols_[symbol.next];
  symbol.token = tables_.merges()[symbol.merge].result;
  symbol.next = absorbed.next;
  absorbed.merge = kNone;
  if (symbol.next != kNone) {
    symbols_[symbol.next].previous = place;
  }
  if (symbol.previous != kNone) {
    consider(symbol.previous);
  }
  consider(place);
}

}  // namespace actuon::text
