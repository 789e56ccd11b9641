// A text section small enough to work out by hand.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/text/format.h"

namespace actuon::text {

using Words = std::vector<std::uint32_t>;

// clang-format off
enum Token : std::int32_t {
  kPad, kBegin, kEnd, kUnknown, kA, kB, kAb, kAbab, kZero, kOne, kColon, kAcute, kByte,
  kLastByte, kShort, kLong, kFolded, kTokenCount,
};
// clang-format on

constexpr Properties kRanges[] = {{' ', kSpace}, {'!'},          {'0', kNumber | kDigit},
                                  {':'},         {'A', kLetter}, {0x301, 0, 2},
                                  {0x302},       {0x323, 0, 1},  {0x324}};

constexpr std::size_t kLength = 16;
/// It reaches every table.
constexpr std::string_view kTask = " <x><x>>A\u0301\u0323_<Y>\u20ac ";

/// A section with something in every table of BPE. Its prompt is the task, ":", and two joints'
/// labels.
class Toy {
 public:
  Toy() {
    const auto one = std::bit_cast<std::uint32_t>(1.0F);
    tables[kSettings] = {kCollapseSpaces, kLength, 64, 256, kTokenCount, kPad, kUnknown, 3, 2};
    for (const char32_t* text : {U" ", U"_", U"", U":", U"", U""}) {
      add_string(kSettings, text);
    }
    for (const char32_t* label : {U" 0", U" 1", U" 10"}) {
      add_string(kLabels, label);
    }
    tables[kDirections] = {1, static_cast<std::uint32_t>(-1)};
    tables[kThresholds] = {0, one, 0, one};
    for (const Properties& row : kRanges) {
      tables[kProperties].insert(tables[kProperties].end(),
                                 {row.first, row.classes, row.combining_class});
    }
    add_mapping(kDecompositions, U'\u00c1', U"A\u0301");
    tables[kCompositions] = {'A', 0x301, 0xc1};
    add_mapping(kReplacements, U'Y', U"y");
    add_mapping(kReplacements, U'\u00c1', U"\u00e1");
    add_token(kRawTokens, U"<x>", kShort);
    add_token(kRawTokens, U"<x>>", kLong);
    add_token(kNormalisedTokens, U"<y>", kFolded);
    tables[kSplitters] = {static_cast<std::uint32_t>(Splitter::Digits),
                          static_cast<std::uint32_t>(Splitter::Clip),
                          static_cast<std::uint32_t>(Splitter::Gpt2)};
    tables[kCharacterTokens] = {'0', kZero, '1', kOne, ':', kColon, 'a', kA, 'b', kB, 0xe1, kAcute};
    tables[kByteTokens].assign(256, kByte);
    tables[kFinalByteTokens].assign(256, kLastByte);
    tables[kMerges] = {kA, kB, 0, kAb, kAb, kAb, 1, kAbab};
    tables[kLeadingTokens] = {kBegin};
    tables[kTrailingTokens] = {kEnd};
    add_edit('#', '%', false, U"");
    add_edit('B', 'B', false, U"b_b");
    add_edit(U'\u03a3', U'\u03a3', true, U"");
    add_rewrite(RewritePlace::Anywhere, false, U"~~", U"~");
    add_rewrite(RewritePlace::Start, false, U"b_b~", U"");
    add_rewrite(RewritePlace::Start, true, U"^", U"");
    add_rewrite(RewritePlace::End, false, U"~", U"");
    add_rewrite(RewritePlace::End, false, U"^^", U"a");
  }

  /// The same, with words that are marked and then spelled in pieces. The mark is `kByte`.
  static Toy with_pieces() {
    Toy toy;
    toy.tables[kSettings][0] |= kFuseUnknown;
    toy.tables[kSplitters] = {static_cast<std::uint32_t>(Splitter::Whitespace),
                              static_cast<std::uint32_t>(Splitter::Metaspace)};
    toy.add_piece(U":", kColon, -1);
    toy.add_piece(U"a", kA, -1);
    toy.add_piece(U"ab", kAb, -2);
    toy.add_piece(U"abab", kAbab, -4.5);
    toy.add_piece(U"b", kB, -1);
    toy.add_piece(U"cb", kAcute, -21.5);
    toy.add_piece(U"db", kFolded, -20.5);
    toy.add_piece(U"\u2581", kByte, -1);
    toy.add_piece(U"\u25810", kZero, -1);
    toy.add_piece(U"\u25811", kOne, -1);
    toy.add_score(-20);
    return toy;
  }

  Words section() const {
    Words words{kVersion, static_cast<std::uint32_t>(tables.size())};
    std::uint32_t offset = 2 + 2 * tables.size();
    for (const Words& table : tables) {
      words.push_back(offset);
      words.push_back(table.size());
      offset += table.size();
    }
    for (const Words& table : tables) {
      words.insert(words.end(), table.begin(), table.end());
    }
    return words;
  }

  std::vector<Words> tables{kTableCount};

 private:
  void add_string(Table table, std::u32string_view text) {
    tables[table].push_back(tables[kCharacters].size());
    tables[table].push_back(text.size());
    tables[kCharacters].insert(tables[kCharacters].end(), text.begin(), text.end());
  }

  void add_mapping(Table table, char32_t character, std::u32string_view replacement) {
    tables[table].push_back(character);
    add_string(table, replacement);
  }

  void add_edit(char32_t first, char32_t last, bool refuses, std::u32string_view replacement) {
    tables[kTaskEdits].insert(tables[kTaskEdits].end(), {first, last, refuses ? 1U : 0U});
    add_string(kTaskEdits, replacement);
  }

  void add_rewrite(RewritePlace place, bool refuses, std::u32string_view pattern,
                   std::u32string_view replacement) {
    tables[kTaskRewrites].push_back(static_cast<std::uint32_t>(place));
    tables[kTaskRewrites].push_back(refuses ? 1U : 0U);
    add_string(kTaskRewrites, pattern);
    add_string(kTaskRewrites, replacement);
  }

  void add_token(Table table, std::u32string_view content, Token token) {
    add_string(table, content);
    tables[table].push_back(token);
  }

  void add_piece(std::u32string_view content, Token token, double score) {
    add_token(kPieces, content, token);
    add_score(score);
  }

  void add_score(double score) {
    const auto bits = std::bit_cast<std::uint64_t>(score);
    tables[kScores].push_back(static_cast<std::uint32_t>(bits));
    tables[kScores].push_back(static_cast<std::uint32_t>(bits >> 32));
  }
};

}  // namespace actuon::text
