#include <doctest/doctest.h>

#include <cmath>
#include <functional>

#include "tests/core/toy_bundle.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

actuon_counters counters_of(const ToyFirmware& firmware) {
  actuon_counters counters = ACTUON_INIT(actuon_counters);
  REQUIRE(actuon_read_counters(firmware.policy, &counters, nullptr) == ACTUON_OK);
  return counters;
}

TEST_CASE("a chunk plays for its number of actions, and a reset discards it") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  CHECK(firmware.act(7) == Action{1, 2});
  CHECK((firmware.result.freshness == ACTUON_FRESH && firmware.result.computed_chunk == 1));

  std::array<float, 4> rest{};
  std::size_t count = 0;
  CHECK(actuon_read_remaining(firmware.policy, rest.data(), 3, &count, nullptr) != ACTUON_OK);
  CHECK(actuon_read_remaining(firmware.policy, rest.data(), 4, &count, nullptr) == ACTUON_OK);
  CHECK((count == 2 && firmware.result.remaining == 2 && rest == std::array<float, 4>{2, 4, 3, 6}));

  firmware.state = {10, 20};
  CHECK(firmware.act(8) == Action{2, 4});
  CHECK(firmware.result.computed_chunk == 0);
  CHECK(firmware.act(9) == Action{3, 6});
  CHECK(firmware.act(10) == Action{10, 20});
  firmware.state = {5, 6};
  REQUIRE(actuon_reset(firmware.policy, 0, nullptr, nullptr) == ACTUON_OK);
  CHECK(firmware.act(0) == Action{5, 6});
  CHECK(counters_of(firmware).actions == 5);
  CHECK(counters_of(firmware).chunks == 3);
}

TEST_CASE("a short first chunk plays fewer actions, once in each episode") {
  ToyBundle toy;
  toy.schedule.actions_in_first_chunk = 2;
  ToyFirmware firmware(toy.bytes());
  REQUIRE(firmware.open() == ACTUON_OK);
  for (int episode = 0; episode < 2; ++episode) {
    std::vector<float> played;
    for (std::uint64_t tick = 0; tick < 9; ++tick) {
      played.push_back(firmware.act(tick)[0]);
    }
    CHECK(played == std::vector<float>{1, 2, 1, 2, 3, 1, 2, 3, 1});
    REQUIRE(actuon_reset(firmware.policy, 0, nullptr, nullptr) == ACTUON_OK);
  }
}

TEST_CASE("the actions of skipped ticks are dropped") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.act(0);
  CHECK(firmware.act(2) == Action{3, 6});
  CHECK(counters_of(firmware).skipped_ticks == 1);
  firmware.act(3);
  firmware.state = {10, 20};
  CHECK(firmware.act(UINT64_MAX) == Action{10, 20});
}

TEST_CASE("predicting a chunk leaves the planned actions alone") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.act(0);
  firmware.state = {10, 20};
  std::array<float, 8> chunk{};
  actuon_guidance guidance = ACTUON_INIT(actuon_guidance);
  const auto predict = [&](std::size_t capacity) {
    return actuon_predict_chunk(firmware.policy, &firmware.observation, &guidance, chunk.data(),
                                capacity, &firmware.error);
  };
  CHECK(predict(8) == ACTUON_OK);
  CHECK(chunk == std::array<float, 8>{10, 20, 20, 40, 30, 60, 40, 80});
  CHECK((predict(7) == ACTUON_INVALID_ARGUMENT && firmware.said("room for 8 floats, got 7")));
  guidance.delay = 2;
  CHECK((predict(8) == ACTUON_INVALID_ARGUMENT && firmware.said("no real-time chunking")));
  CHECK(firmware.act(1) == Action{2, 4});
}

TEST_CASE("ensembling weighs every prediction of a tick, the oldest first") {
  ToyBundle toy;
  toy.schedule = {.playback = Playback::Ensemble, .ensemble_coefficient = 0.5f};
  ToyFirmware firmware(toy.bytes());
  REQUIRE(firmware.open() == ACTUON_OK);
  const auto state_at = [](int tick) { return static_cast<float>(1 + tick * tick); };
  std::vector<int> seen;
  for (const int tick : {0, 1, 2, 3, 4, 5, 7, 8, 20, 21}) {
    seen.push_back(tick);
    double sum = 0;
    double total = 0;
    int age_rank = 0;
    for (const int start : seen) {
      if (tick - start < 4) {
        const double weight = std::exp(-0.5 * age_rank++);
        sum += weight * (tick - start + 1) * state_at(start);
        total += weight;
      }
    }
    firmware.state[0] = state_at(tick);
    CHECK(firmware.act(tick)[0] == static_cast<float>(sum / total));
  }
}

