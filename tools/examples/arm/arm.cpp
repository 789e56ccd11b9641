#include "tools/examples/arm/arm.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "tools/examples/arm/camera.h"

namespace actuon::examples {
namespace {

struct Range {
  float low;
  float high;
};

constexpr std::array<Range, kJointCount> kStartingAngles = {
    {{-1.5F, 0.5F}, {0.3F, 2.4F}, {-1.5F, 0.3F}}};
constexpr Range kTargetReach = {0.22F, 0.40F};   // Metres from the shoulder.
constexpr Range kTargetBearing = {-0.8F, 0.8F};  // Radians from the x axis.

constexpr float kMaxStep = kMaxSpeed / kFrameRate;
constexpr float kExpertStep = 0.8F * kMaxStep;

// The standard fixes an engine's output but not a distribution's, so the scaling is done here.
float draw(std::mt19937_64& engine, Range range) {
  const float unit = static_cast<float>(engine() >> 40) * 0x1p-24F;
  return range.low + unit * (range.high - range.low);
}

}  // namespace

void Arm::reset(std::uint64_t seed) {
  std::mt19937_64 engine(seed);
  for (int joint = 0; joint < kJointCount; ++joint) {
    joints_[joint] = draw(engine, kStartingAngles[joint]);
  }
  const float reach = draw(engine, kTargetReach);
  const float bearing = draw(engine, kTargetBearing);
  target_ = {reach * std::cos(bearing), reach * std::sin(bearing)};
  ticks_on_target_ = 0;
}

void Arm::observe(Observation& observation) const {
  render(joints_, target_, observation.image);
  observation.state = joints_;
}

void Arm::apply(std::span<const float, kJointCount> action) {
  for (int joint = 0; joint < kJointCount; ++joint) {
    if (std::isfinite(action[joint])) {
      const float command = std::clamp(action[joint], -kJointLimit, kJointLimit);
      joints_[joint] = std::clamp(command, joints_[joint] - kMaxStep, joints_[joint] + kMaxStep);
    }
  }
  const bool on_target = distance_to_target() <= kTolerance;
  ticks_on_target_ = on_target ? std::min(ticks_on_target_ + 1, kHoldTicks) : 0;
}

float Arm::distance_to_target() const {
  const Point tip = forward_kinematics(joints_).back();
  return std::hypot(tip.x - target_.x, tip.y - target_.y);
}

// A straight line in joint space, so that all joints arrive together.
Joints Arm::expert_action() const {
  const Joints goal = inverse_kinematics(target_);
  float longest_travel = kExpertStep;
  for (int joint = 0; joint < kJointCount; ++joint) {
    longest_travel = std::max(longest_travel, std::abs(goal[joint] - joints_[joint]));
  }
  Joints action;
  for (int joint = 0; joint < kJointCount; ++joint) {
    action[joint] = std::lerp(joints_[joint], goal[joint], kExpertStep / longest_travel);
  }
  return action;
}

}  // namespace actuon::examples
