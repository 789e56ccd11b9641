// Real-time chunking. The weights are compared with LeRobot's from Python.
#include <doctest/doctest.h>

#include <cmath>

#include "tests/core/control/instructed_loop.h"

namespace actuon::testing {
namespace {

/// With a state of 0, an unguided chunk's second joint is 1, 2, 3, 4.
struct Guided : InstructedLoop {
  void begin() {
    firmware.state = {0, 0};
    start();
    REQUIRE(set_task("a") == ACTUON_OK);
  }

  /// Steps once the worker is done, and gives the second joint of all that is planned from then on.
  std::vector<float> planned_at(std::uint64_t tick) {
    await_worker();
    const std::optional<Action> action = step(tick);
    std::size_t count = 0;
    REQUIRE(actuon_read_remaining(firmware.policy, chunk.data(), chunk.size(), &count, nullptr) ==
            ACTUON_OK);
    std::vector<float> planned(result.freshness == ACTUON_FRESH ? 1 : 0,
                               action.value_or(Action())[1]);
    for (std::size_t index = 0; index < count; ++index) {
      planned.push_back(column(1)[index]);
    }
    return planned;
  }

  std::array<float, 10> previous{0, 12, 0, 24, 0, 36, 0, 48};
  actuon_guidance guidance{sizeof(actuon_guidance), previous.data(), 8, 1};
};

TEST_CASE_FIXTURE(Guided, "a previous chunk guides one prediction, as far as it reaches") {
  control.max_guidance_weight = 2;
  control.guidance_horizon = 4;
  begin();
  CHECK((info().real_time_chunking == 1 && info().guidance_schedule == ACTUON_SCHEDULE_LINEAR));
  CHECK((info().guidance_horizon == 4 && info().max_guidance_weight == 2));
  REQUIRE(predict(&guidance) == ACTUON_OK);
  CHECK(column(1) == Column{1 + 24, 2 + 36, 3 + 36, 4 + 24});
  guidance.previous_count = 4;
  REQUIRE(predict(&guidance) == ACTUON_OK);
  CHECK(column(1) == Column{1 + 24, 2 + 24, 3, 4});
  CHECK(*step(0) == Action{1, 1});
  guidance.previous_count = 0;
  REQUIRE(predict(&guidance) == ACTUON_OK);
  CHECK(column(1) == Column{1, 2, 3, 4});
}

TEST_CASE_FIXTURE(Guided, "a previous chunk that does not fit is refused") {
  begin();
  const auto refused = [&](const char* words) {
    return predict(&guidance) == ACTUON_INVALID_ARGUMENT && firmware.said(words);
  };
  previous[3] = std::nanf("");
  CHECK(refused("previous: expected finite values, got nan for joint 1 of action 1"));
  guidance.previous_count = 10;
  CHECK(refused("at most a chunk's 4 actions, got 5"));
  guidance.previous_count = 3;
  CHECK(refused("whole actions of 2 floats, got 3"));
  guidance = {sizeof(actuon_guidance), nullptr, 2};
  CHECK(refused("expected 2 floats, got null"));
  CHECK(counters().chunks == 0);
}

TEST_CASE_FIXTURE(Guided, "the actions still to play guide a chunk, for the longest wait so far") {
  using Planned = std::vector<float>;
  control.asynchronous = 1;
  control.lead_ticks = 3;
  control.guidance_schedule = ACTUON_SCHEDULE_ZEROS;
  begin();
  CHECK(planned_at(0).empty());
  CHECK(planned_at(1) == Planned{2, 3, 4});
  // That chunk expected a wait of 1 tick, so only its first action was guided.
  CHECK(planned_at(3) == Planned{3, 4});
  // The wait was 2 ticks, so the next was guided by both the 3 and the 4.
  CHECK(planned_at(4) == Planned{2 + 4, 3, 4});
  CHECK(planned_at(5) == Planned{2 + 3, 3, 4});

  reset();
  CHECK(planned_at(0).empty());
  CHECK(planned_at(1) == Planned{2, 3, 4});
  CHECK(planned_at(2) == Planned{2 + 3, 3, 4});
}

TEST_CASE_FIXTURE(Guided, "guidance takes the actions from before the guards, and can be off") {
  const float minimum = 3.5f;
  guards.minimum = &minimum;
  guards.minimum_count = ACTUON_EVERY_JOINT;
  control.asynchronous = 1;
  control.lead_ticks = 3;
  control.guidance_schedule = ACTUON_SCHEDULE_ONES;
  float expected = 2 + 3;
  SUBCASE("on") {}
  SUBCASE("off") {
    control.real_time_chunking = ACTUON_OFF;
    expected = minimum;
  }
  begin();
  planned_at(0);
  planned_at(1);
  CHECK(planned_at(2).front() == expected);
}

TEST_CASE("options of real-time chunking are refused where they cannot apply") {
  const auto refuses = [](const ToyBundle& bundle, auto change, const char* words) {
    Loop loop(bundle);
    change(loop.control);
    return loop.is_refused(words);
  };
  using Control = actuon_control;
  CHECK(refuses(
      ToyBundle(), [](Control& control) { control.real_time_chunking = ACTUON_ON; },
      "real_time_chunking: this toy policy has no real-time chunking"));
  CHECK(refuses(
      ToyBundle(), [](Control& control) { control.guidance_horizon = 2; },
      "guidance_horizon: this toy policy has no"));
  CHECK(refuses(
      Instructed(), [](Control& control) { control.max_guidance_weight = -1; },
      "max_guidance_weight: expected a positive number, got -1"));
  CHECK(refuses(
      Instructed(),
      [](Control& control) {
        control.guidance_schedule = static_cast<actuon_guidance_schedule>(5);
      },
      "guidance_schedule: expected an actuon_guidance_schedule, got 5"));
}

}  // namespace
}  // namespace actuon::testing
