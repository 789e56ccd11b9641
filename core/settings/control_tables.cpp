#include "core/settings/control_tables.h"

#include <cmath>
#include <limits>

#include "core/settings/joint_values.h"

namespace actuon {
namespace {

constexpr std::int64_t kMaxCount = std::numeric_limits<std::uint32_t>::max();

Result<float> bound(const toml::key& key, const toml::node& node) {
  const double value = number_of(node);
  if (std::isinf(value) || std::fabs(value) <= std::numeric_limits<float>::max()) {
    return static_cast<float>(value);
  }
  return wrong_plain_value(key, node, "a number that float32 can hold, or inf");
}

Result<actuon_joint_kind> joint_kind(const toml::key& key, const toml::node& node) {
  constexpr std::string_view kNames[] = {"position", "velocity"};
  ACTUON_ASSIGN(const std::size_t index, choice(key, node, kNames));
  return index == 0 ? ACTUON_JOINT_POSITION : ACTUON_JOINT_VELOCITY;
}

Result<std::uint32_t> pose_index(const toml::key& key, const toml::node& node) {
  ACTUON_ASSIGN(const std::uint64_t index, whole_number(key, node, 0, kMaxCount));
  return static_cast<std::uint32_t>(index);
}

Result<double> fps(const toml::key& key, const toml::node& node) {
  const double value = number_of(node);
  if (value >= ControlOptions::kMinFps && value <= ControlOptions::kMaxFps) {
    return value;
  }
  return wrong_plain_value(key, node, "ticks per second, from 0.001 to 100000");
}

Result<actuon_guidance_schedule> guidance_schedule(const toml::key& key, const toml::node& node) {
  const std::vector<std::string_view> names(kGuidanceScheduleNames.begin(),
                                            kGuidanceScheduleNames.end());
  ACTUON_ASSIGN(const std::size_t index, choice(key, node, names));
  return static_cast<actuon_guidance_schedule>(ACTUON_SCHEDULE_ZEROS + index);
}

Result<float> guidance_weight(const toml::key& key, const toml::node& node) {
  const double value = number_of(node);
  if (value >= std::numeric_limits<float>::min() && value <= std::numeric_limits<float>::max()) {
    return static_cast<float>(value);
  }
  return wrong_plain_value(key, node, "a positive number that float32 can hold");
}

Status read_control(const toml::key& key, const toml::node& node, ControlOptions& options) {
  if (key == "asynchronous") {
    ACTUON_ASSIGN(options.asynchronous, boolean(key, node));
  } else if (key == "lead_ticks") {
    ACTUON_ASSIGN(options.lead_ticks, whole_number(key, node, 1, kMaxCount));
  } else if (key == "max_hold_ticks") {
    ACTUON_ASSIGN(options.max_hold_ticks, whole_number(key, node, 0, kMaxCount));
  } else if (key == "fps") {
    ACTUON_ASSIGN(options.fps, fps(key, node));
  } else if (key == "joint_kinds") {
    ACTUON_ASSIGN(options.joint_kinds, per_joint(key, node, joint_kind, options));
  } else if (key == "real_time_chunking") {
    ACTUON_ASSIGN(const bool on, boolean(key, node));
    options.real_time_chunking = on ? ACTUON_ON : ACTUON_OFF;
  } else if (key == "guidance_schedule") {
    ACTUON_ASSIGN(options.guidance_schedule, guidance_schedule(key, node));
  } else if (key == "guidance_horizon") {
    ACTUON_ASSIGN(options.guidance_horizon, whole_number(key, node, 1, kMaxCount));
  } else if (key == "max_guidance_weight") {
    ACTUON_ASSIGN(options.max_guidance_weight, guidance_weight(key, node));
  } else {
    return unknown_setting("control", key);
  }
  return ok();
}

Status read_guard(const toml::key& key, const toml::node& node, ControlOptions& options) {
  if (key == "minimum") {
    ACTUON_ASSIGN(options.minimum, per_joint(key, node, bound, options));
  } else if (key == "maximum") {
    ACTUON_ASSIGN(options.maximum, per_joint(key, node, bound, options));
  } else if (key == "max_change") {
    ACTUON_ASSIGN(options.max_change, per_joint(key, node, bound, options));
  } else if (key == "pose_input") {
    ACTUON_ASSIGN(options.pose_input, text(key, node, "the name of an input"));
  } else if (key == "pose_indices") {
    if (!node.is_array()) {
      return wrong_value(key, node, "an array");
    }
    ACTUON_ASSIGN(options.pose_indices, per_joint(key, node, pose_index, options));
  } else if (key == "max_observation_age_ms") {
    ACTUON_ASSIGN(options.max_observation_age_ns, milliseconds_as_ns(key, node));
  } else {
    return unknown_setting("guards", key);
  }
  return ok();
}

}  // namespace

Status read_control_table(const toml::key& key, const toml::node& table,
                          std::optional<ControlOptions>& options) {
  if (!table.is_table()) {
    return wrong_value(key, table, "a table");
  }
  const auto read = key == "control" ? read_control : read_guard;
  ControlOptions& filled = options ? *options : options.emplace();
  for (const auto& [name, node] : *table.as_table()) {
    ACTUON_TRY(read(name, node, filled));
  }
  return ok();
}

}  // namespace actuon
