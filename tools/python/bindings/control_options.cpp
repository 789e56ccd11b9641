#include "tools/python/bindings/control_options.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/settings/control_options.h"
#include "tools/python/bindings/session.h"

namespace actuon::python {
namespace {

namespace nb = nanobind;

/// The values, and whether the one of them is for every joint.
template <typename Value>
using PerJoint = std::pair<std::vector<Value>, bool>;

template <typename Value, typename Given>
JointValues<Value> joint_values(const PerJoint<Given>& given) {
  JointValues<Value> joints{.for_all = given.second};
  for (const Given value : given.first) {
    joints.values.push_back(static_cast<Value>(value));
  }
  return joints;
}

Control make_control(bool asynchronous, std::uint32_t lead_ticks, std::uint32_t max_hold_ticks,
                     double fps, const PerJoint<int>& joint_kinds, const PerJoint<float>& minimum,
                     const PerJoint<float>& maximum, const PerJoint<float>& max_change,
                     const std::string& pose_input, const std::vector<std::uint32_t>& pose_indices,
                     std::int64_t max_observation_age_ns, int real_time_chunking,
                     int guidance_schedule, std::uint32_t guidance_horizon,
                     float max_guidance_weight) {
  return {std::make_shared<ControlView>(
      ControlOptions{.asynchronous = asynchronous,
                     .lead_ticks = lead_ticks,
                     .max_hold_ticks = max_hold_ticks,
                     .fps = fps,
                     .joint_kinds = joint_values<actuon_joint_kind>(joint_kinds),
                     .real_time_chunking = static_cast<actuon_switch>(real_time_chunking),
                     .guidance_schedule = static_cast<actuon_guidance_schedule>(guidance_schedule),
                     .guidance_horizon = guidance_horizon,
                     .max_guidance_weight = max_guidance_weight,
                     .minimum = joint_values<float>(minimum),
                     .maximum = joint_values<float>(maximum),
                     .max_change = joint_values<float>(max_change),
                     .pose_input = pose_input,
                     .pose_indices = {pose_indices},
                     .max_observation_age_ns = max_observation_age_ns})};
}

Control read_control(const nb::bytes& path) {
  const actuon_control* options = nullptr;
  checked(actuon_control_read, path.c_str(), &options);
  return {{options, actuon_control_free}};
}

}  // namespace

void define_control(nb::module_& module) {
  nb::class_<Control>(module, "Control")
      .def_static("make", make_control)
      .def_static("read", read_control);
}

}  // namespace actuon::python
