#include "core/settings/control_options.h"

#include <cmath>
#include <utility>

namespace actuon {

ControlView::ControlView(ControlOptions options)
    : actuon_control{.size = sizeof(actuon_control)},
      options_(std::move(options)),
      guards_{.size = sizeof(actuon_guards),
              .minimum = options_.minimum.data(),
              .minimum_count = options_.minimum.count(),
              .maximum = options_.maximum.data(),
              .maximum_count = options_.maximum.count(),
              .max_change = options_.max_change.data(),
              .max_change_count = options_.max_change.count(),
              .pose_input = options_.pose_input.empty() ? nullptr : options_.pose_input.c_str(),
              .pose_indices = options_.pose_indices.data(),
              .pose_index_count = options_.pose_indices.count(),
              .max_observation_age_ns = options_.max_observation_age_ns} {
  asynchronous = options_.asynchronous ? 1 : 0;
  lead_ticks = options_.lead_ticks;
  max_hold_ticks = options_.max_hold_ticks;
  tick_ns = options_.fps != 0 ? std::llround(1e9 / options_.fps) : 0;
  joint_kinds = options_.joint_kinds.data();
  joint_kind_count = options_.joint_kinds.count();
  guards = &guards_;
  real_time_chunking = options_.real_time_chunking;
  guidance_schedule = options_.guidance_schedule;
  guidance_horizon = options_.guidance_horizon;
  max_guidance_weight = options_.max_guidance_weight;
  for (const std::string& name : options_.joint_names) {
    joint_names_.push_back(name.c_str());
  }
  joint_names = joint_names_.empty() ? nullptr : joint_names_.data();
  joint_name_count = joint_names_.size();
}

}  // namespace actuon