TEST_CASE("each trigger runs its method when it is due, on state that a reset clears") {
  // Each method adds its own power of ten to a tally, which is then the chunk.
  ToyBundle toy;
  const auto add_buffer = [&](BufferKind kind) {
    toy.buffers.push_back({kind, DType::F32, 8});
    return dense_view(toy.buffers.size() - 1, DType::F32, {4, 2});
  };
  const View tally = add_buffer(BufferKind::State);
  toy.methods.clear();
  toy.entries.clear();
  float amount = 1;
  for (const Trigger trigger :
       {Trigger::Tick, Trigger::FirstChunk, Trigger::Reset, Trigger::Chunk}) {
    const View sum = add_buffer(BufferKind::Activation);
    const auto add = expression({{Opcode::Input}, {.constant = amount}, {Opcode::Add, 0, 1}});
    toy.entries.push_back({trigger, static_cast<MethodId>(toy.methods.size())});
    toy.methods.push_back({toy.make_step(add, {tally}, sum), toy.make_step(Copy{}, {sum}, tally)});
    amount *= 10;
  }
  toy.methods.back().push_back(
      toy.make_step(Copy{}, {tally}, dense_view(ToyBundle::kChunk, DType::F32, {4, 2})));

  ToyFirmware firmware(toy.bytes());
  REQUIRE(firmware.open() == ACTUON_OK);
  for (int episode = 0; episode < 2; ++episode) {
    CHECK(firmware.act(0)[0] == 1111);
    firmware.act(1);
    firmware.act(2);
    CHECK(firmware.act(3)[0] == 2114);
    REQUIRE(actuon_reset(firmware.policy, 0, nullptr, nullptr) == ACTUON_OK);
  }
}

TEST_CASE("a frame is read at its pitch") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.image.pitches[0] = 16;
  firmware.pixels[16 + 7] = 100;
  firmware.pixels[16 + 8] = 200;
  CHECK(firmware.act(0) == Action{101, 202});
}

TEST_CASE("a bad observation is named, gives no action, and leaves the episode as it was") {
  using It = ToyFirmware;
  const std::pair<const char*, void (*)(It&)> spoilers[] = {
      {"state: missing", [](It& it) { it.observation.value_count = 1; }},
      {"camera: given twice", [](It& it) { it.values[1] = it.values[0]; }},
      {"no input 2 of 2", [](It& it) { it.values[1].input = 2; }},
      {"state: expected finite values, got nan at index 1", [](It& it) { it.state[1] = NAN; }},
      {"got inf at index 0", [](It& it) { it.state[0] = INFINITY; }},
      {"state: expected 2 floats, got 1", [](It& it) { it.values[1].value_count = 1; }},
      {"got an image", [](It& it) { it.values[1].image = &it.image; }},
      {"camera: expected a uint8 image, got floats",
       [](It& it) {
         it.values[1].input = 0;
         it.values[0] = it.values[1];
       }},
      {"expected 3x2, got 2x3", [](It& it) { std::swap(it.image.width, it.image.height); }},
      {"expected RGB8, got BGR8", [](It& it) { it.image.format = ACTUON_BGR8; }},
      {"pitch of 9", [](It& it) { it.image.pitches[0] = 8; }},
      {"pitch of 9", [](It& it) { it.image.pitches[0] = static_cast<std::size_t>(-9); }},
      {"planes[0] is null", [](It& it) { it.image.planes[0] = nullptr; }},
      {"reference backend cannot read", [](It& it) { it.image.location = ACTUON_CUDA_MEMORY; }},
      {"ready event", [](It& it) { it.image.ready_event = &it; }},
      {"no random draws", [](It& it) { it.observation.draw_count = 1; }},
      {"ACTUON_INIT", [](It& it) { it.image.size = 8; }},
      {"time went backward", [](It& it) { it.now_ns = -1; }},
  };
  ToyFirmware good;
  REQUIRE(good.open() == ACTUON_OK);
  good.act(0);
  std::uint64_t tick = 1;
  // The spoilers meet ticks that start a chunk, and ticks that do not.
  for (const auto& [cause, spoil] : spoilers) {
    ToyFirmware bad;
    bad.policy = good.policy;
    bad.action = {-7, -7};
    bad.result.freshness = ACTUON_FRESH;
    spoil(bad);
    CHECK(bad.step(tick) == ACTUON_INVALID_ARGUMENT);
    CHECK(bad.said(cause));
    CHECK((bad.action == Action{-7, -7} && bad.result.freshness == ACTUON_NONE));
    CHECK(good.act(tick)[0] == static_cast<float>(tick % 3 + 1));
    ++tick;
  }
  CHECK(counters_of(good).refusals == std::size(spoilers));
}

