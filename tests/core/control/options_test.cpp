#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <functional>

#include "tests/core/control/loop.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

bool refuses_asynchronous(const ToyBundle& bundle, const char* words) {
  Loop loop(bundle);
  loop.control.asynchronous = 1;
  return loop.firmware.open() == ACTUON_UNSUPPORTED && loop.firmware.said(words);
}

TEST_CASE("a policy that needs the backend within its tick refuses asynchronous mode") {
  ToyBundle ensemble;
  ensemble.schedule = {.playback = Playback::Ensemble};
  CHECK(refuses_asynchronous(ensemble, "temporal ensembling"));
  ToyBundle ticking;
  ticking.entries.insert(ticking.entries.begin(), {Trigger::Tick, 0});
  CHECK(refuses_asynchronous(ticking, "computes on every tick"));
  CHECK(refuses_asynchronous(ClockBundle(1, 1), "predicts one action"));
}

TEST_CASE("a policy with a short first chunk refuses asynchronous mode") {
  ToyBundle bundle;
  bundle.schedule.actions_in_first_chunk = 2;
  CHECK(refuses_asynchronous(bundle, "first chunk is short"));
}

TEST_CASE("options that do not fit the bundle are refused by name") {
  static constexpr float kValues[] = {1, 1, 1, 0, NAN, INFINITY};
  static constexpr std::uint32_t kIndices[] = {0, 2};
  const auto minimum = [](std::size_t first, std::size_t count) {
    return [=](Loop& loop) {
      loop.guards.minimum = kValues + first;
      loop.guards.minimum_count = count;
    };
  };
  const auto max_change = [](Loop& loop, std::size_t first = 0) {
    loop.guards.max_change = kValues + first;
    loop.guards.max_change_count = 2;
  };
  const std::pair<std::function<void(Loop&)>, const char*> mistakes[] = {
      {[](Loop& loop) { loop.control.size = 0; }, "options.control: expected a size"},
      {[](Loop& loop) { loop.guards.size = 0; }, "guards: expected a size"},
      {[](Loop& loop) { loop.control.asynchronous = 2; }, "asynchronous: expected 0 or 1"},
      {[](Loop& loop) {
         loop.control = {sizeof(actuon_control), 1, 32};
       },
       "fewer than a chunk's 32"},
      {[](Loop& loop) { loop.control.tick_ns = -1; }, "tick_ns"},
      {[](Loop& loop) { loop.control.max_hold_ticks = -1; }, "max_hold_ticks: expected at most"},
      {[](Loop& loop) {
         loop.control = {sizeof(actuon_control), 1, 0, 1};
       },
       "max_hold_ticks: joint 1: the bundle does not know whether"},
      {[](Loop& loop) { loop.kinds[0] = ACTUON_JOINT_VELOCITY; },
       "joint 0 (shoulder): expected a position, as the bundle says"},
      {[](Loop& loop) { std::memset(&loop.kinds[1], 1, sizeof loop.kinds[1]); }, "got kind"},
      {[](Loop& loop) { loop.guards.minimum_count = 2; }, "minimum is null"},
      {minimum(0, 0), "minimum: expected 2 values, one for each joint, got 0"},
      {minimum(0, 1), "got 1"},
      {minimum(0, 3), "got 3"},
      {minimum(3, 2), "joint 1: minimum: expected a number or -inf, got nan"},
      {minimum(5, ACTUON_EVERY_JOINT), "got inf"},
      {[&](Loop& loop) {
         minimum(0, 2)(loop);
         loop.guards.maximum = kValues + 2;
         loop.guards.maximum_count = 2;
       },
       "joint 1: minimum: expected at most the maximum, 0, got 1"},
      {[&](Loop& loop) {
         minimum(0, 2)(loop);
         loop.kinds[1] = ACTUON_JOINT_VELOCITY;
       },
       "a velocity's to allow 0"},
      {[&](Loop& loop) { max_change(loop, 2); }, "max_change: expected a positive number"},
      {[&](Loop& loop) {
         max_change(loop);
         loop.kinds[1] = ACTUON_JOINT_UNKNOWN;
       },
       "declare it in joint_kinds"},
      {max_change, "pose_input: there is no input named observation.state"},
      {[](Loop& loop) { loop.guards.pose_input = "camera"; }, "expected a vector"},
      {[](Loop& loop) {
         loop.guards = {.size = sizeof(actuon_guards),
                        .pose_input = "state",
                        .pose_indices = kIndices,
                        .pose_index_count = 2};
       },
       "below the 2 values of state, got 2"},
      {[](Loop& loop) { loop.guards.max_observation_age_ns = -1; }, "max_observation_age_ns"},
  };
  for (const auto& [spoil, words] : mistakes) {
    Loop loop;
    spoil(loop);
    CHECK(loop.is_refused(words));
  }
}

