// The arm's kinematics.
#pragma once

#include <array>

namespace actuon::examples {

inline constexpr int kJointCount = 3;

/// Shoulder, elbow and wrist, in radians: each anticlockwise from the link before it.
using Joints = std::array<float, kJointCount>;

/// Metres on the table, from the shoulder. With every joint at zero the arm lies along x.
struct Point {
  float x;
  float y;
};

/// Where the shoulder, the elbow, the wrist and the tip are.
std::array<Point, kJointCount + 1> forward_kinematics(const Joints& joints);

/// The pose that puts the tip on `tip`, with the elbow bent anticlockwise and the last link
/// pointing away from the shoulder. `tip` must be 0.14 m to 0.46 m from the shoulder.
Joints inverse_kinematics(Point tip);

}  // namespace actuon::examples
