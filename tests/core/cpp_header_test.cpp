#include <algorithm>
#include <string>
#include <utility>

#include "tests/core/demo_firmware.h"

namespace {

TEST_CASE("a step through the C++ header gives the first action of the chunk") {
  DemoFirmware firmware;
  const actuon_control control{.size = sizeof control, .tick_ns = 1000};
  firmware.options.control = &control;
  firmware.options.flags = ACTUON_KEEP_TEST_CASES;
  REQUIRE(firmware.open().ok());
  CHECK(firmware.policy.self_test().ok());
  actuon_model_info info;
  REQUIRE(firmware.model.describe(info).ok());
  std::vector<float> chunk(info.chunk_length * info.joint_count);
  REQUIRE(firmware.policy.predict_chunk(firmware.observe(), chunk).ok());

  REQUIRE(firmware.policy.reset(0).ok());
  std::array<float, 3> action{};
  actuon_step_result result;
  REQUIRE(firmware.policy.step(firmware.observe(), 0, 1, action, result).ok());
  CHECK(result.freshness == ACTUON_FRESH);
  CHECK(std::equal(action.begin(), action.end(), chunk.begin()));

  float sampled[3] = {};
  actuon_freshness freshness{};
  REQUIRE(firmware.policy.sample(1, sampled, freshness).ok());
  CHECK(freshness == ACTUON_FRESH);
  CHECK(std::equal(action.begin(), action.end(), sampled));
  actuon_counters counters;
  REQUIRE(firmware.policy.read_counters(counters).ok());
  CHECK(counters.actions > 0);
}

TEST_CASE("a failure carries its status and its cause, and leaves no action") {
  DemoFirmware firmware;
  REQUIRE(firmware.open().ok());
  float too_short[2] = {};
  actuon_step_result result;
  const actuon::Status status = firmware.policy.step(firmware.observe(), 0, 1, too_short, result);
  CHECK(status.code() == ACTUON_INVALID_ARGUMENT);
  CHECK(std::string(status.message()).find('3') != std::string::npos);
  CHECK(result.freshness == ACTUON_NONE);
  CHECK(firmware.policy.set_task("wave").code() == ACTUON_INVALID_ARGUMENT);
  CHECK(actuon::Policy().reset(0).code() == ACTUON_INVALID_ARGUMENT);
  CHECK(actuon::Model().open(actuon::from_memory("junk", 4), firmware.options).code() ==
        ACTUON_INVALID_BUNDLE);
}

TEST_CASE("a bundle with no names has none to give or to map") {
  DemoFirmware firmware;
  REQUIRE(firmware.open().ok());
  std::size_t state = 0;
  REQUIRE(firmware.model.find_input("observation.state", state).ok());
  const char* name = nullptr;
  REQUIRE(firmware.model.element_name(state, 2, name).ok());
  CHECK(*name == '\0');

  const char* const names[] = {"shoulder", "elbow", "wrist"};
  std::array<std::size_t, 3> places{};
  const std::string cure = ": the bundle has no names for these; export it with --dataset";
  CHECK(firmware.model.map_joints(names, places).message() == "joints" + cure);
  CHECK(firmware.model.map_elements(state, names, places).message() == "observation.state" + cure);
  std::size_t too_few[2] = {};
  CHECK(firmware.model.map_joints(names, too_few).message() ==
        std::string("joints: expected room for 3 places"));
}

TEST_CASE("a policy's place is free again once its last owner has gone") {
  DemoFirmware firmware;
  REQUIRE(firmware.open().ok());
  {
    const actuon::Policy owner = std::move(firmware.policy);
    CHECK(actuon::Policy().open(firmware.model).code() == ACTUON_OUT_OF_MEMORY);
  }
  CHECK(actuon::Policy().open(firmware.model).ok());
}

}  // namespace
