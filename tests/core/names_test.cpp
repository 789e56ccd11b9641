#include <doctest/doctest.h>

#include <cstddef>
#include <string>

#include "core/bundle/names.h"
#include "tests/core/named_joints.h"
#include "tests/core/toy_bundle.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

using Names = std::vector<const char*>;
using Three = std::array<float, 3>;

/// The action's joints are (gripper, shoulder, elbow), and the state's (elbow, gripper, shoulder).
/// Each joint's action is its state plus 100, 200 or 300, in the action's order.
struct NamedBundle : ToyBundle {
  NamedBundle() {
    buffers[kState].elements = buffers[kRamp].elements = buffers[kChunk].elements = 3;
    ramp = {100, 200, 300};
    inputs[kState] = {
        "observation.state", InputKind::Vector, PixelFormat::None, {3}, kState, 1, elements};
    joints = {{"gripper"}, {"shoulder"}, {"elbow"}};
    signature.chunk_length = schedule.actions_per_chunk = 1;
    has_test = false;
    const auto add = [&](std::int64_t joint, std::int64_t element) {
      const auto one = [](BufferId buffer, std::int64_t offset) {
        return View{buffer, DType::F32, offset, {1}, {1}};
      };
      return make_step(expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Add, 0, 1}}),
                       {one(kState, element), one(kRamp, joint)}, one(kChunk, joint));
    };
    methods = {{add(0, 1), add(1, 2), add(2, 0)}};
  }

  Names elements{"elbow", "gripper", "shoulder"};
};

struct NamedFirmware : ToyFirmware {
  explicit NamedFirmware(const ToyBundle& bundle = NamedBundle()) : ToyFirmware(bundle.bytes()) {
    values[1].values = pose.data();
    values[1].value_count = pose.size();
  }

  Three play() {
    Three emitted{};
    REQUIRE(actuon_step(policy, &observation, 0, 0, emitted.data(), 3, nullptr, &error) ==
            ACTUON_OK);
    return emitted;
  }

  Three pose{};
};

TEST_CASE("the manual's firmware gives each joint its own state and action") {
  NamedFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  REQUIRE(bind_joints(firmware.model, &firmware.error));
  const Three angles{1, 2, 3};
  Three targets{};
  fill_state(angles.data(), firmware.pose.data());
  read_action(firmware.play().data(), targets.data());
  CHECK(targets == Three{201, 302, 103});
}

TEST_CASE("a vector's elements are enumerated by name, or are unknown") {
  NamedFirmware named;
  ToyFirmware unnamed;
  REQUIRE((named.open() == ACTUON_OK && unnamed.open() == ACTUON_OK));
  const auto name_in = [](ToyFirmware& it, std::size_t input, std::size_t element) {
    const char* name = nullptr;
    const auto status = actuon_model_element_name(it.model, input, element, &name, &it.error);
    return std::string(status == ACTUON_OK ? name : it.error.message);
  };
  CHECK(name_in(named, 1, 2) == "shoulder");
  CHECK(name_in(unnamed, 1, 1).empty());
  CHECK(name_in(named, 1, 3) == "there is no element 3 of 3");
  CHECK(name_in(named, 2, 0) == "there is no input 2 of 2");
  CHECK(name_in(named, 0, 0) == "expected a vector input, got the image camera");
}

TEST_CASE("names that are not a permutation are refused with the right ones, and map nothing") {
  NamedFirmware it;
  REQUIRE(it.open() == ACTUON_OK);
  const std::pair<Names, std::string> mistakes[] = {
      {{"shoulder", "elbow", "claw"}, "claw is unknown"},
      {{"shoulder", "elbow", "gripper", "wrist"}, "wrist is unknown"},
      {{"shoulder", "elbow", "elbow"}, "elbow is listed twice"},
      {{"shoulder", "elbow"}, "gripper is missing"}};
  std::array<std::size_t, 4> places{9, 9, 9, 9};
  for (const auto& [names, fault] : mistakes) {
    CHECK(actuon_model_map_joints(it.model, names.data(), names.size(), places.data(), &it.error) ==
          ACTUON_INVALID_ARGUMENT);
    CHECK(it.error.message == "joints: " + fault + "; the bundle has gripper, shoulder, elbow");
    CHECK(actuon_model_map_elements(it.model, 1, names.data(), names.size(), places.data(),
                                    &it.error) == ACTUON_INVALID_ARGUMENT);
    CHECK(it.error.message ==
          "observation.state: " + fault + "; the bundle has elbow, gripper, shoulder");
  }
  const Names null{"shoulder", nullptr, "elbow"};
  CHECK(actuon_model_map_joints(it.model, null.data(), 3, places.data(), nullptr) != ACTUON_OK);
  CHECK(actuon_model_map_joints(it.model, nullptr, 3, places.data(), nullptr) != ACTUON_OK);
  CHECK(places == std::array<std::size_t, 4>{9, 9, 9, 9});
}

