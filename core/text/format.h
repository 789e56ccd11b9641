// The layout of a bundle's text section, which docs/text.md describes. Every field is a
// little-endian word of 32 bits. Enumerators and tables are stored in bundles: append only.
#pragma once

#include <cstdint>

namespace actuon::text {

constexpr std::uint32_t kVersion = 1;

/// In place of a token or an input.
constexpr std::uint32_t kNone = 0xffffffff;

constexpr std::uint32_t kMaxLength = 1 << 16;
constexpr std::uint32_t kMaxCapacity = 1 << 20;
constexpr std::uint32_t kMaxSplitters = 4;
constexpr std::uint32_t kMaxRewrites = 128;
constexpr std::uint32_t kMaxPatternCharacters = 64;
constexpr std::uint32_t kMaxCombiningClass = 255;
/// Of an added token, a piece, and the characters to strip or to blank: each is compared at every
/// place.
constexpr std::uint32_t kMaxSoughtCharacters = 1024;

/// The section starts with this, and then an `Extent` for each table.
struct Header {
  std::uint32_t version;
  std::uint32_t table_count;
};

/// In words, from the section's start.
struct Extent {
  std::uint32_t offset;
  std::uint32_t count;
};

/// A table that a section does not list is empty. One that a reader does not know must be.
enum Table : std::uint32_t {
  kCharacters,
  kSettings,
  kLabels,
  kDirections,
  kThresholds,
  kProperties,
  kDecompositions,
  kCompositions,
  kReplacements,
  kRawTokens,
  kNormalisedTokens,
  kSplitters,
  kCharacterTokens,
  kByteTokens,
  kFinalByteTokens,
  kMerges,
  kLeadingTokens,
  kTrailingTokens,
  kTaskEdits,
  kTaskRewrites,
  kPieces,
  kScores,
  kTableCount,
};

/// A string, as a part of the table of characters.
struct Slice {
  std::uint32_t offset;
  std::uint32_t count;
};

/// The bits of `Settings::flags`.
constexpr std::uint32_t kPadLeft = 1;
constexpr std::uint32_t kEndWithNewline = 2;
constexpr std::uint32_t kOneTask = 4;
constexpr std::uint32_t kCollapseSpaces = 8;
constexpr std::uint32_t kFuseUnknown = 16;
constexpr std::uint32_t kNeedsTask = 32;
constexpr std::uint32_t kKnownFlags = 63;

/// The prompt is `before_task`, the task, `after_task`, each joint's label, and `after_state`.
struct Settings {
  std::uint32_t flags;
  std::uint32_t length;  ///< In tokens, with padding.
  std::uint32_t max_task_bytes;
  std::uint32_t capacity;  ///< The most UTF-8 bytes in a prompt, at any stage of normalising.
  std::uint32_t vocabulary_size;
  std::uint32_t pad_token;
  std::uint32_t unknown_token;  ///< If it is `kNone`, what has no token is left out.
  std::uint32_t state_input;
  std::uint32_t longest_label;  ///< No state takes more tokens than this one at every joint.
  Slice stripped;               ///< Characters that are taken off both ends of the task.
  Slice blanked;                ///< Characters of the task that become spaces.
  Slice before_task;
  Slice after_task;
  Slice after_state;
  Slice only_task;  ///< With `kOneTask`, the task to which the vocabulary has been cut down.
};

/// The bits of `Properties::classes`.
constexpr std::uint32_t kLetter = 1;
constexpr std::uint32_t kNumber = 2;
constexpr std::uint32_t kSpace = 4;
constexpr std::uint32_t kDigit = 8;  ///< `kNumber` by another version of Unicode.

/// Of the characters from `first` until the next row's.
struct Properties {
  char32_t first;
  std::uint32_t classes;
  std::uint32_t combining_class;  ///< Only their order is Unicode's. 0 for a starter.
};

struct Mapping {
  char32_t character;
  Slice replacement;
};

/// Of each of a task's characters from `first` to `last`, once the task is stripped.
struct TaskEdit {
  char32_t first;
  char32_t last;
  std::uint32_t refuses;  ///< If not 0, a task may hold none of them.
  Slice replacement;
};

enum class RewritePlace : std::uint32_t { Anywhere, Start, End };
constexpr std::uint32_t kRewritePlaceCount = 3;

/// Of an edited task, which is copied from the left. After each character, the first row whose
/// pattern the copy ends with is applied; one of the `Start` must match all of the copy. Rows of
/// the `End` come afterwards, for as long as any matches.
struct TaskRewrite {
  RewritePlace place;
  std::uint32_t refuses;  ///< If not 0, a task may not hold the pattern there.
  Slice pattern;
  Slice replacement;  ///< Shorter than the pattern.
};

struct Composition {
  char32_t first;
  char32_t second;
  char32_t composite;
};

/// A token that is found in the text before it is split into words, or a piece of a unigram model.
struct AddedToken {
  Slice content;
  std::uint32_t token;
};

enum class Splitter : std::uint32_t { Digits, Gpt2, Clip, Qwen2, Whitespace, Metaspace };
constexpr std::uint32_t kSplitterCount = 6;

/// `Splitter::Metaspace`, which can only come last, starts each word with this.
constexpr char32_t kWordMark = 0x2581;

struct CharacterToken {
  char32_t character;
  std::uint32_t token;
};

struct Merge {
  std::uint32_t left;
  std::uint32_t right;
  std::uint32_t rank;  ///< The lowest is applied first.
  std::uint32_t result;
};

}  // namespace actuon::text
