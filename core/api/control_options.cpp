#include "core/api/control_options.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "core/api/boundary.h"
#include "core/api/guidance.h"
#include "core/runtime/predictor.h"

namespace actuon {
namespace {

// The longest hold, in nanoseconds, fits in 63 bits.
constexpr std::uint32_t kMaxHoldTicks = 1'000'000;
constexpr std::int64_t kLongestTickNs = std::int64_t{3600} * 1'000'000'000;

template <typename Struct>
Result<Struct> copy_in_or_defaults(const char* name, const Struct* theirs) {
  return theirs != nullptr ? copy_in(name, theirs) : Result<Struct>(Struct{});
}

/// The order in which a caller's arrays have the bundle's joints.
struct JointOrder {
  std::span<const Joint> joints;
  NameList names;  ///< The caller's, or none for the bundle's order.

  std::size_t place_of(std::size_t joint) const {
    return names.find(joints[joint].name).value_or(joint);
  }
};

Result<JointOrder> joint_order(const actuon_control& control, const Signature& signature) {
  JointOrder order{signature.joints};
  if (control.joint_names != nullptr || control.joint_name_count != 0) {
    const Result<NameList> names =
        order_of(control.joint_names, control.joint_name_count, signature.joints);
    ACTUON_TRY(names.status().within("joint_names"));
    order.names = names.value();
  }
  return order;
}

/// A caller's array, which has a value for each joint, one for all, or none.
template <typename Value>
struct PerJoint {
  std::span<const Value> values;
  JointOrder order;

