#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "tests/core/toy_bundle.h"

namespace actuon::testing {
namespace {

std::uint64_t host_bytes(ToyFirmware& firmware) {
  actuon_memory needed = ACTUON_INIT(actuon_memory);
  REQUIRE(actuon_measure(&firmware.source, &firmware.options, &needed, nullptr) == ACTUON_OK);
  return needed.host;
}

TEST_CASE("the measured size is enough at every alignment, and nothing beyond it is touched") {
  constexpr std::byte kGuard{0x5a};
  for (std::size_t shift = 0; shift < 64; shift += 7) {
    ToyFirmware firmware;
    firmware.options.flags = ACTUON_KEEP_TEST_CASES;
    const std::size_t size = host_bytes(firmware);
    firmware.memory.assign(shift + size + 256, kGuard);
    firmware.options.memory = &firmware.memory[shift];
    firmware.options.memory_bytes = size;
    CHECK(host_bytes(firmware) == size);
    REQUIRE(firmware.open() == ACTUON_OK);
    CHECK(actuon_self_test(firmware.policy, nullptr, nullptr) == ACTUON_OK);
    CHECK(std::count(firmware.memory.end() - 256, firmware.memory.end(), kGuard) == 256);
    CHECK(std::count(firmware.memory.begin(), firmware.memory.begin() + shift, kGuard) == shift);
  }
}

TEST_CASE("every block that is too small is refused with the size that is needed") {
  ToyFirmware firmware;
  const std::size_t size = host_bytes(firmware);
  const std::string cause = "needs " + std::to_string(size) + " bytes of host memory";
  firmware.memory.resize(size);
  firmware.options.memory = firmware.memory.data();
  for (std::size_t shortfall = 1; shortfall <= size; shortfall += 61) {
    firmware.options.memory_bytes = size - shortfall;
    CHECK(firmware.open() == ACTUON_OUT_OF_MEMORY);
    CHECK(firmware.said(cause.c_str()));
  }
}

TEST_CASE("a budget is held to the byte") {
  ToyFirmware firmware;
  actuon_memory budget = ACTUON_INIT(actuon_memory);
  budget.host = host_bytes(firmware) - 1;
  firmware.options.budget = &budget;
  CHECK(firmware.open() == ACTUON_OUT_OF_MEMORY);
  CHECK(firmware.said("the budget is"));
  ++budget.host;
  CHECK(firmware.open() == ACTUON_OK);
}

TEST_CASE("a model no longer depends on its source once it is open") {
  ToyFirmware firmware;
  const TemporaryFile file;
  file.write(firmware.bytes);
  SUBCASE("memory") {}
  SUBCASE("file") {
    firmware.source.data = nullptr;
    firmware.source.path = file.path.c_str();
  }
  REQUIRE(firmware.open() == ACTUON_OK);
  std::fill(firmware.bytes.begin(), firmware.bytes.end(), std::byte{0xff});
  file.write(firmware.bytes);
  CHECK(firmware.act(0) == Action{1, 2});
}

TEST_CASE("wrong arguments to opening are named") {
  const std::pair<const char*, void (*)(ToyFirmware&)> spoilers[] = {
      {"options.backend is null", [](ToyFirmware& it) { it.options.backend = nullptr; }},
      {"ACTUON_INIT", [](ToyFirmware& it) { it.options.size = 0; }},
      {"threads: expected at most 256", [](ToyFirmware& it) { it.options.threads = 257; }},
      {"flags", [](ToyFirmware& it) { it.options.flags = 8; }},
      {"timeout", [](ToyFirmware& it) { it.options.timeout_ns = -1; }},
      {"got neither", [](ToyFirmware& it) { it.source.data = nullptr; }},
      {"got both", [](ToyFirmware& it) { it.source.path = "x"; }},
  };
  for (const auto& [cause, spoil] : spoilers) {
    ToyFirmware firmware;
    spoil(firmware);
    CHECK(firmware.open() == ACTUON_INVALID_ARGUMENT);
    CHECK(firmware.said(cause));
  }
}

TEST_CASE("a path that is not a file is named with the reason") {
  ToyFirmware firmware;
  firmware.source.data = nullptr;
  firmware.source.path = "no/such.actuon";
  CHECK(firmware.open() == ACTUON_IO_ERROR);
  CHECK(firmware.said("no/such.actuon: cannot open: No such file"));
  firmware.source.path = ".";
  CHECK(firmware.open() == ACTUON_IO_ERROR);
  CHECK(firmware.said("got a folder"));
}

TEST_CASE("the signature can be enumerated") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  actuon_model_info info = ACTUON_INIT(actuon_model_info);
  REQUIRE(actuon_model_describe(firmware.model, &info, nullptr) == ACTUON_OK);
  CHECK(std::string(info.policy) == "toy");
  CHECK(std::string(info.content_id).size() == 32);
  CHECK((info.input_count == 2 && info.chunk_length == 4 && info.actions_per_chunk == 3));

  actuon_feature feature = ACTUON_INIT(actuon_feature);
  REQUIRE(actuon_model_input(firmware.model, 0, &feature, nullptr) == ACTUON_OK);
  CHECK((feature.dtype == ACTUON_UINT8 && feature.format == ACTUON_RGB8 && feature.shape[1] == 3));
  REQUIRE(actuon_model_output(firmware.model, 0, &feature, nullptr) == ACTUON_OK);
  CHECK((feature.rank == 2 && feature.shape[0] == 4 && feature.shape[1] == 2));
  CHECK(actuon_model_input(firmware.model, 2, &feature, nullptr) == ACTUON_INVALID_ARGUMENT);

