// Tasks at run time, in both modes.
#include <doctest/doctest.h>

#include <functional>
#include <limits>

#include "tests/core/control/instructed_loop.h"

namespace actuon::testing {
namespace {

float token_of(char letter) {
  return static_cast<float>(letter - 'a' + 1);
}

TEST_CASE_FIXTURE(InstructedLoop, "a policy that reads text computes nothing until it has a task") {
  SUBCASE("synchronous") {}
  SUBCASE("asynchronous") {
    control.asynchronous = 1;
  }
  start();
  const int warm_up_runs = gate.runs();
  CHECK((info().reads_text == 1 && info().fixed_task == nullptr && info().prompt_tokens == 4));
  CHECK(info().max_task_bytes == Instructed::kMaxTaskBytes);
  CHECK((try_step(0) == ACTUON_INVALID_ARGUMENT && firmware.said("reads text; got none")));
  CHECK((set_task(nullptr) == ACTUON_INVALID_ARGUMENT && firmware.said("task is null")));
  CHECK((gate.runs() == warm_up_runs && counters().faults == 0));
  REQUIRE(set_task("") == ACTUON_OK);
  CHECK(try_step(0) == ACTUON_OK);
}

TEST_CASE_FIXTURE(InstructedLoop,
                  "a new task leaves the planned actions, and leads the next chunk") {
  start();
  std::string task = "abc";
  REQUIRE(actuon_reset(firmware.policy, 0, task.c_str(), nullptr) == ACTUON_OK);
  task.assign("zzz");
  CHECK((*step(0))[0] == token_of('a'));
  REQUIRE(set_task("xy") == ACTUON_OK);
  CHECK((*step(1))[0] == token_of('b'));
  CHECK((*step(2))[0] == token_of('c'));
  CHECK((*step(3))[0] == token_of('x'));
  CHECK(prompt() == "xy");
}

TEST_CASE_FIXTURE(InstructedLoop, "the prompt's method runs only for a new prompt or episode") {
  start();
  const auto runs_for = [&](const char* task) {
    const int before = gate.runs();
    REQUIRE(set_task(task) == ACTUON_OK);
    CHECK(prompt() == task);
    return gate.runs() - before;
  };
  CHECK(runs_for("") == 2);  // The warm-up's prompt, whose results a reset has cleared.
  CHECK(runs_for("abc") == 2);
  CHECK(runs_for("abc") == 1);
  CHECK(runs_for("ab") == 2);
  reset();
  CHECK(prompt() == "ab");
}

TEST_CASE_FIXTURE(InstructedLoop, "a refused task leaves the task and the episode as they were") {
  start();
  REQUIRE(set_task("abc") == ACTUON_OK);
  step(0);
  const std::pair<const char*, const char*> refusals[] = {
      {"abcde", "at most 4 tokens, got 5"},
      {"abcdefghijklmnopq", "at most 16 bytes, got 17"},
      {"a\xff", "UTF-8"}};
  for (const auto& refusal : refusals) {
    CHECK((set_task(refusal.first) == ACTUON_INVALID_ARGUMENT && firmware.said(refusal.second)));
    CHECK(actuon_reset(firmware.policy, 0, refusal.first, nullptr) == ACTUON_INVALID_ARGUMENT);
  }
  CHECK((*step(1))[0] == token_of('b'));
  CHECK(prompt() == "abc");
}

TEST_CASE("a prompt holds the latest state, and a task must leave room for it") {
  Instructed bundle(/*holds_state=*/true);
  SUBCASE("with no history") {}
  SUBCASE("with a history") {
    bundle.inputs[ToyBundle::kState].history = 3;
    bundle.buffers[ToyBundle::kState].elements = 6;
  }
  InstructedLoop loop(bundle);
  loop.start();
  CHECK((loop.set_task("abc") == ACTUON_INVALID_ARGUMENT && loop.firmware.said("4 tokens, got 5")));
  REQUIRE(loop.set_task("ab") == ACTUON_OK);
  CHECK(loop.prompt() == "abpp");
  loop.firmware.state = {-1, 1};
  CHECK(loop.prompt() == "abnp");
  loop.firmware.state = {1, std::numeric_limits<float>::infinity()};
  CHECK((loop.predict() == ACTUON_INVALID_ARGUMENT && loop.firmware.said("finite")));
  loop.firmware.state = {1, -1};
  CHECK(loop.prompt() == "abpn");
}

TEST_CASE("a bundle with a fixed task takes that or none") {
  Instructed with_prompt(/*holds_state=*/true);
  ToyBundle without_prompt;
  for (ToyBundle* bundle : {static_cast<ToyBundle*>(&with_prompt), &without_prompt}) {
    bundle->signature.fixed_task = "g";
    Loop loop(*bundle);
    loop.start();
    actuon_model_info info = ACTUON_INIT(actuon_model_info);
    REQUIRE(actuon_model_describe(loop.firmware.model, &info, nullptr) == ACTUON_OK);
    CHECK((info.reads_text == 1 && std::string(info.fixed_task) == "g"));
    CHECK((*loop.step(0))[0] == bundle->test_answer[0]);
    CHECK(actuon_reset(loop.firmware.policy, 0, "g", nullptr) == ACTUON_OK);
    CHECK(actuon_set_task(loop.firmware.policy, "h", &loop.firmware.error) ==
          ACTUON_INVALID_ARGUMENT);
    CHECK(loop.firmware.said(R"(expected "g", to which this bundle is fixed, got "h")"));
    CHECK((*loop.step(0))[0] == bundle->test_answer[0]);
  }
}

TEST_CASE_FIXTURE(InstructedLoop, "a self-test follows its own tasks, and leaves the policy's") {
  firmware.options.flags = ACTUON_KEEP_TEST_CASES;
  start();
  CHECK(actuon_self_test(firmware.policy, nullptr, nullptr) == ACTUON_OK);
  CHECK(predict() == ACTUON_INVALID_ARGUMENT);
  REQUIRE(set_task("xyz") == ACTUON_OK);
  CHECK(actuon_self_test(firmware.policy, nullptr, nullptr) == ACTUON_OK);
  CHECK(prompt() == "xyz");
}

TEST_CASE("a chunk in flight keeps the task and the state that it started with") {
  InstructedLoop loop(Instructed(/*holds_state=*/true));
  loop.start_asynchronous();
  REQUIRE(loop.set_task("a") == ACTUON_OK);
  loop.step(0);
  loop.gate.await_arrival();
  // The worker is busy with the discarded chunk, so it has not yet looked at the next.
  REQUIRE(actuon_reset(loop.firmware.policy, 0, "bc", nullptr) == ACTUON_OK);
  loop.firmware.state = {-1, 1};
  loop.step(0);
  REQUIRE(loop.set_task("xy") == ACTUON_OK);
  loop.firmware.state = {1, -1};
  loop.gate.lift();
  loop.await_worker();
  CHECK((*loop.step(1))[0] == token_of('c'));
  CHECK((*loop.step(2))[0] == token_of('n'));
  loop.await_worker();
  CHECK((*loop.step(3))[0] == token_of('y'));
  CHECK((*loop.step(4))[0] == token_of('p'));
}

TEST_CASE_FIXTURE(InstructedLoop, "however the threads meet, a chunk has the task of its start") {
  control.asynchronous = 1;
  firmware.options.timeout_ns = INT64_MAX;
  start();
  char in_flight = 0;
  char playing = 0;
  for (std::uint64_t tick = 0; tick < 3000; ++tick) {
    const auto letter = static_cast<char>('a' + tick % 26);
    REQUIRE(set_task(std::string(4, letter).c_str()) == ACTUON_OK);
    const std::optional<Action> action = step(tick);
    playing = result.handed_over != 0 ? in_flight : playing;
    in_flight = result.started_chunk != 0 ? letter : in_flight;
    REQUIRE((!action || (*action)[0] == token_of(playing)));
    if (tick % 100 > 90) {
      await_worker();
    }
  }
  CHECK((counters().actions >= 100 && gate.calls_by_owner() == 0));
}

TEST_CASE("a bundle whose text, prompt, guidance and schedule do not agree is refused") {
  using Spoil = std::function<void(Instructed&)>;
  const std::pair<const char*, Spoil> spoilers[] = {
      {"got only the prompt", [](Instructed& toy) { toy.text.clear(); }},
      {"a prompt of 4 tokens, as the program reads; got 5",
       [](Instructed& toy) { toy.set_text(text::kNone, 5); }},
      {"input 0, which is not a vector of 2", [](Instructed& toy) { toy.set_text(0); }},
      {"input 9, which is not a vector of 2", [](Instructed& toy) { toy.set_text(9); }},
      {"serves two purposes",
       [](Instructed& toy) { toy.signature.prompt.mask = Instructed::kWeights; }},
      {"guidance: buffer 9",
       [](Instructed& toy) { toy.signature.guidance.previous = Instructed::kWeights; }},
      {"a positive max_weight",
       [](Instructed& toy) { toy.signature.guidance.defaults.max_weight = 0; }},
      {"but reads another input", [](Instructed& toy) { toy.entries[0].method = 0; }},
      {"but after the chunk", [](Instructed& toy) { std::swap(toy.entries[0], toy.entries[1]); }},
      {"first tick: task: expected a prompt of at most 4",
       [](Instructed& toy) { toy.test_task = "abcde"; }},
      {"another task than the bundle", [](Instructed& toy) { toy.signature.fixed_task = "h"; }},
      {"signature: task: expected a prompt of at most 4",
       [](Instructed& toy) { toy.signature.fixed_task = toy.test_task = "abcde"; }},
  };
  for (const auto& spoiler : spoilers) {
    Instructed toy;
    spoiler.second(toy);
    ToyFirmware firmware(toy.bytes());
    CHECK(actuon_check(&firmware.source, nullptr, 0, &firmware.error) == ACTUON_INVALID_BUNDLE);
    CHECK(firmware.said(spoiler.first));
  }
}

TEST_CASE("text and guidance are required features, and the text is part of the content id") {
  Instructed other;
  other.text.back() = 25;
  InstructedLoop loops[] = {InstructedLoop(), InstructedLoop(other)};
  loops[0].start();
  loops[1].start();
  CHECK(std::string(loops[0].info().content_id) != loops[1].info().content_id);
  CHECK(header_of(loops[0].firmware.bytes).required_features ==
        (kIntegerExpressionsFeature | kTaskFeature | kGuidanceFeature));
}

}  // namespace
}  // namespace actuon::testing
