// The demo's robot: a planar three-joint arm that must bring its tip to a target and hold it there.
// The target's position reaches a policy only through the camera.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "tools/examples/arm/geometry.h"

namespace actuon::examples {

/// LeRobot's names for the policy's inputs and its output.
inline constexpr const char* kImageFeature = "observation.images.top";
inline constexpr const char* kStateFeature = "observation.state";
inline constexpr const char* kActionFeature = "action";

inline constexpr int kImageWidth = 64;
inline constexpr int kImageHeight = 64;
inline constexpr int kImageChannels = 3;
inline constexpr std::size_t kImageBytes = kImageHeight * kImageWidth * kImageChannels;

inline constexpr int kFrameRate = 30;       // Ticks per second.
inline constexpr int kEpisodeTicks = 90;    // Calls to `Arm::apply` in one episode.
inline constexpr int kHoldTicks = 30;       // How long the tip must have stayed on the target.
inline constexpr float kTolerance = 0.02F;  // Metres from the target's centre.
inline constexpr float kMaxSpeed = 3.0F;    // Radians per second, for each joint.
inline constexpr float kJointLimit = 2.8F;  // Radians either way, for each joint.

struct Observation {
  std::array<std::uint8_t, kImageBytes> image;  // RGB, height by width by channel, no padding.
  Joints state;
};

/// One episode at a time: `reset`, then `observe` and `apply` kEpisodeTicks times, then
/// `succeeded`. The seed and the actions decide everything, and nothing uses the heap.
class Arm {
 public:
  explicit Arm(std::uint64_t seed = 0) { reset(seed); }

  /// Draws a starting pose and a target.
  void reset(std::uint64_t seed);

  /// Renders the camera and reads the joints.
  void observe(Observation& observation) const;

  /// Advances one tick: each joint moves towards its commanded angle, within its speed and its
  /// limits. A joint whose command is not finite stays where it is.
  void apply(std::span<const float, kJointCount> action);

  /// Whether the tip was within kTolerance of the target after each of the last kHoldTicks ticks.
  [[nodiscard]] bool succeeded() const { return ticks_on_target_ >= kHoldTicks; }

  /// Metres from the tip to the target's centre.
  [[nodiscard]] float distance_to_target() const;

  /// What the scripted expert, which knows the target's position, would command now.
  [[nodiscard]] Joints expert_action() const;

 private:
  Joints joints_{};
  Point target_{};
  int ticks_on_target_ = 0;
};

}  // namespace actuon::examples
