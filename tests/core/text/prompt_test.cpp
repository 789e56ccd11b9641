// Agreement with the tokenizers library and with LeRobot is tested from Python.
#include "core/text/prompt.h"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <string>
#include <vector>

#include "core/memory/arena.h"
#include "core/text/normaliser.h"
#include "tests/core/text/toy_tables.h"
#include "tools/heap/heap.h"

namespace actuon::text {
namespace {

using Tokens = std::vector<std::int32_t>;

constexpr std::array<float, 2> kShortestState{-1, 1};

/// Bytes that end at a page which faults when it is touched.
class Fenced {
 public:
  explicit Fenced(std::size_t size) {
    const std::size_t page = ::getpagesize();
    const std::size_t usable = align_up(size, page);
    void* start = ::mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(start != MAP_FAILED);
    REQUIRE(::mprotect(start, usable, PROT_READ | PROT_WRITE) == 0);
    mapping_ = {static_cast<std::byte*>(start), usable + page};
    bytes_ = mapping_.subspan(usable - size, size);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { ::munmap(mapping_.data(), mapping_.size()); }

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

/// A section, verified if it can be, with all that it needs to run.
struct Opened {
  explicit Opened(const Words& words = Toy().section())
      : section(words.size() * sizeof(std::uint32_t)),
        verified(copy_and_verify(words, section.bytes())),
        scratch(verified.ok() ? prompt().scratch_bytes() : 0),
        tokens(verified.ok() ? prompt().length() : 0, -1),
        mask(tokens.size(), -1) {}

  static Result<Prompt> copy_and_verify(const Words& words, std::span<std::byte> place) {
    std::ranges::copy(std::as_bytes(std::span(words)), place.begin());
    return Prompt::verify(place);
  }

  const Prompt& prompt() const { return verified.value(); }
  Status check(std::string_view task) const { return prompt().check_task(task, scratch.bytes()); }
  Status build(std::string_view task, std::span<const float> state = kShortestState) {
    return prompt().build(task, state, tokens, mask, scratch.bytes());
  }

  Tokens unpadded(std::string_view task, std::array<float, 2> state = kShortestState) {
    REQUIRE(build(task, state).ok());
    return {tokens.begin(), std::ranges::find(tokens, kPad)};
  }

  Fenced section;
  Result<Prompt> verified;
  Fenced scratch;
  Tokens tokens;
  std::vector<float> mask;
};

std::string message_of(const Status& status) {
  return status.message();
}

TEST_CASE("a prompt describes itself") {
  const Opened toy;
  REQUIRE(message_of(toy.verified.status()).empty());
  CHECK(toy.prompt().length() == kLength);
  CHECK(toy.prompt().vocabulary_size() == kTokenCount);
  CHECK(toy.prompt().max_task_bytes() == 64);
  CHECK(toy.prompt().state_input() == 3);
  CHECK(toy.prompt().state_size() == 2);
}

TEST_CASE("a task is cleaned, normalised, split, merged and padded") {
  Opened toy;
  CHECK(toy.unpadded(kTask) == Tokens{kBegin, kShort, kLong, kAcute, kByte, kLastByte, kFolded,
                                      kByte, kByte, kByte, kColon, kZero, kZero, kEnd});
  CHECK(toy.unpadded("ababab_aab") ==
        Tokens{kBegin, kAbab, kAb, kA, kAb, kColon, kZero, kZero, kEnd});
  CHECK(toy.mask == std::vector<float>{1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0});
}

TEST_CASE("marked words are spelled in the best pieces, and of equals the longest comes last") {
  Opened toy(Toy::with_pieces().section());
  CHECK(toy.unpadded("abab \u2581\u2581a") ==
        Tokens{kBegin, kByte, kAb, kAb, kByte, kByte, kA, kColon, kZero, kZero, kEnd});
}

TEST_CASE("an unknown character has its own score, and a run of them is one token") {
  Opened toy(Toy::with_pieces().section());
  CHECK(toy.unpadded("??cbdb") ==
        Tokens{kBegin, kByte, kUnknown, kB, kFolded, kColon, kZero, kZero, kEnd});
}

TEST_CASE("faulty pieces, scores and marking are refused by name") {
  const auto refusal = [](auto damage) {
    Toy toy = Toy::with_pieces();
    damage(toy.tables);
    return message_of(Opened(toy.section()).verified.status());
  };
  CHECK(refusal([](auto& tables) { tables[kPieces][2] = kNone; }) ==
        "text: pieces: row 0, field 2: expected a token, got 4294967295");
  CHECK(refusal([](auto& tables) { tables[kPieces][7] = 1; }) ==
        "text: pieces: expected sorted rows, got row 2 empty or out of order");
  CHECK(refusal([](auto& tables) { tables[kScores].resize(20); }) ==
        "text: scores: rows: expected 11 to 11, got 10");
  CHECK(refusal([](auto& tables) { tables[kPieces].clear(); }) ==
        "text: scores: rows: expected 0 to 0, got 11");
  CHECK(refusal([](auto& tables) { tables[kScores].back() = 0xfff00000; }) ==
        "text: scores: row 10: expected a finite number, got -inf");
  CHECK(refusal([](auto& tables) { tables[kSplitters].push_back(0); }) ==
        "text: splitters: expected none after 5, got one");
}

TEST_CASE("a task's characters are edited by range, and some refuse it") {
  Opened toy;
  CHECK(toy.unpadded("a#$%bB") == toy.unpadded("abb b"));
  CHECK(toy.unpadded("a&b") != toy.unpadded("ab"));
  CHECK(message_of(toy.check("a\u03a3")) ==
        "task: expected no U+03A3, which the bundle cannot clean");
}

TEST_CASE("an edited task is rewritten at its start, within and at its end, and then blanked") {
  Opened toy;
  CHECK(toy.unpadded("a~~~b") == toy.unpadded("a~b"));
  CHECK(toy.unpadded("a~b") != toy.unpadded("ab"));
  CHECK(toy.unpadded("B~B~a") == toy.unpadded("a"));
  CHECK(toy.unpadded("aB~a") == toy.unpadded("ab b~a"));
  CHECK(toy.unpadded("b~^^~~") == toy.unpadded("b~a"));
  CHECK(toy.check("a^").ok());
  CHECK(message_of(toy.check("B~^a")) ==
        "task: expected text that the bundle can clean; reword its start");
}

TEST_CASE("a rewrite that does not shorten the task, or has an unknown place, is refused") {
  Toy toy;
  toy.tables[kTaskRewrites][5] = 2;
  CHECK(message_of(Opened(toy.section()).verified.status()) ==
        "text: task rewrites: replacement: expected 0 to 1, got 2");
  toy = Toy();
  toy.tables[kTaskRewrites][0] = kRewritePlaceCount;
  CHECK(Opened(toy.section()).verified.status().code() == Code::Unsupported);
}

TEST_CASE("where a task is needed, one of which nothing is left is refused") {
  Toy tables;
  tables.tables[kSettings][0] |= kNeedsTask;
  Opened toy(tables.section());
  CHECK(toy.check("#a").ok());
  // Warming up has no task.
  CHECK(toy.build("").ok());
  for (const char* task : {"", "  ", "#%"}) {
    CHECK(message_of(toy.check(task)) ==
          "task: expected some text that the policy reads, got none");
  }
}

TEST_CASE("a bin begins at its threshold, in either direction and for either zero") {
  constexpr float kTiny = std::numeric_limits<float>::denorm_min();
  Opened toy;
  CHECK(toy.unpadded("", {-kTiny, kTiny}) == Tokens{kBegin, kColon, kZero, kZero, kEnd});
  CHECK(toy.unpadded("", {-0.0F, 0.0F}) == Tokens{kBegin, kColon, kOne, kOne, kEnd});
  CHECK(toy.unpadded("", {1, -0.99999994F}) == Tokens{kBegin, kColon, kOne, kZero, kOne, kEnd});
  CHECK(toy.unpadded("", {0.99999994F, -1}) == Tokens{kBegin, kColon, kOne, kOne, kZero, kEnd});
}

TEST_CASE("a task that fits with this state but not with every state is refused") {
  Opened toy;
  CHECK(toy.check("bbbbbbbbb").ok());
  CHECK(toy.build("bbbbbbbbbb").ok());
  const Status status = toy.check("bbbbbbbbbb");
  CHECK(status.code() == Code::InvalidArgument);
  CHECK(message_of(status) ==
        "task: expected a prompt of at most 16 tokens, got 17 with the longest state");
  CHECK(toy.check(std::string(64, ' ')).ok());
  CHECK(message_of(toy.check(std::string(65, ' '))) == "task: expected at most 64 bytes, got 65");
}

TEST_CASE("malformed UTF-8 is refused with its offset") {
  const Opened toy;
  for (const char* malformed :
       {"\x80", "\xc3", "\xc3!", "\xc0\x80", "\xc1\xbf", "\xe0\x9f\xbf", "\xe2\x82", "\xed\xa0\x80",
        "\xed\xbf\xbf", "\xf0\x8f\xbf\xbf", "\xf4\x90\x80\x80", "\xf8\x88\x80\x80\x80", "\xff"}) {
    const Status status = toy.check(std::string("a\u00e1") + malformed);
    CHECK(status.code() == Code::InvalidArgument);
    CHECK(message_of(status).starts_with(
        "task: expected UTF-8, got a malformed character at byte 3"));
  }
  for (const char* edge : {"\x7f", "\xc2\x80", "\xe0\xa0\x80", "\xed\x9f\xbf", "\xee\x80\x80",
                           "\xf0\x90\x80\x80", "\xf4\x8f\xbf\xbf"}) {
    CHECK(toy.check(edge).ok());
  }
}

TEST_CASE("a refused build leaves the last tokens") {
  Opened toy;
  REQUIRE(toy.build("ab").ok());
  const Tokens tokens = toy.tokens;
  const std::vector<float> mask = toy.mask;
  const std::array<float, 2> infinite{0, std::numeric_limits<float>::infinity()};
  CHECK(message_of(toy.build("b", infinite)) ==
        "state: expected finite values, got inf at index 1");
  CHECK(message_of(toy.build("b", {})) == "state: expected 2 values, got 0");
  CHECK(message_of(toy.build(std::string(20, 'b'))) ==
        "task: expected a prompt of at most 16 tokens, got 25");
  const std::span<std::byte> scratch = toy.scratch.bytes();
  CHECK(!toy.prompt().build("b", kShortestState, toy.tokens, toy.mask, scratch.subspan(1)).ok());
  CHECK(!toy.prompt().build("b", kShortestState, toy.tokens, {}, scratch).ok());
  CHECK(toy.tokens == tokens);
  CHECK(toy.mask == mask);
}

TEST_CASE("verifying, checking and building never call the heap") {
  Opened toy;
  Opened marked(Toy::with_pieces().section());
  const std::optional<std::uint64_t> before = heap::calls();
  const bool well = Prompt::verify(toy.section.bytes()).ok() && toy.check(kTask).ok() &&
                    toy.build(kTask).ok() && !toy.check("\xff").ok() &&
                    Prompt::verify(marked.section.bytes()).ok() && marked.build("ab ?").ok();
  const std::optional<std::uint64_t> after = heap::calls();
  CHECK(well);
  WARN_MESSAGE(before.has_value(), "a sanitizer owns the heap, so calls are not counted");
  CHECK(before != 0U);
  CHECK(after == before);
}

TEST_CASE("a section from a later release asks for an update") {
  const auto code_of = [](const Toy& toy) {
    return Opened(toy.section()).verified.status().code();
  };
  Toy toy;
  toy.tables.emplace_back();
  CHECK(code_of(toy) == Code::Ok);
  toy.tables.back() = {1};
  CHECK(code_of(toy) == Code::Unsupported);
  toy = Toy();
  toy.tables[kSettings][0] |= kKnownFlags + 1;
  CHECK(code_of(toy) == Code::Unsupported);
  toy = Toy();
  toy.tables[kSplitters][0] = kSplitterCount;
  CHECK(code_of(toy) == Code::Unsupported);
  Words words = Toy().section();
  ++words[0];
  CHECK(message_of(Opened(words).verified.status()) ==
        "text: expected version 1, got 2; update Actuon");
}

TEST_CASE("a faulty table is refused by name") {
  const auto refusal = [](Table table, std::size_t word, std::uint32_t value) {
    Toy toy;
    toy.tables[table][word] = value;
    const Status status = Opened(toy.section()).verified.status();
    CHECK(status.code() == Code::InvalidBundle);
    return message_of(status);
  };
  CHECK(refusal(kMerges, 7, kTokenCount) ==
        "text: merges: row 1, field 3: expected a token, got 17");
  CHECK(refusal(kMerges, 4, kPad) == "text: merges: expected sorted rows, got row 1 out of order");
  CHECK(refusal(kCharacters, 0, 0xd800).starts_with("text: characters: row 0"));
  CHECK(refusal(kLabels, 0, kNone).starts_with("text: labels: row 0"));
  CHECK(refusal(kRawTokens, 1, 0).starts_with("text: raw tokens: expected sorted rows"));
  CHECK(refusal(kThresholds, 3, kNone).starts_with("text: joint 1: expected sorted thresholds"));
  CHECK(refusal(kDirections, 0, 2).starts_with("text: joint 0: expected a direction"));
  CHECK(refusal(kSettings, 8, 3) == "text: longest label: expected 0 to 2, got 3");
}

TEST_CASE("a section that is cut short or out of line is refused") {
  const Words words = Toy().section();
  for (std::size_t size = 0; size < words.size(); ++size) {
    CHECK(!Opened({words.begin(), words.begin() + size}).verified.ok());
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span(words));
  CHECK(!Prompt::verify(bytes.first(bytes.size() - 1)).ok());
  CHECK(Prompt::verify(bytes.subspan(1, 400)).status().code() == Code::InvalidArgument);
}

TEST_CASE("a section that understates its capacity fails, and gives no shortened prompt") {
  // Each decomposes into two characters, and five more follow the task.
  const std::string task = "\u00c1\u00c1\u00c1\u00c1\u00c1\u00c1\u00c1\u00c1";
  const Tokens expected = Opened().unpadded(task);
  for (std::uint32_t capacity = task.size(); capacity < 32; ++capacity) {
    Toy toy;
    toy.tables[kSettings][2] = task.size();
    toy.tables[kSettings][3] = capacity;
    Opened opened(toy.section());
    if (capacity < 21) {
      CHECK(opened.build(task).code() == Code::InvalidBundle);
    } else {
      CHECK(opened.unpadded(task) == expected);
    }
  }
}

TEST_CASE("a string that is sought at every place has a limit") {
  const auto refusal = [](Table table, std::size_t slice, std::uint32_t count) {
    Toy toy;
    toy.tables[table][slice] = toy.tables[kCharacters].size();
    toy.tables[table][slice + 1] = count;
    toy.tables[kCharacters].insert(toy.tables[kCharacters].end(), count, '~');
    return message_of(Opened(toy.section()).verified.status());
  };
  for (const auto& [table, slice] : {std::pair{kSettings, offsetof(Settings, stripped) / 4},
                                     {kSettings, offsetof(Settings, blanked) / 4},
                                     {kNormalisedTokens, 0}}) {
    CHECK(refusal(table, slice, kMaxSoughtCharacters).empty());
    CHECK(refusal(table, slice, kMaxSoughtCharacters + 1).ends_with("0 to 1024, got 1025"));
  }
}

TEST_CASE("a run of marks as long as a task can be is put in order") {
  constexpr std::size_t kEach = 200'000;
  const Words words = Toy().section();
  const Result<Tables> tables = Tables::verify(std::as_bytes(std::span(words)));
  REQUIRE(tables.ok());
  const std::u32string high(kEach, U'\u0301');
  const std::u32string low(kEach, U'\u0323');
  std::u32string scratch(kMaxCapacity, 0);
  std::u32string output(kMaxCapacity, 0);
  const std::optional<Text> ordered =
      normalise(tables.value(), U"b" + high + low + U"b" + high + low, scratch, output);
  REQUIRE(ordered.has_value());
  CHECK(std::ranges::equal(*ordered, U"b" + low + high + U"b" + low + high));
}

TEST_CASE("no damaged word makes a prompt leave its memory or its vocabulary") {
  Words whole;
  SUBCASE("of BPE") {
    whole = Toy().section();
  }
  SUBCASE("of a unigram model") {
    whole = Toy::with_pieces().section();
  }
  int built = 0;
  int refused = 0;
  for (std::size_t place = 0; place < whole.size(); ++place) {
    for (const std::uint32_t value :
         {0U, 1U, whole[place] - 1, whole[place] + 1, 300U, 0x7fffffffU, 0x80000000U, kNone}) {
      Words words = whole;
      words[place] = value;
      Opened opened(words);
      if (!opened.verified.ok()) {
        ++refused;
        continue;
      }
      for (const std::string_view task : {kTask, std::string_view("abababab 01")}) {
        if (opened.check(task).ok() && opened.build(task).ok()) {
          ++built;
          const auto [least, most] = std::ranges::minmax(opened.tokens);
          CHECK(least >= 0);
          CHECK(static_cast<std::size_t>(most) < opened.prompt().vocabulary_size());
        }
      }
    }
  }
  CHECK(built > 1000);
  CHECK(refused > 1000);
}

}  // namespace
}  // namespace actuon::text
