#include "core/text/tables.h"

#include <bit>
#include <cmath>
#include <limits>
#include <string_view>

#include "core/text/utf8.h"

namespace actuon::text {
namespace {

static_assert(std::endian::native == std::endian::little);

using Words = std::span<const std::uint32_t>;

/// What a field may hold.
enum Field : char {
  kAnything = '.',
  kCharacter = 'c',
  kToken = 't',
  kTokenOrNone = 'n',
  kSliceOffset = '[',
  kSliceCount = ']',
  kCombiningClass = 'm',
};

struct Layout {
  const char* name;
  std::string_view fields;  ///< A `Field` for each word of a row.
  std::size_t key_fields;   ///< The rows rise strictly in so many leading fields.
};

constexpr Layout kLayouts[] = {
    {"characters", "c", 0},
    {"settings", ".....tn..[][][][][][]", 0},
    {"labels", "[]", 0},
    {"directions", ".", 0},
    {"thresholds", ".", 0},
    {"properties", "..m", 1},
    {"decompositions", "c[]", 1},
    {"compositions", "ccc", 2},
    {"replacements", "c[]", 1},
    {"raw tokens", "[]n", 0},
    {"normalised tokens", "[]n", 0},
    {"splitters", ".", 0},
    {"character tokens", "ct", 1},
    {"byte tokens", "n", 0},
    {"final byte tokens", "n", 0},
    {"merges", "tt.t", 2},
    {"leading tokens", "t", 0},
    {"trailing tokens", "t", 0},
    {"task edits", "cc.[]", 1},
    {"task rewrites", "..[][]", 0},
    {"pieces", "[]t", 0},
    {"scores", "..", 0},
};
static_assert(std::size(kLayouts) == kTableCount);
static_assert(kLayouts[kSettings].fields.size() * sizeof(std::uint32_t) == sizeof(Settings));

Status check_range(const char* name, std::uint64_t value, std::uint64_t least, std::uint64_t most) {
  if (value < least || value > most) {
    return invalid_bundle(
        "%s: expected %llu to %llu, got %llu", name, static_cast<unsigned long long>(least),
        static_cast<unsigned long long>(most), static_cast<unsigned long long>(value));
  }
  return ok();
}

}  // namespace

Result<Tables> Tables::verify(std::span<const std::byte> section) {
  constexpr std::size_t kWordBytes = sizeof(std::uint32_t);
  if (reinterpret_cast<std::uintptr_t>(section.data()) % kWordBytes != 0) {
    return invalid_argument("expected an address that is a multiple of 4, got %p",
                            static_cast<const void*>(section.data()));
  }
  if (section.size() < sizeof(Header) || section.size() % kWordBytes != 0) {
    return invalid_bundle("expected a header and whole words, got %zu bytes", section.size());
  }
  Tables tables;
  ACTUON_TRY(tables.locate(
      {reinterpret_cast<const std::uint32_t*>(section.data()), section.size() / kWordBytes}));
  ACTUON_TRY(tables.check_settings());
  for (std::uint32_t table = 0; table < kTableCount; ++table) {
    ACTUON_TRY(tables.check_rows(static_cast<Table>(table)).within("%s", kLayouts[table].name));
  }
  for (const Table table : {kRawTokens, kNormalisedTokens, kPieces}) {
    ACTUON_TRY(tables.check_added_tokens(table).within("%s", kLayouts[table].name));
  }
  ACTUON_TRY(tables.check_rewrites().within("%s", kLayouts[kTaskRewrites].name));
  ACTUON_TRY(tables.check_scores().within("%s", kLayouts[kScores].name));
  ACTUON_TRY(tables.check_state());
  return tables;
}

const TaskEdit* Tables::edit_of(char32_t character) const {
  const std::span<const TaskEdit> edits = rows<TaskEdit>(kTaskEdits);
  const auto after = std::ranges::upper_bound(edits, character, {}, &TaskEdit::first);
  return after == edits.begin() || (after - 1)->last < character ? nullptr : &*(after - 1);
}

Properties Tables::properties_of(char32_t character) const {
  const std::span<const Properties> ranges = rows<Properties>(kProperties);
  const auto after = std::ranges::upper_bound(ranges, character, {}, &Properties::first);
  return after == ranges.begin() ? Properties{} : *(after - 1);
}

double Tables::score(std::size_t row) const {
  return std::bit_cast<double>(pair_key(words_[kScores][2 * row + 1], words_[kScores][2 * row]));
}

Status Tables::locate(Words section) {
  const Header header{section[0], section[1]};
  if (header.version != kVersion) {
    return unsupported("expected version %u, got %u; update Actuon", kVersion, header.version);
  }
  const Words extents = section.subspan(2);
  ACTUON_TRY(check_range("tables", header.table_count, 0, extents.size() / 2));
  for (std::size_t table = 0; table < header.table_count; ++table) {
    const Extent extent{extents[2 * table], extents[2 * table + 1]};
    if (std::uint64_t{extent.offset} + extent.count > section.size()) {
      return invalid_bundle("table %zu: expected it within %zu words, got %u from word %u", table,
                            section.size(), extent.count, extent.offset);
    }
    if (table < kTableCount) {
      words_[table] = section.subspan(extent.offset, extent.count);
    } else if (extent.count != 0) {
      return unsupported("expected tables below %u, got table %zu; update Actuon",
                         static_cast<unsigned>(kTableCount), table);
    }
  }
  return ok();
}

Status Tables::check_settings() const {
  if (words_[kSettings].size_bytes() != sizeof(Settings)) {
    return invalid_bundle("settings: expected %zu bytes, got %zu", sizeof(Settings),
                          words_[kSettings].size_bytes());
  }
  const Settings& stored = settings();
  if ((stored.flags & ~kKnownFlags) != 0) {
    return unsupported("expected flags within 0x%x, got 0x%x; update Actuon", kKnownFlags,
                       stored.flags);
  }
  for (const std::uint32_t& splitter : words_[kSplitters]) {
    if (splitter >= kSplitterCount) {
      return unsupported("expected splitters below %u, got %u; update Actuon", kSplitterCount,
                         splitter);
    }
    if (static_cast<Splitter>(splitter) == Splitter::Metaspace &&
        &splitter != &words_[kSplitters].back()) {
      return invalid_bundle("splitters: expected none after %u, got one", splitter);
    }
  }
  for (const Table table : {kByteTokens, kFinalByteTokens}) {
    if (!words_[table].empty() && words_[table].size() != 256) {
      return invalid_bundle("%s: expected 256 or none, got %zu", kLayouts[table].name,
                            words_[table].size());
    }
  }
  ACTUON_TRY(check_range("splitters", splitters().size(), 0, kMaxSplitters));
  ACTUON_TRY(check_range("length", stored.length, 1, kMaxLength));
  ACTUON_TRY(check_range("capacity", stored.capacity, 1, kMaxCapacity));
  ACTUON_TRY(check_range("bytes of a task", stored.max_task_bytes, 0, stored.capacity));
  ACTUON_TRY(check_range("characters to strip", stored.stripped.count, 0, kMaxSoughtCharacters));
  ACTUON_TRY(check_range("characters to blank", stored.blanked.count, 0, kMaxSoughtCharacters));
  return check_range("vocabulary", stored.vocabulary_size, 1,
                     std::numeric_limits<std::int32_t>::max());
}

Status Tables::check_rows(Table table) const {
  const Layout& layout = kLayouts[table];
  const Words words = words_[table];
  const std::size_t width = layout.fields.size();
  if (words.size() % width != 0) {
    return invalid_bundle("expected rows of %zu words, got %zu words", width, words.size());
  }
  for (std::size_t start = 0; start < words.size(); start += width) {
    const Words row = words.subspan(start, width);
    for (std::size_t field = 0; field < width; ++field) {
      const std::uint32_t value = row[field];
      const char* expected = nullptr;
      switch (static_cast<Field>(layout.fields[field])) {
        case kCharacter:
          expected = is_character(value) ? nullptr : "a character";
          break;
        case kToken:
          expected = value < settings().vocabulary_size ? nullptr : "a token";
          break;
        case kTokenOrNone:
          expected = value < settings().vocabulary_size || value == kNone ? nullptr : "a token";
          break;
        case kSliceCount:
          expected = std::uint64_t{row[field - 1]} + value <= words_[kCharacters].size()
                         ? nullptr
                         : "a string within the characters";
          break;
        case kCombiningClass:
          expected = value <= kMaxCombiningClass ? nullptr : "a combining class";
          break;
        case kAnything:
        case kSliceOffset:
          break;
      }
      if (expected != nullptr) {
        return invalid_bundle("row %zu, field %zu: expected %s, got %u", start / width, field,
                              expected, value);
      }
    }
    if (start > 0 && layout.key_fields > 0 &&
        !std::ranges::lexicographical_compare(words.subspan(start - width, layout.key_fields),
                                              row.first(layout.key_fields))) {
      return invalid_bundle("expected sorted rows, got row %zu out of order", start / width);
    }
  }
  return ok();
}

Status Tables::check_added_tokens(Table table) const {
  const std::span<const AddedToken> tokens = rows<AddedToken>(table);
  Text previous;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const Text content = text(tokens[index].content);
    ACTUON_TRY(check_range("characters in a token", content.size(), 0, kMaxSoughtCharacters));
    if (!std::ranges::lexicographical_compare(previous, content)) {
      return invalid_bundle("expected sorted rows, got row %zu empty or out of order", index);
    }
    previous = content;
  }
  return ok();
}

