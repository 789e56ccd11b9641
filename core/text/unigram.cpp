#include "core/text/unigram.h"

#include <algorithm>
#include <bit>

#include "core/text/prefixes.h"

namespace actuon::text {
namespace {

/// For each start of a word, the best way to spell it that has been offered.
class Spellings {
 public:
  Spellings(std::size_t size, std::span<std::uint64_t> scratch)
      : sums_(scratch.first(size)), last_pieces_(scratch.subspan(size, size)) {
    std::ranges::fill(last_pieces_, kUnreached);
  }

  /// Of a token for the characters from `start` until `end`. No piece may end at `start` later.
  /// Of equal sums the first stays, which has the longest last piece.
  void offer(std::uint32_t start, std::size_t end, std::uint32_t token, double score) {
    const double sum = score + (start == 0 ? 0 : std::bit_cast<double>(sums_[start - 1]));
    if (last_pieces_[end - 1] == kUnreached || sum > std::bit_cast<double>(sums_[end - 1])) {
      sums_[end - 1] = std::bit_cast<std::uint64_t>(sum);
      last_pieces_[end - 1] = pair_key(start, token);
    }
  }

  /// The tokens of the whole word, which take the place of the sums.
  std::span<const std::uint64_t> finish() {
    std::size_t first = sums_.size();
    for (std::size_t end = sums_.size(); end > 0; end = last_pieces_[end - 1] >> 32) {
      sums_[--first] = static_cast<std::uint32_t>(last_pieces_[end - 1]);
    }
    return sums_.subspan(first);
  }

 private:
  static constexpr std::uint64_t kUnreached = pair_key(kNone, kNone);

  std::span<std::uint64_t> sums_;         ///< The bits of doubles.
  std::span<std::uint64_t> last_pieces_;  ///< Where each starts, and its token.
};

}  // namespace

bool encode_unigram(const Tables& tables, Text word, std::span<std::uint64_t> scratch,
                    Buffer<std::uint32_t>& tokens) {
  if (scratch.size() < 2 * word.size()) {
    return false;
  }
  const std::span<const AddedToken> pieces = tables.pieces();
  const std::uint32_t unknown = tables.settings().unknown_token;
  Spellings spellings(word.size(), scratch);
  for (std::uint32_t start = 0; start < word.size(); ++start) {
    bool is_known = false;
    Prefixes prefixes(tables, pieces, word.subspan(start));
    while (const AddedToken* piece = prefixes.next()) {
      is_known = is_known || piece->content.count == 1;
      spellings.offer(start, start + piece->content.count, piece->token,
                      tables.score(piece - pieces.data()));
    }
    if (!is_known) {
      spellings.offer(start, start + 1, unknown, tables.score(pieces.size()));
    }
  }

  bool after_unknown = false;
  for (const std::uint64_t token : spellings.finish()) {
    const bool fused = token == unknown && after_unknown && tables.has_flag(kFuseUnknown);
    if (!fused && token != kNone) {
      tokens.push(static_cast<std::uint32_t>(token));
    }
    after_unknown = token == unknown;
  }
  return true;
}

}  // namespace actuon::text
