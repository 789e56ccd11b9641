#include "tools/examples/arm/geometry.h"

#include <cmath>

namespace actuon::examples {
namespace {

constexpr std::array<float, kJointCount> kLinkLengths = {0.20F, 0.16F, 0.10F};  // Metres.

}  // namespace

std::array<Point, kJointCount + 1> forward_kinematics(const Joints& joints) {
  std::array<Point, kJointCount + 1> points{};
  float heading = 0;
  for (int link = 0; link < kJointCount; ++link) {
    heading += joints[link];
    points[link + 1] = {points[link].x + kLinkLengths[link] * std::cos(heading),
                        points[link].y + kLinkLengths[link] * std::sin(heading)};
  }
  return points;
}

Joints inverse_kinematics(Point tip) {
  const auto [upper_arm, forearm, hand] = kLinkLengths;
  const float bearing = std::atan2(tip.y, tip.x);
  const float wrist_reach = std::hypot(tip.x, tip.y) - hand;
  const float elbow =
      std::acos((wrist_reach * wrist_reach - upper_arm * upper_arm - forearm * forearm) /
                (2 * upper_arm * forearm));
  const float shoulder =
      bearing - std::atan2(forearm * std::sin(elbow), upper_arm + forearm * std::cos(elbow));
  return {shoulder, elbow, bearing - shoulder - elbow};
}

}  // namespace actuon::examples
