#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "actuon.h"

namespace actuon {

/// LeRobot's names in lower case, by `GuidanceSchedule`.
inline constexpr std::array kGuidanceScheduleNames{"zeros", "ones", "linear", "exp"};

/// A value for each joint, one for all, or none.
template <typename Value>
struct JointValues {
  std::vector<Value> values;
  bool for_all = false;

  const Value* data() const { return values.empty() ? nullptr : values.data(); }
  std::size_t count() const { return for_all ? ACTUON_EVERY_JOINT : values.size(); }
};

/// Owns what `actuon_control` and `actuon_guards` point to. Opening checks it against the bundle.
struct ControlOptions {
  static constexpr double kMinFps = 0.001;
  static constexpr double kMaxFps = 100'000;

  bool asynchronous = false;
  std::uint32_t lead_ticks = 0;
  std::uint32_t max_hold_ticks = 0;
  double fps = 0;  ///< 0 for the bundle's frame rate.
  /// The order of every `JointValues` here, or none for the bundle's.
  std::vector<std::string> joint_names;
  JointValues<actuon_joint_kind> joint_kinds;
  actuon_switch real_time_chunking = ACTUON_AUTOMATIC;
  actuon_guidance_schedule guidance_schedule = ACTUON_SCHEDULE_DEFAULT;
  std::uint32_t guidance_horizon = 0;  ///< 0 for the bundle's, here and in the next.
  float max_guidance_weight = 0;

  JointValues<float> minimum;
  JointValues<float> maximum;
  JointValues<float> max_change;
  std::string pose_input;
  JointValues<std::uint32_t> pose_indices;
  std::int64_t max_observation_age_ns = 0;
};

/// The C API's view of a copy of some options.
class ControlView : public actuon_control {
 public:
  explicit ControlView(ControlOptions options);
  ControlView(const ControlView&) = delete;
  ControlView& operator=(const ControlView&) = delete;

 private:
  const ControlOptions options_;
  actuon_guards guards_;
  std::vector<const char*> joint_names_;
};

}  // namespace actuon