Status Tables::check_scores() const {
  const std::size_t count = pieces().empty() ? 0 : pieces().size() + 1;
  ACTUON_TRY(check_range("rows", words_[kScores].size() / 2, count, count));
  for (std::size_t row = 0; row < count; ++row) {
    if (!std::isfinite(score(row))) {
      return invalid_bundle("row %zu: expected a finite number, got %g", row, score(row));
    }
  }
  return ok();
}

Status Tables::check_rewrites() const {
  ACTUON_TRY(check_range("rows", rewrites().size(), 0, kMaxRewrites));
  for (const TaskRewrite& rewrite : rewrites()) {
    if (const auto place = static_cast<std::uint32_t>(rewrite.place); place >= kRewritePlaceCount) {
      return unsupported("expected places below %u, got %u; update Actuon", kRewritePlaceCount,
                         place);
    }
    ACTUON_TRY(check_range("pattern", rewrite.pattern.count, 1, kMaxPatternCharacters));
    ACTUON_TRY(check_range("replacement", rewrite.replacement.count, 0, rewrite.pattern.count - 1));
  }
  return ok();
}

Status Tables::check_state() const {
  const std::size_t joints = directions().size();
  if (settings().state_input == kNone) {
    return check_range("joints without a state", joints, 0, 0);
  }
  ACTUON_TRY(check_range("joints", joints, 1, kMaxCapacity));
  ACTUON_TRY(check_range("labels", labels().size(), 1, kMaxCapacity));
  ACTUON_TRY(check_range("longest label", settings().longest_label, 0, labels().size() - 1));
  const std::uint64_t count = std::uint64_t{joints} * (labels().size() - 1);
  ACTUON_TRY(check_range("thresholds", words_[kThresholds].size(), count, count));
  for (std::size_t joint = 0; joint < joints; ++joint) {
    const std::int32_t direction = directions()[joint];
    if (direction != 1 && direction != -1) {
      return invalid_bundle("joint %zu: expected a direction of 1 or -1, got %d", joint, direction);
    }
    if (!std::ranges::is_sorted(thresholds(joint))) {
      return invalid_bundle("joint %zu: expected sorted thresholds, got one out of order", joint);
    }
  }
  return ok();
}

}  // namespace actuon::text
