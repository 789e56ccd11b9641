// The arm behind C functions, which tools/examples/demo/simulator.py calls through ctypes. That
// file mirrors the two structs that cross: `ArmDescription` and `Observation`.

#include <cstdint>

#include "tools/examples/arm/arm.h"

using namespace actuon::examples;

extern "C" {

struct ArmDescription {
  const char* image_feature = kImageFeature;
  const char* state_feature = kStateFeature;
  const char* action_feature = kActionFeature;
  int image_height = kImageHeight;
  int image_width = kImageWidth;
  int image_channels = kImageChannels;
  int joint_count = kJointCount;
  int episode_ticks = kEpisodeTicks;
};

[[gnu::visibility("default")]] void arm_describe(ArmDescription* description) {
  *description = {};
}

[[gnu::visibility("default")]] Arm* arm_create() {
  return new Arm;
}

[[gnu::visibility("default")]] void arm_destroy(Arm* arm) {
  delete arm;
}

[[gnu::visibility("default")]] void arm_reset(Arm* arm, std::uint64_t seed) {
  arm->reset(seed);
}

[[gnu::visibility("default")]] void arm_observe(const Arm* arm, Observation* observation) {
  arm->observe(*observation);
}

[[gnu::visibility("default")]] void arm_apply(Arm* arm, const Joints* action) {
  arm->apply(*action);
}

[[gnu::visibility("default")]] void arm_expert_action(const Arm* arm, Joints* action) {
  *action = arm->expert_action();
}

[[gnu::visibility("default")]] float arm_distance_to_target(const Arm* arm) {
  return arm->distance_to_target();
}

[[gnu::visibility("default")]] bool arm_succeeded(const Arm* arm) {
  return arm->succeeded();
}

}  // extern "C"
