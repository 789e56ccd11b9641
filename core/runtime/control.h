// How a policy's actions reach the motors: the mode and the guards, checked against the bundle.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "core/bundle/contents.h"

namespace actuon {

constexpr float kNoLimit = std::numeric_limits<float>::infinity();

struct JointGuard {
  JointKind kind = JointKind::Unknown;  ///< Known if the joint has a `max_change` or may be held.
  float minimum = -kNoLimit;
  float maximum = kNoLimit;
  float max_change = kNoLimit;   ///< From one emitted action to the next.
  std::uint32_t pose_index = 0;  ///< Where the pose input has this joint.
};

struct ControlSettings {
  bool asynchronous = false;
  /// Without a thread, an asynchronous chunk is computed by `Controller::compute_pending`.
  bool threaded = true;
  bool warms_up = false;         ///< Whether opening computes a chunk, which counts for nothing.
  std::uint32_t lead_ticks = 0;  ///< If asynchronous: at least 1, and below the chunk's length.
  std::uint32_t max_hold_ticks = 0;
  std::int64_t tick_ns = 0;                 ///< 0 if unknown.
  std::int64_t max_observation_age_ns = 0;  ///< 0 for no limit.
  std::int64_t timeout_ns = 0;              ///< Of a chunk in flight.
  std::span<const JointGuard> joints;       ///< One for each joint.
  std::optional<std::size_t> pose_input;    ///< Set if some position has a `max_change`.
  bool guides = false;  ///< Whether the actions still to play guide each asynchronous chunk.
  GuidanceSettings guidance;
};

struct Instant {
  std::uint64_t tick = 0;
  std::int64_t now_ns = 0;
};

/// The C API's `actuon_freshness` has the same values.
enum class Freshness : std::uint8_t { None, Fresh, Held };

/// What the motors were told between two steps, in place of the first one's action. Recordings hold
/// these values.
enum class Lapse : std::uint8_t { None, Held, Stopped };

/// How long a step's action stays fresh. The next step may be half a tick late, for jitter.
inline std::int64_t fresh_ns(const ControlSettings& settings) {
  return settings.tick_ns + settings.tick_ns / 2;
}

struct StepOutcome {
  Freshness freshness = Freshness::None;
  bool started_chunk = false;
  bool handed_over = false;  ///< Whether a new chunk took over on this tick.
  std::uint32_t clamped_joints = 0;
};

/// The nanoseconds from `earlier` to `later`, which saturate.
inline std::int64_t time_between(std::int64_t earlier, std::int64_t later) {
  constexpr std::int64_t kLongest = std::numeric_limits<std::int64_t>::max();
  std::int64_t difference = 0;
  if (__builtin_sub_overflow(later, earlier, &difference)) {
    return later > earlier ? kLongest : -kLongest;
  }
  return difference;
}

}  // namespace actuon