TEST_CASE("a repeated tick and a task are refused") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.act(4);
  CHECK((firmware.step(4) == ACTUON_INVALID_ARGUMENT && firmware.said("one after 4, got 4")));
  CHECK(actuon_reset(firmware.policy, 0, "wave", &firmware.error) == ACTUON_INVALID_ARGUMENT);
  CHECK(firmware.said("this toy policy reads no text"));
  CHECK(actuon_set_task(firmware.policy, "wave", nullptr) == ACTUON_INVALID_ARGUMENT);
  CHECK(firmware.act(5) == Action{2, 4});
}

TEST_CASE("an output buffer that is null or too small gets an error, and nothing is lost") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.act(0);
  std::function<actuon_status(float*, std::size_t)> call;
  std::string name;
  std::size_t needed = 0;
  std::size_t count = 0;
  SUBCASE("actuon_step") {
    name = "action";
    needed = 2;
    call = [&](float* action, std::size_t capacity) {
      return actuon_step(firmware.policy, &firmware.observation, 1, 0, action, capacity, nullptr,
                         &firmware.error);
    };
  }
  SUBCASE("actuon_read_remaining") {
    name = "actions";
    needed = 4;
    call = [&](float* actions, std::size_t capacity) {
      return actuon_read_remaining(firmware.policy, actions, capacity, &count, &firmware.error);
    };
  }
  SUBCASE("actuon_predict_chunk") {
    name = "chunk";
    needed = 8;
    call = [&](float* chunk, std::size_t capacity) {
      return actuon_predict_chunk(firmware.policy, &firmware.observation, nullptr, chunk, capacity,
                                  &firmware.error);
    };
  }
  const std::vector<float> untouched(needed, -7.f);
  std::vector<float> buffer = untouched;
  const std::string room = "room for " + std::to_string(needed);
  CHECK((call(nullptr, needed) == ACTUON_INVALID_ARGUMENT &&
         firmware.said((name + " is null").c_str())));
  for (const std::size_t capacity : {std::size_t{0}, needed - 1}) {
    CHECK(
        (call(buffer.data(), capacity) == ACTUON_INVALID_ARGUMENT && firmware.said(room.c_str())));
    CHECK(buffer == untouched);
  }
  CHECK(firmware.act(1) == Action{2, 4});
}

TEST_CASE("a chunk with a non-finite value gives no action until a reset") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  firmware.state[1] = 1e38f;
  CHECK(firmware.step(0) == ACTUON_NON_FINITE_ACTION);
  CHECK(firmware.said("inf for joint 1 of action 3"));
  firmware.state[1] = 2;
  CHECK(firmware.step(1) == ACTUON_NON_FINITE_ACTION);
  CHECK((firmware.action == Action{0, 0} && counters_of(firmware).faults == 1));
  REQUIRE(actuon_reset(firmware.policy, 0, nullptr, nullptr) == ACTUON_OK);
  CHECK(firmware.act(0) == Action{1, 2});
}

TEST_CASE("a self-test measures its error in normalised units") {
  const auto self_test = [](float answer, std::uint32_t flags, const char* cause) {
    ToyBundle toy;
    toy.test_answer[0] = answer;
    ToyFirmware firmware(toy.bytes());
    firmware.options.flags = flags;
    REQUIRE(firmware.open() == ACTUON_OK);
    actuon_test_report report = ACTUON_INIT(actuon_test_report);
    const actuon_status status = actuon_self_test(firmware.policy, &report, &firmware.error);
    CHECK(firmware.said(cause));
    CHECK(firmware.act(0) == Action{1, 2});
    return std::pair(status, report);
  };
  const auto [near_status, near] = self_test(1.000009f, ACTUON_KEEP_TEST_CASES, "");
  CHECK((near_status == ACTUON_OK && near.cases == 1 && near.calls == 1));
  CHECK(near.max_error * 1e6 == doctest::Approx(18).epsilon(0.03));
  CHECK(
      self_test(1.000011f, ACTUON_KEEP_TEST_CASES, "first tick, call 0, action 0, joint 0").first ==
      ACTUON_CHECK_FAILED);
  CHECK(self_test(NAN, ACTUON_KEEP_TEST_CASES, "expected nan").first == ACTUON_CHECK_FAILED);
  CHECK(self_test(1, 0, "ACTUON_KEEP_TEST_CASES").first == ACTUON_INVALID_STATE);
}

}  // namespace
}  // namespace actuon::testing