TEST_CASE("holding is refused where every joint is a velocity") {
  ClockBundle bundle;
  bundle.joints[0].kind = JointKind::Velocity;
  Loop loop(bundle);
  loop.kinds.fill(ACTUON_JOINT_VELOCITY);
  loop.control.max_hold_ticks = 1;
  CHECK(loop.is_refused("a velocity is never held"));
}

TEST_CASE("a synchronous policy is warmed up only if it has control options") {
  for (const bool controlled : {false, true}) {
    Loop loop;
    loop.firmware.options.control = controlled ? &loop.control : nullptr;
    loop.start();
    CHECK(loop.gate.runs() == (controlled ? 1 : 0));
    CHECK(loop.play(3) == Action{3, 3});
    CHECK(loop.counters().chunks == 1);
  }
}

TEST_CASE("a policy that answers the warm-up's zeros with NaN still opens") {
  ToyBundle bundle;
  bundle.methods[0][0].op =
      expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Divide, 1, 0}});
  Loop loop(bundle);
  loop.start_asynchronous();
  loop.step(0);
  loop.finish_chunk();
  CHECK(loop.step(1) == Action{2, 1});
  CHECK(loop.counters().faults == 0);
}

TEST_CASE("options of the size that they had before control are accepted") {
  Loop loop;
  loop.control.asynchronous = 2;
  loop.firmware.options.size = offsetof(actuon_options, control);
  loop.start();
}

/// Reads a settings file that holds `text`.
struct SettingsFile {
  explicit SettingsFile(std::string_view text) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
    file.write({bytes.begin(), bytes.end()});
    status = actuon_control_read(file.path.c_str(), &control, &error);
  }
  ~SettingsFile() { actuon_control_free(control); }

  TemporaryFile file;
  const actuon_control* control = nullptr;
  actuon_error error{};
  actuon_status status = ACTUON_OK;
};

TEST_CASE_FIXTURE(Loop, "firmware takes its mode and guards from a settings file") {
  {
    const SettingsFile settings(R"(
        threads = 2
        [control]
        asynchronous = true
        lead_ticks = 30
        max_hold_ticks = 4
        fps = 1000
        joint_kinds = "position"
        [guards]
        minimum = -inf
        maximum = [inf, 10.25]
        max_change = 0.5
        pose_input = "state"
        pose_indices = [1, 0]
        max_observation_age_ms = 1.5
    )");
    REQUIRE_MESSAGE(settings.status == ACTUON_OK, std::string(settings.error.message));
    CHECK((settings.control->lead_ticks == 30 && settings.control->max_hold_ticks == 4));
    CHECK(settings.control->tick_ns == kTickNs);
    firmware.options.control = settings.control;
    start();
  }
  firmware.state = {10, 20};
  firmware.observation.capture_time_ns = 1;
  CHECK(!step(0));
  await_worker();
  CHECK(step(1) == Action{19.5F, 10.25F});
  CHECK(try_step(2) == ACTUON_INVALID_ARGUMENT);
  CHECK(firmware.said("at most 1.5 ms"));
}

TEST_CASE("a mistake in the settings is refused with its line") {
  const std::pair<const char*, const char*> mistakes[] = {
      {"threads = 2", "expected a [control] or a [guards] table"},
      {"guards = 1", "line 1: guards: expected a table"},
      {"[guard]\nminimum = 0", "unknown key \"guard\""},
      {"[guards]\nmax_chnage = 1", "line 2: unknown key \"max_chnage\""},
      {"[control]\nminimum = 0", "line 2: unknown key \"minimum\""},
      {"[guards]\nminimum = []", "got an empty array"},
      {"[guards]\nminimum = [0, nan]", "line 2: minimum: expected a number"},
      {"[guards]\nmaximum = 1e39", "that float32 can hold"},
      {"[guards]\nmax_change = [[1]]", "got an array"},
      {"[guards]\npose_indices = 1", "expected an array"},
      {"[guards]\npose_indices = [-1]", "expected a whole number"},
      {"[guards]\nmax_observation_age_ms = 0", "expected milliseconds"},
      {"[control]\nasynchronous = 1", "expected true or false"},
      {"[control]\nlead_ticks = 0", "lead_ticks: expected a whole number from 1"},
      {"[control]\nfps = 0", "expected ticks per second"},
      {"[control]\njoint_kinds = ['torque']", R"(expected "position" or "velocity")"},
  };
  for (const auto& [text, words] : mistakes) {
    const SettingsFile settings(text);
    CHECK((settings.status == ACTUON_INVALID_ARGUMENT && settings.control == nullptr));
    const std::string message = settings.error.message;
    CHECK_MESSAGE(message.find(words) != std::string::npos, message);
  }
}

}  // namespace
}  // namespace actuon::testing