  actuon_joint joint = ACTUON_INIT(actuon_joint);
  REQUIRE(actuon_model_joint(firmware.model, 0, &joint, nullptr) == ACTUON_OK);
  CHECK((std::string(joint.unit) == "rad" && joint.minimum == -1 && joint.spread == 0.5f));
  REQUIRE(actuon_model_joint(firmware.model, 1, &joint, nullptr) == ACTUON_OK);
  CHECK((joint.kind == ACTUON_JOINT_UNKNOWN && std::isnan(joint.minimum)));

  const char* key = nullptr;
  const char* value = nullptr;
  REQUIRE(actuon_model_metadata(firmware.model, 0, &key, &value, nullptr) == ACTUON_OK);
  CHECK(std::string(key) + " " + value == "trained on nothing");

  std::size_t index = 0;
  CHECK(actuon_model_find_input(firmware.model, "state", &index, nullptr) == ACTUON_OK);
  CHECK(index == 1);
  CHECK(actuon_model_find_input(firmware.model, "stat", &index, &firmware.error) != ACTUON_OK);
  CHECK(firmware.said("no input named stat; the inputs are camera, state"));
}

TEST_CASE("a bundle other than the one that the firmware expects is refused") {
  ToyFirmware known;
  REQUIRE(known.open() == ACTUON_OK);
  actuon_model_info info = ACTUON_INIT(actuon_model_info);
  REQUIRE(actuon_model_describe(known.model, &info, nullptr) == ACTUON_OK);
  actuon_feature inputs[] = {ACTUON_INIT(actuon_feature), ACTUON_INIT(actuon_feature)};
  REQUIRE(actuon_model_input(known.model, 1, &inputs[0], nullptr) == ACTUON_OK);
  REQUIRE(actuon_model_input(known.model, 0, &inputs[1], nullptr) == ACTUON_OK);
  const char* names[] = {"shoulder", nullptr};
  actuon_expectation expected{sizeof(expected), inputs, 2, 2, names, nullptr, info.content_id, 30};

  ToyBundle toy;
  const auto refuses = [&](const char* cause) {
    ToyFirmware firmware(toy.bytes());
    firmware.options.expected = &expected;
    return firmware.open() == ACTUON_CHECK_FAILED && firmware.said(cause);
  };
  ToyFirmware matching;
  matching.options.expected = &expected;
  CHECK(matching.open() == ACTUON_OK);
  // Each difference is looked for before the one above it.
  toy.ramp[3] = 5;
  CHECK(refuses("content id"));
  expected.robot_type = "so101";
  CHECK(refuses("robot type: expected so101, but the bundle does not say"));
  expected.frame_rate = 50;
  CHECK(refuses("frame rate"));
  names[0] = "elbow";
  CHECK(refuses("joint 0: name: expected elbow, but the bundle has shoulder"));
  expected.joint_count = 6;
  CHECK(refuses("expected 6 joints"));
  inputs[1].format = ACTUON_BGR8;
  CHECK(refuses("with BGR8"));
  expected.input_count = 1;
  CHECK(refuses("expected 1 inputs"));
  inputs[0].name = "pose";
  CHECK(refuses("no input named pose"));
}

TEST_CASE("policies of one model keep their own episodes, up to the number asked for") {
  ToyFirmware firmware;
  firmware.options.policies = 2;
  REQUIRE(firmware.open() == ACTUON_OK);
  actuon_policy* other = nullptr;
  actuon_policy* third = nullptr;
  REQUIRE(actuon_policy_open(firmware.model, &other, nullptr) == ACTUON_OK);
  CHECK(actuon_policy_open(firmware.model, &third, &firmware.error) == ACTUON_OUT_OF_MEMORY);
  CHECK(firmware.said("all 2 of the model's policies are open"));

  CHECK(firmware.act(0) == Action{1, 2});
  std::swap(firmware.policy, other);
  firmware.state = {10, 20};
  CHECK(firmware.act(0) == Action{10, 20});
  actuon_policy_close(firmware.policy);
  CHECK(firmware.step(1) == ACTUON_INVALID_STATE);
  CHECK(actuon_policy_open(firmware.model, &third, nullptr) == ACTUON_OK);
  firmware.policy = other;
  CHECK(firmware.act(1) == Action{2, 4});
}

TEST_CASE("a handle says so after fork, and after its model is closed") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  const pid_t child = ::fork();
  if (child == 0) {
    ::_exit(firmware.step(0) == ACTUON_INVALID_STATE && firmware.said("fork") ? 0 : 1);
  }
  int outcome = -1;
  REQUIRE(::waitpid(child, &outcome, 0) == child);
  CHECK(outcome == 0);
  CHECK(firmware.step(0) == ACTUON_OK);
  actuon_model_close(firmware.model);
  CHECK(firmware.step(1) == ACTUON_INVALID_STATE);
  CHECK(firmware.result.freshness == ACTUON_NONE);
}

}  // namespace
}  // namespace actuon::testing
