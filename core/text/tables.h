#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "core/text/buffer.h"
#include "core/text/format.h"
#include "platform/status.h"

namespace actuon::text {

/// The tables of a text section, which they refer to. Every slice, token and size in them is in
/// range, and those that are searched are sorted by their leading fields.
class Tables {
 public:
  /// `section` must start on a multiple of 4 bytes.
  static Result<Tables> verify(std::span<const std::byte> section);

  const Settings& settings() const { return rows<Settings>(kSettings)[0]; }
  bool has_flag(std::uint32_t flag) const { return (settings().flags & flag) != 0; }
  Text text(Slice slice) const {
    return rows<char32_t>(kCharacters).subspan(slice.offset, slice.count);
  }

  /// The text of each bin.
  std::span<const Slice> labels() const { return rows<Slice>(kLabels); }
  /// For each joint, 1 if its bins rise with its value, and -1 if they fall.
  std::span<const std::int32_t> directions() const { return rows<std::int32_t>(kDirections); }
  /// Where each bin of a joint but the first begins, as a float's ordinal times the direction.
  std::span<const std::int32_t> thresholds(std::size_t joint) const {
    const std::size_t count = labels().size() - 1;
    return rows<std::int32_t>(kThresholds).subspan(joint * count, count);
  }

  /// Null for a character that stays as it is.
  const TaskEdit* edit_of(char32_t character) const;
  std::span<const TaskRewrite> rewrites() const { return rows<TaskRewrite>(kTaskRewrites); }

  Properties properties_of(char32_t character) const;
  std::span<const Mapping> decompositions() const { return rows<Mapping>(kDecompositions); }
  std::span<const Composition> compositions() const { return rows<Composition>(kCompositions); }
  std::span<const Mapping> replacements() const { return rows<Mapping>(kReplacements); }

  /// Both are sorted by content, and none has an empty one.
  std::span<const AddedToken> raw_tokens() const { return rows<AddedToken>(kRawTokens); }
  std::span<const AddedToken> normalised_tokens() const {
    return rows<AddedToken>(kNormalisedTokens);
  }

  /// Each splits the words that the one before it leaves.
  std::span<const Splitter> splitters() const { return rows<Splitter>(kSplitters); }

  std::span<const CharacterToken> character_tokens() const {
    return rows<CharacterToken>(kCharacterTokens);
  }
  /// 256 tokens or `kNone`s, for the UTF-8 of a character that has no token. Or it is empty.
  std::span<const std::uint32_t> byte_tokens() const { return words_[kByteTokens]; }
  /// The same for the last byte of a word, where that differs.
  std::span<const std::uint32_t> final_byte_tokens() const { return words_[kFinalByteTokens]; }
  std::span<const Merge> merges() const { return rows<Merge>(kMerges); }

  /// If there are any, they spell the words, in place of the four tables above. They are sorted by
  /// content, and none has an empty one.
  std::span<const AddedToken> pieces() const { return rows<AddedToken>(kPieces); }
  /// Of the piece in that row. After the last piece's comes that of an unknown character.
  double score(std::size_t row) const;

  /// Around every prompt.
  std::span<const std::uint32_t> leading_tokens() const { return words_[kLeadingTokens]; }
  std::span<const std::uint32_t> trailing_tokens() const { return words_[kTrailingTokens]; }

 private:
  template <typename Row>
  std::span<const Row> rows(Table table) const {
    return {reinterpret_cast<const Row*>(words_[table].data()),
            words_[table].size_bytes() / sizeof(Row)};
  }

  Status locate(std::span<const std::uint32_t> section);
  Status check_rows(Table table) const;
  Status check_settings() const;
  Status check_state() const;
  Status check_rewrites() const;
  Status check_added_tokens(Table table) const;
  Status check_scores() const;

  std::span<const std::uint32_t> words_[kTableCount];
};

/// The row of a sorted table for which `key_of` gives `key`, or null.
template <typename Row, typename Key, typename KeyOf>
const Row* find_row(std::span<const Row> rows, Key key, KeyOf key_of) {
  const auto found = std::ranges::lower_bound(rows, key, {}, key_of);
  return found != rows.end() && std::invoke(key_of, *found) == key ? &*found : nullptr;
}

/// Two fields as one key that sorts as they do.
constexpr std::uint64_t pair_key(std::uint32_t first, std::uint32_t second) {
  return std::uint64_t{first} << 32 | second;
}

}  // namespace actuon::text
