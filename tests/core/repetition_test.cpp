// Repeated methods, checks and hints.
#include <doctest/doctest.h>

#include <functional>

#include "tests/core/toy_bundle.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

/// It counts from 0 until it reaches the first state value, in at most 5 runs. Each action is that
/// count plus the hint. The second state value is its one check.
struct Counting : ToyBundle {
  enum : BufferId { kCount = kChunk + 1, kNext, kDone, kFailed, kHints };

  Counting() {
    for (const BufferKind kind : {BufferKind::State, BufferKind::Activation, BufferKind::Output,
                                  BufferKind::Output, BufferKind::Input}) {
      buffers.push_back({kind, DType::F32, 1});
    }
    const auto one = [](BufferId buffer, std::int64_t offset = 0) {
      return dense_view(buffer, DType::F32, {1}, offset);
    };
    const auto spread = [](BufferId buffer) { return View{buffer, DType::F32, 0, {8}, {0}}; };
    const Pointwise zero = expression({{Opcode::Input}, {.constant = 0}});
    const Pointwise advance = expression({{Opcode::Input}, {.constant = 1}, {Opcode::Add, 0, 1}});
    const auto binary = [](Opcode opcode) {
      return expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {opcode, 0, 1}});
    };
    methods = {{make_step(zero, {one(kRamp)}, one(kCount))},
               {make_step(advance, {one(kCount)}, one(kNext)),
                make_step(binary(Opcode::Equal), {one(kNext), one(kState)}, one(kDone)),
                make_step(Copy{}, {one(kNext)}, one(kCount))},
               {make_step(Copy{}, {one(kState, 1)}, one(kFailed)),
                make_step(binary(Opcode::Add), {spread(kCount), spread(kHints)},
                          dense_view(kChunk, DType::F32, {8}))}};
    entries = {{Trigger::Chunk, 0}, {Trigger::Chunk, 1, kDone, 5}, {Trigger::Chunk, 2}};
    schedule.actions_per_chunk = 1;
    signature.checks = {kFailed, reasons};
    signature.hints_buffer = kHints;
    has_test = false;
  }

  std::vector<const char*> reasons{"the gripper is jammed"};
};

bool is_refused(std::vector<std::byte> bytes, const char* cause) {
  ToyFirmware firmware(std::move(bytes));
  return actuon_check(&firmware.source, nullptr, 0, &firmware.error) == ACTUON_INVALID_BUNDLE &&
         firmware.said(cause);
}

TEST_CASE("a method repeats until its flag is set, or it has had all its runs") {
  ToyFirmware firmware(Counting().bytes());
  REQUIRE(firmware.open() == ACTUON_OK);
  std::uint64_t tick = 0;
  for (const auto& [goal, runs] : {Action{3, 3}, {1, 1}, {9, 5}, {5, 5}}) {
    firmware.state = {goal, 0};
    CHECK(firmware.act(tick++)[0] == runs);
  }
}

TEST_CASE("a failed check gives its reason and no action, until a reset") {
  ToyFirmware firmware(Counting().bytes());
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.state = {2, 1};
  firmware.action = {7, 7};
  CHECK(firmware.step(0) == ACTUON_NON_FINITE_ACTION);
  CHECK(firmware.said("the gripper is jammed; there is no action until a reset"));
  firmware.state = {2, 0};
  CHECK(firmware.step(1) == ACTUON_NON_FINITE_ACTION);
  CHECK(firmware.action == Action{7, 7});
  REQUIRE(actuon_reset(firmware.policy, 0, nullptr, nullptr) == ACTUON_OK);
  CHECK(firmware.act(0)[0] == 2);
}

TEST_CASE("only a test call sees its hints") {
  Counting toy;
  toy.has_test = true;
  toy.signature.checks = {};
  toy.test_hints = {100};
  toy.test_answer = {101, 101};
  ToyFirmware firmware(toy.bytes());
  firmware.options.flags = ACTUON_KEEP_TEST_CASES;
  REQUIRE(firmware.open() == ACTUON_OK);
  actuon_test_report report = ACTUON_INIT(actuon_test_report);
  CHECK(actuon_self_test(firmware.policy, &report, &firmware.error) == ACTUON_OK);
  CHECK(firmware.act(0)[0] == 1);
}

TEST_CASE("a repetition, check or hint that does not fit the program is refused") {
  const std::pair<const char*, std::function<void(Counting&)>> spoilers[] = {
      {"at least once", [](Counting& toy) { toy.entries[1].most_runs = 0; }},
      {"for each chunk", [](Counting& toy) { toy.entries[1].trigger = Trigger::Tick; }},
      {"there is no flag", [](Counting& toy) { toy.entries[0].most_runs = 2; }},
      {"steps over all entries", [](Counting& toy) { toy.entries[1].most_runs = UINT32_MAX; }},
      {"its flag: buffer 4 is not", [](Counting& toy) { toy.entries[1].until = toy.kChunk; }},
      {"its flag: buffer 99", [](Counting& toy) { toy.entries[1].until = 99; }},
      {"its flag: a chunk writes 0", [](Counting& toy) { toy.entries[1].until = toy.kFailed; }},
      {"checks: buffer 5 is not", [](Counting& toy) { toy.signature.checks.buffer = toy.kCount; }},
      {"checks: ", [](Counting& toy) { toy.signature.checks.reasons = {}; }},
      {"checks: a chunk writes 0",
       [](Counting& toy) { toy.methods[2].erase(toy.methods[2].begin()); }},
      {"hints: buffer 7 is not", [](Counting& toy) { toy.signature.hints_buffer = toy.kDone; }},
      {"buffer 1 serves two", [](Counting& toy) { toy.signature.hints_buffer = toy.kState; }},
      {"expected 1 hints or none, got 2",
       [](Counting& toy) {
         toy.has_test = true;
         toy.test_hints = {1, 2};
       }},
  };
  for (const auto& [cause, spoil] : spoilers) {
    Counting toy;
    spoil(toy);
    CHECK(is_refused(toy.bytes(), cause));
  }
}

TEST_CASE("the header names each of these features, and may not leave one out") {
  int bit = kFirstNamedFeature;
  for (const std::string name : {"repeated methods", "checks", "hints"}) {
    std::vector<std::byte> bytes = Counting().bytes();
    CHECK(header_of(bytes).feature_names[bit - kFirstNamedFeature].data() == name);
    header_of(bytes).required_features ^= std::uint64_t{1} << bit++;
    reseal(bytes);
    CHECK(is_refused(bytes, ("it has " + name + ", but its header").c_str()));
  }
  std::vector<std::byte> plain = ToyBundle().bytes();
  CHECK(header_of(plain).required_features == 0);
  CHECK(header_of(plain).feature_names == Header{}.feature_names);
}

}  // namespace
}  // namespace actuon::testing