  bool empty() const { return values.empty(); }
  /// By the joint's number in the bundle.
  const Value& operator[](std::size_t joint) const {
    return values[order.place_of(joint) % values.size()];
  }
};

template <typename Value>
Result<PerJoint<Value>> per_joint(const char* name, const Value* values, std::size_t count,
                                  const JointOrder& order) {
  if (values == nullptr && count == 0) {
    return PerJoint<Value>();
  }
  ACTUON_TRY(check_not_null(name, values));
  const std::size_t joints = order.joints.size();
  if (count != joints && count != ACTUON_EVERY_JOINT) {
    return invalid_argument("%s: expected %zu values, one for each joint, got %zu", name, joints,
                            count);
  }
  return PerJoint<Value>{{values, count == joints ? joints : 1}, order};
}

Status within_joint(const Status& status, std::size_t index, const Signature& signature) {
  const char* name = signature.joints[index].name;
  return *name != '\0' ? status.within("joint %zu (%s)", index, name)
                       : status.within("joint %zu", index);
}

Status check_can_be_asynchronous(const Bundle& bundle) {
  if (bundle.schedule.playback == Playback::Ensemble) {
    return unsupported(
        "this policy uses temporal ensembling, which needs a chunk within every tick; export it "
        "without, or run it synchronously");
  }
  if (bundle.schedule.actions_in_first_chunk != 0) {
    return unsupported(
        "this policy's first chunk is short, and each later one starts where the last ended, so "
        "it must run synchronously");
  }
  if (runs_every_tick(bundle.schedule)) {
    return unsupported("this policy computes on every tick, so it must run synchronously");
  }
  if (bundle.signature.chunk_length == 1) {
    return unsupported(
        "this policy predicts one action, whose tick has passed by the time that a worker has "
        "it; run it synchronously");
  }
  return ok();
}

Status read_mode(const actuon_control& control, const Bundle& bundle, ControlSettings& settings) {
  if (control.asynchronous > 1) {
    return invalid_argument("asynchronous: expected 0 or 1, got %u", control.asynchronous);
  }
  settings.asynchronous = control.asynchronous != 0;
  if (!settings.asynchronous) {
    return ok();
  }
  ACTUON_TRY(check_can_be_asynchronous(bundle).within("asynchronous"));
  const std::uint32_t length = bundle.signature.chunk_length;
  if (control.lead_ticks >= length) {
    return invalid_argument("lead_ticks: expected fewer than a chunk's %u actions, got %u", length,
                            control.lead_ticks);
  }
  settings.lead_ticks = control.lead_ticks != 0 ? control.lead_ticks : length / 2;
  return ok();
}

Result<std::int64_t> tick_length(std::int64_t given_ns, const Signature& signature) {
  if (given_ns < 0 || given_ns > kLongestTickNs) {
    return invalid_argument("tick_ns: expected 0 to %" PRId64 ", got %" PRId64, kLongestTickNs,
                            given_ns);
  }
  if (given_ns != 0 || signature.frame_rate * double{kLongestTickNs} < 1e9) {
    return given_ns;
  }
  return std::int64_t{std::llround(1e9 / signature.frame_rate)};
}

Result<JointKind> kind_of(unsigned declared, JointKind known) {
  if (declared > ACTUON_JOINT_VELOCITY) {
    return invalid_argument("expected a position, a velocity or unknown, got kind %u", declared);
  }
  const auto kind = static_cast<JointKind>(declared);
  if (kind != JointKind::Unknown && known != JointKind::Unknown && kind != known) {
    const bool position = known == JointKind::Position;
    return invalid_argument("expected a %s, as the bundle says, got a %s",
                            position ? "position" : "velocity", position ? "velocity" : "position");
  }
  return kind != JointKind::Unknown ? kind : known;
}

Status read_kinds(const actuon_control& control, const Signature& signature,
                  const JointOrder& order, std::span<JointGuard> joints) {
  ACTUON_ASSIGN(const auto kinds,
                per_joint("joint_kinds", control.joint_kinds, control.joint_kind_count, order));
  for (std::size_t index = 0; index < joints.size(); ++index) {
    const Result<JointKind> kind =
        kind_of(kinds.empty() ? 0 : number_in(kinds[index]), signature.joints[index].kind);
    ACTUON_TRY(within_joint(kind.status(), index, signature).within("joint_kinds"));
    joints[index].kind = kind.value();
  }
  return ok();
}

Status check_known(const JointGuard& joint) {
  if (joint.kind == JointKind::Unknown) {
    return invalid_argument(
        "the bundle does not know whether this is a position or a velocity; declare it in "
        "joint_kinds");
  }
  return ok();
}

Status check_hold(std::uint32_t ticks, const Signature& signature,
                  std::span<const JointGuard> joints) {
  if (ticks == 0) {
    return ok();
  }
  if (ticks > kMaxHoldTicks) {
    return invalid_argument("expected at most %u, got %u", kMaxHoldTicks, ticks);
  }
  bool any_position = false;
  for (std::size_t index = 0; index < joints.size(); ++index) {
    ACTUON_TRY(within_joint(check_known(joints[index]), index, signature));
    any_position = any_position || joints[index].kind == JointKind::Position;
  }
  return any_position
             ? ok()
             : invalid_argument(
                   "expected 0, as a velocity is never held and every joint is one; got %u", ticks);
}

Status read_control(const actuon_control& control, const Bundle& bundle, const JointOrder& order,
                    std::span<JointGuard> joints, ControlSettings& settings) {
  ACTUON_TRY(read_mode(control, bundle, settings));
  ACTUON_TRY(read_guidance_options(control, bundle.signature, settings));
  ACTUON_ASSIGN(settings.tick_ns, tick_length(control.tick_ns, bundle.signature));
  ACTUON_TRY(read_kinds(control, bundle.signature, order, joints));
  settings.max_hold_ticks = control.max_hold_ticks;
  return check_hold(control.max_hold_ticks, bundle.signature, joints).within("max_hold_ticks");
}

Status check_bounds(const JointGuard& joint) {
  if (!(joint.minimum < kNoLimit)) {
    return invalid_argument("minimum: expected a number or -inf, got %g", joint.minimum);
  }
  if (!(joint.maximum > -kNoLimit)) {
    return invalid_argument("maximum: expected a number or inf, got %g", joint.maximum);
  }
  if (joint.minimum > joint.maximum) {
    return invalid_argument("minimum: expected at most the maximum, %.9g, got %.9g", joint.maximum,
                            joint.minimum);
  }
  if (joint.kind == JointKind::Velocity && (joint.minimum > 0 || joint.maximum < 0)) {
    return invalid_argument("minimum and maximum: expected a velocity's to allow 0, got %g to %g",
                            joint.minimum, joint.maximum);
  }
  if (!(joint.max_change > 0)) {
    return invalid_argument("max_change: expected a positive number or inf, got %g",
                            joint.max_change);
  }
  return joint.max_change != kNoLimit ? check_known(joint).within("max_change") : ok();
}

Status read_bounds(const actuon_guards& guards, const Signature& signature, const JointOrder& order,
                   std::span<JointGuard> joints) {
  const auto read = [&](const char* name, const float* values, std::size_t count,
                        float JointGuard::*member) -> Status {
    ACTUON_ASSIGN(const auto given, per_joint(name, values, count, order));
    for (std::size_t index = 0; !given.empty() && index < joints.size(); ++index) {
      joints[index].*member = given[index];
    }
    return ok();
  };
  ACTUON_TRY(read("minimum", guards.minimum, guards.minimum_count, &JointGuard::minimum));
  ACTUON_TRY(read("maximum", guards.maximum, guards.maximum_count, &JointGuard::maximum));
  ACTUON_TRY(
      read("max_change", guards.max_change, guards.max_change_count, &JointGuard::max_change));
  for (std::size_t index = 0; index < joints.size(); ++index) {
    ACTUON_TRY(within_joint(check_bounds(joints[index]), index, signature));
  }
  return ok();
}

/// The names of the pose input's elements, in the order in which `pose_indices` counts them.
Result<NameList> pose_order(const actuon_guards& guards, const Input& input,
                            const JointOrder& order) {
  if (guards.pose_names != nullptr || guards.pose_name_count != 0) {
    return order_of(guards.pose_names, guards.pose_name_count, input.names);
  }
  return check_permutation(order.names, input.names).ok() ? order.names : NameList(input.names);
}

Status place_by_indices(const PerJoint<std::uint32_t>& indices, NameList counted,
                        const Input& input, std::span<JointGuard> joints) {
  const std::size_t count = element_count(input.shape);
  for (std::size_t joint = 0; joint < joints.size(); ++joint) {
    const std::uint32_t index = indices[joint];
    if (index >= count) {
      return invalid_argument("expected each below the %zu values of %s, got %u", count, input.name,
                              index);
    }
    joints[joint].pose_index =
        input.names.empty() ? index : *NameList(input.names).find(counted[index]);
  }
  return ok();
}

bool starts_from_pose(const JointGuard& joint) {
  return joint.kind == JointKind::Position && joint.max_change != kNoLimit;
}

Status place_by_default(NameList joint_names, const Input& input, std::span<JointGuard> joints) {
  const NameList elements(input.names);
  if (elements.known() && joint_names.known()) {
    for (std::size_t joint = 0; joint < joints.size(); ++joint) {
      const std::optional<std::size_t> place = elements.find(joint_names[joint]);
      if (!place && starts_from_pose(joints[joint])) {
        return elements.append_to(invalid_argument("expected them, as %s lacks joint %s; it has",
                                                   input.name, joint_names[joint]));
      }
      joints[joint].pose_index = place.value_or(0);
    }
    return ok();
  }
  const std::size_t count = element_count(input.shape);
  if (count != joints.size()) {
    return invalid_argument("expected them, as %s has %zu values for %zu joints", input.name, count,
                            joints.size());
  }
  for (std::size_t joint = 0; joint < joints.size(); ++joint) {
    joints[joint].pose_index = joint;
  }
  return ok();
}

Status read_pose(const actuon_guards& guards, const Signature& signature, const JointOrder& order,
                 std::span<JointGuard> joints, ControlSettings& settings) {
  ACTUON_ASSIGN(const auto indices,
                per_joint("pose_indices", guards.pose_indices, guards.pose_index_count, order));
  const bool needed = std::any_of(joints.begin(), joints.end(), starts_from_pose);
  if (!needed && guards.pose_input == nullptr && indices.empty()) {
    return ok();
  }
  const char* name = guards.pose_input != nullptr ? guards.pose_input : "observation.state";
  const Result<std::size_t> found = find_input(signature, name);
  ACTUON_TRY(found.status().within("pose_input"));
  const Input& input = signature.inputs[found.value()];
  if (input.kind != InputKind::Vector) {
    return invalid_argument("pose_input: expected a vector, got the image %s", name);
  }
  const Result<NameList> counted = pose_order(guards, input, order);
  ACTUON_TRY(counted.status().within("the order of %s", name));
  const Status placed = indices.empty() ? place_by_default(signature.joints, input, joints)
                                        : place_by_indices(indices, counted.value(), input, joints);
  ACTUON_TRY(placed.within("pose_indices"));
  settings.pose_input = needed ? std::optional(found.value()) : std::nullopt;
  return ok();
}

Status read_guards(const actuon_guards& guards, const Signature& signature, const JointOrder& order,
                   std::span<JointGuard> joints, ControlSettings& settings) {
  ACTUON_TRY(read_bounds(guards, signature, order, joints));
  ACTUON_TRY(read_pose(guards, signature, order, joints, settings));
  if (guards.max_observation_age_ns < 0) {
    return invalid_argument("max_observation_age_ns: expected 0 or more, got %" PRId64,
                            guards.max_observation_age_ns);
  }
  settings.max_observation_age_ns = guards.max_observation_age_ns;
  return ok();
}

}  // namespace

Result<ControlSettings> control_of(const actuon_control* options, const Bundle& bundle,
                                   std::int64_t timeout_ns, Arena& arena) {
  ACTUON_ASSIGN(const auto control, copy_in_or_defaults("options.control", options));
  ACTUON_ASSIGN(const auto guards, copy_in_or_defaults("options.control.guards", control.guards));
  ACTUON_ASSIGN(const auto joints, arena.allocate<JointGuard>(bundle.signature.joints.size()));
  ControlSettings settings{
      .warms_up = options != nullptr, .timeout_ns = timeout_ns, .joints = joints};
  ACTUON_ASSIGN(const JointOrder order, joint_order(control, bundle.signature));
  ACTUON_TRY(read_control(control, bundle, order, joints, settings).within("control"));
  ACTUON_TRY(read_guards(guards, bundle.signature, order, joints, settings).within("guards"));
  return settings;
}

}  // namespace actuon
