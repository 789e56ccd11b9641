#include "tools/examples/arm/arm.h"

#include <doctest/doctest.h>

#include <cmath>
#include <limits>

#include "tools/examples/arm/camera.h"

namespace actuon::examples {
namespace {

constexpr int kEpisodes = 100;
constexpr float kMaxStep = kMaxSpeed / kFrameRate;

Observation observe(const Arm& arm) {
  Observation observation;
  arm.observe(observation);
  return observation;
}

void hold(Arm& arm, const Joints& action, int ticks) {
  for (int tick = 0; tick < ticks; ++tick) {
    arm.apply(action);
  }
}

/// The pose in which the expert ends an episode.
Joints goal_of(Arm arm) {
  for (int tick = 0; tick < kEpisodeTicks; ++tick) {
    arm.apply(arm.expert_action());
  }
  return arm.expert_action();
}

/// Successes of a policy that chooses one command at the start of each episode and keeps to it.
template <typename Choose>
int successes_holding(Choose choose) {
  int successes = 0;
  for (int seed = 0; seed < kEpisodes; ++seed) {
    Arm arm(seed);
    hold(arm, choose(arm), kEpisodeTicks);
    successes += arm.succeeded() ? 1 : 0;
  }
  return successes;
}

/// The centre of the image's red, as (column, row).
Point centre_of_red(const Observation& observation) {
  Point sum{};
  float total = 0;
  for (int row = 0; row < kImageHeight; ++row) {
    for (int column = 0; column < kImageWidth; ++column) {
      const int pixel = (row * kImageWidth + column) * kImageChannels;
      const int redness = observation.image[pixel] - observation.image[pixel + 1];
      if (redness > 10) {
        sum = {sum.x + redness * (column + 0.5F), sum.y + redness * (row + 0.5F)};
        total += redness;
      }
    }
  }
  return {sum.x / total, sum.y / total};
}

TEST_CASE("the expert succeeds in every episode") {
  for (int seed = 0; seed < kEpisodes; ++seed) {
    CAPTURE(seed);
    Arm arm(seed);
    for (int tick = 0; tick < kEpisodeTicks; ++tick) {
      arm.apply(arm.expert_action());
    }
    CHECK(arm.succeeded());
    CHECK(arm.distance_to_target() < 1e-5F);
  }
}

TEST_CASE("a policy that does nothing fails") {
  CHECK(successes_holding([](const Arm& arm) { return observe(arm).state; }) <= 2);
}

TEST_CASE("a policy that is blind to the target fails, whichever target it bets on") {
  REQUIRE(successes_holding(goal_of) == kEpisodes);
  for (int seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    const Joints bet = goal_of(Arm(seed));
    CHECK(successes_holding([&](const Arm&) { return bet; }) <= 10);
  }
}

TEST_CASE("success takes an unbroken hold up to the latest tick") {
  Arm arm(3);
  const Joints goal = goal_of(arm);
  for (int tick = 0; tick < kEpisodeTicks && arm.distance_to_target() > kTolerance; ++tick) {
    arm.apply(goal);
  }
  hold(arm, goal, kHoldTicks - 2);
  CHECK_FALSE(arm.succeeded());
  arm.apply(goal);
  CHECK(arm.succeeded());

  hold(arm, {goal[0] + 1, goal[1], goal[2]}, 2);
  CHECK_FALSE(arm.succeeded());
  hold(arm, goal, 2);
  CHECK(arm.distance_to_target() < kTolerance);
  CHECK_FALSE(arm.succeeded());
}

TEST_CASE("a reset forgets the last episode, and the seed decides the next") {
  Arm arm(1);
  hold(arm, goal_of(arm), kEpisodeTicks);
  REQUIRE(arm.succeeded());
  arm.reset(2);
  CHECK_FALSE(arm.succeeded());
  CHECK(observe(arm).state == observe(Arm(2)).state);
  CHECK(observe(arm).image == observe(Arm(2)).image);
  CHECK(observe(arm).state != observe(Arm(1)).state);
  CHECK(observe(arm).image != observe(Arm(1)).image);
}

TEST_CASE("joints keep to their speed and their limits") {
  Arm arm;
  const Joints start = observe(arm).state;
  const Joints far = {100, -100, start[2] + kMaxStep / 2};
  arm.apply(far);
  CHECK(observe(arm).state == Joints{start[0] + kMaxStep, start[1] - kMaxStep, far[2]});
  hold(arm, far, kEpisodeTicks);
  CHECK(observe(arm).state == Joints{kJointLimit, -kJointLimit, far[2]});
}

TEST_CASE("a joint whose command is not finite stays where it is") {
  using Limits = std::numeric_limits<float>;
  Arm arm;
  const Joints start = observe(arm).state;
  arm.apply(Joints{Limits::quiet_NaN(), Limits::infinity(), 100});
  CHECK(observe(arm).state == Joints{start[0], start[1], start[2] + kMaxStep});
}

TEST_CASE("the camera shows the target to a fraction of a pixel, even when the tip is on it") {
  for (const Point target : {Point{0.303F, 0.117F}, Point{0.275F, -0.284F}, Point{0.4F, 0}}) {
    Observation observation;
    render(inverse_kinematics(target), target, observation.image);
    const Point centre = centre_of_red(observation);
    CHECK(std::abs(centre.x - (12 + 100 * target.x)) < 0.25F);
    CHECK(std::abs(centre.y - (32 - 100 * target.y)) < 0.25F);
  }
}

TEST_CASE("an arm that leaves the picture is clipped to it") {
  struct {
    std::array<std::uint8_t, kImageBytes> before, image, after;
  } frames{};
  const std::array<std::uint8_t, kImageBytes> untouched{};
  for (const float shoulder : {-kJointLimit, -1.57F, 1.57F, kJointLimit}) {
    render({shoulder, 0, 0}, {0.3F, 0}, frames.image);
    CHECK(frames.before == untouched);
    CHECK(frames.after == untouched);
    const int right_edge = kImageWidth - 1;
    for (int row = 0; row < kImageHeight; ++row) {
      const int pixel = (row * kImageWidth + right_edge) * kImageChannels;
      CHECK(frames.image[pixel] == frames.image[right_edge * kImageChannels]);
    }
  }
}

}  // namespace
}  // namespace actuon::examples