TEST_CASE("a bundle whose names are unknown or ambiguous opens, but maps nothing") {
  const Names names{"shoulder", "shoulder"};
  std::array<std::size_t, 2> places{};
  for (const auto& [name, cause] :
       {std::pair{"", "export it with --dataset"}, std::pair{"shoulder", "cannot be told apart"}}) {
    ToyBundle toy;
    toy.joints[0].name = toy.joints[1].name = name;
    ToyFirmware it(toy.bytes());
    REQUIRE(it.open() == ACTUON_OK);
    CHECK(actuon_model_map_joints(it.model, names.data(), 2, places.data(), &it.error) !=
          ACTUON_OK);
    CHECK(it.said(cause));
    CHECK(actuon_model_map_elements(it.model, 1, names.data(), 2, places.data(), &it.error) !=
          ACTUON_OK);
    CHECK(it.said("state: the bundle has no names for these; export it with --dataset"));
  }
}

TEST_CASE("a list too long for a message says how many names it leaves out") {
  std::vector<std::string> owned(40);
  Names names;
  for (std::string& name : owned) {
    name = "left_shoulder_pitch_joint_" + std::to_string(10 + names.size());
    names.push_back(name.c_str());
  }
  const Status refusal = check_permutation(NameList(), NameList(names)).within("joints");
  const std::string message = refusal.message();
  CHECK(message.starts_with("joints: left_shoulder_pitch_joint_10 is missing"));
  CHECK(message.ends_with("joint_20 and 29 more, which `actuon inspect` lists"));
}

TEST_CASE("stored names of elements are verified") {
  const std::pair<Names, const char*> spoiled[] = {
      {{"a", "b"}, "got 2 for [3]"}, {{"a", "b", "a"}, "got a twice"}, {{"a", "", "c"}, "name 1"}};
  for (const auto& [names, cause] : spoiled) {
    NamedBundle bundle;
    bundle.inputs[ToyBundle::kState].names = names;
    NamedFirmware firmware(bundle);
    CHECK((firmware.open() == ACTUON_INVALID_BUNDLE && firmware.said(cause)));
  }
}

TEST_CASE("firmware that does not map its joints expects their order in the action and the state") {
  NamedBundle bundle;
  const auto open = [&](const Names& names, std::uint64_t flags,
                        std::size_t size = sizeof(actuon_expectation)) {
    const actuon_expectation expected{
        .size = size, .joint_count = names.size(), .joint_names = names.data(), .flags = flags};
    NamedFirmware firmware(bundle);
    firmware.options.expected = &expected;
    return std::string(firmware.open() == ACTUON_OK ? "opened" : firmware.error.message);
  };
  const Names robot{"shoulder", "elbow", "gripper"};
  const Names action{"gripper", "shoulder", "elbow"};
  CHECK(open(robot, 0).ends_with(
      "joint 0: name: expected shoulder, but the bundle has gripper; map the names, and set "
      "ACTUON_ANY_JOINT_ORDER"));
  CHECK(open(action, 0).find("observation.state: element 0") != std::string::npos);
  CHECK(open(robot, ACTUON_ANY_JOINT_ORDER) == "opened");
  CHECK(open(robot, ACTUON_ANY_JOINT_ORDER, offsetof(actuon_expectation, flags)) == open(robot, 0));
  CHECK(open(robot, 2).find("flags") != std::string::npos);
  for (const std::uint64_t flags : {0, 1}) {
    CHECK(open({"gripper", "knee", "elbow"}, flags)
              .ends_with("knee is unknown; the bundle has gripper, shoulder, elbow"));
  }
  bundle.inputs[ToyBundle::kState].names = action;
  CHECK(open(action, 0) == "opened");
}

TEST_CASE("guards are read in the order of their joint names, and find the pose by name") {
  const Names robot{"shoulder", "elbow", "gripper"};
  const Three max_change{0.25f, 0.5f, 0.75f};
  const actuon_joint_kind kind = ACTUON_JOINT_POSITION;
  actuon_guards guards{
      .size = sizeof guards, .max_change = max_change.data(), .max_change_count = 3};
  actuon_control control{.size = sizeof control,
                         .joint_kinds = &kind,
                         .joint_kind_count = ACTUON_EVERY_JOINT,
                         .guards = &guards,
                         .joint_names = robot.data(),
                         .joint_name_count = robot.size()};
  const auto play = [&] {
    NamedFirmware firmware;
    firmware.options.control = &control;
    firmware.pose = {20, 30, 10};
    REQUIRE(firmware.open() == ACTUON_OK);
    return firmware.play();
  };
  CHECK(play() == Three{30.75f, 10.25f, 20.5f});

  // An earlier header's structs end before the names.
  control.size = offsetof(actuon_control, joint_names);
  guards.size = offsetof(actuon_guards, pose_names);
  guards.pose_name_count = 7;
  CHECK(play() == Three{30.25f, 10.5f, 20.75f});
}

}  // namespace
}  // namespace actuon::testing
