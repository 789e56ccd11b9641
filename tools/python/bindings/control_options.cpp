#include "tools/python/bindings/control_options.h"

#include <nanobind/stl/map.h>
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

using Order = std::vector<std::string>;

std::vector<const char*> pointers_to(const Order& names) {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) {
    pointers.push_back(name.c_str());
  }
  return pointers;
}

/// Other options, with the orders in which their arrays have the joints and the pose.
class OrderedControl : public actuon_control {
 public:
  OrderedControl(const Control& base, Order joints, const std::map<std::string, Order>& inputs)
      : actuon_control(*base.options), base_(base), guards_(*guards), joints_(std::move(joints)) {
    const auto pose =
        inputs.find(guards_.pose_input != nullptr ? guards_.pose_input : "observation.state");
    if (pose != inputs.end()) {
      pose_ = pose->second;
    }
    joint_pointers_ = pointers_to(joints_);
    pose_pointers_ = pointers_to(pose_);
    // A file that gives its values by name has an order of its own.
    if (joint_names == nullptr && !joints_.empty()) {
      joint_names = joint_pointers_.data();
      joint_name_count = joints_.size();
    }
    guards_.pose_names = pose_.empty() ? nullptr : pose_pointers_.data();
    guards_.pose_name_count = pose_.size();
    guards = &guards_;
  }
  OrderedControl(const OrderedControl&) = delete;
  OrderedControl& operator=(const OrderedControl&) = delete;

 private:
  Control base_;
  actuon_guards guards_;
  Order joints_;
  Order pose_;
  std::vector<const char*> joint_pointers_;
  std::vector<const char*> pose_pointers_;
};

Control in_order(const Control& control, const Order& joints,
                 const std::map<std::string, Order>& inputs) {
  return {std::make_shared<OrderedControl>(control, joints, inputs)};
}

}  // namespace

void define_control(nb::module_& module) {
  nb::class_<Control>(module, "Control")
      .def_static("make", make_control)
      .def_static("read", read_control)
      .def("in_order", in_order);
}

}  // namespace actuon::python
