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

/// A caller's array, which has a value for each joint, one for all, or none.
template <typename Value>
struct PerJoint {
  std::span<const Value> values;

  bool empty() const { return values.empty(); }
  const Value& operator[](std::size_t joint) const { return values[joint % values.size()]; }
};

template <typename Value>
Result<PerJoint<Value>> per_joint(const char* name, const Value* values, std::size_t count,
                                  std::size_t joints) {
  if (values == nullptr && count == 0) {
    return PerJoint<Value>();
  }
  ACTUON_TRY(check_not_null(name, values));
  if (count != joints && count != ACTUON_EVERY_JOINT) {
    return invalid_argument("%s: expected %zu values, one for each joint, got %zu", name, joints,
                            count);
  }
  return PerJoint<Value>{{values, count == joints ? joints : 1}};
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
                  std::span<JointGuard> joints) {
  ACTUON_ASSIGN(const auto kinds, per_joint("joint_kinds", control.joint_kinds,
                                            control.joint_kind_count, joints.size()));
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

Status read_control(const actuon_control& control, const Bundle& bundle,
                    std::span<JointGuard> joints, ControlSettings& settings) {
  ACTUON_TRY(read_mode(control, bundle, settings));
  ACTUON_TRY(read_guidance_options(control, bundle.signature, settings));
  ACTUON_ASSIGN(settings.tick_ns, tick_length(control.tick_ns, bundle.signature));
  ACTUON_TRY(read_kinds(control, bundle.signature, joints));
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

Status read_bounds(const actuon_guards& guards, const Signature& signature,
                   std::span<JointGuard> joints) {
  const auto read = [&](const char* name, const float* values, std::size_t count,
                        float JointGuard::*member) -> Status {
    ACTUON_ASSIGN(const auto given, per_joint(name, values, count, joints.size()));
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

Status read_pose(const actuon_guards& guards, const Signature& signature,
                 std::span<JointGuard> joints, ControlSettings& settings) {
  ACTUON_ASSIGN(const auto indices, per_joint("pose_indices", guards.pose_indices,
                                              guards.pose_index_count, joints.size()));
  const bool needed = std::any_of(joints.begin(), joints.end(), [](const JointGuard& joint) {
    return joint.kind == JointKind::Position && joint.max_change != kNoLimit;
  });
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
  const std::size_t count = element_count(input.shape);
  if (indices.empty() && count != joints.size()) {
    return invalid_argument("pose_indices: expected them, as %s has %zu values for %zu joints",
                            name, count, joints.size());
  }
  for (std::size_t index = 0; index < joints.size(); ++index) {
    joints[index].pose_index = indices.empty() ? index : indices[index];
    if (joints[index].pose_index >= count) {
      return invalid_argument("pose_indices: expected each below the %zu values of %s, got %u",
                              count, name, joints[index].pose_index);
    }
  }
  settings.pose_input = needed ? std::optional(found.value()) : std::nullopt;
  return ok();
}

Status read_guards(const actuon_guards& guards, const Signature& signature,
                   std::span<JointGuard> joints, ControlSettings& settings) {
  ACTUON_TRY(read_bounds(guards, signature, joints));
  ACTUON_TRY(read_pose(guards, signature, joints, settings));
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
  ACTUON_TRY(read_control(control, bundle, joints, settings).within("control"));
  ACTUON_TRY(read_guards(guards, bundle.signature, joints, settings).within("guards"));
  return settings;
}

}  // namespace actuon
