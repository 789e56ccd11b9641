#include "core/api/guidance.h"

#include <cmath>

#include "core/api/boundary.h"

namespace actuon {
namespace {

Status check_previous(const actuon_guidance& guidance, const Signature& signature) {
  const std::size_t joints = signature.joints.size();
  const std::size_t count = guidance.previous_count;
  if (count % joints != 0) {
    return invalid_argument("expected whole actions of %zu floats, got %zu floats", joints, count);
  }
  if (count / joints > signature.chunk_length) {
    return invalid_argument("expected at most a chunk's %u actions, got %zu",
                            signature.chunk_length, count / joints);
  }
  if (count != 0 && guidance.previous == nullptr) {
    return invalid_argument("expected %zu floats, got null", count);
  }
  for (std::size_t index = 0; index < count; ++index) {
    if (!std::isfinite(guidance.previous[index])) {
      return invalid_argument("expected finite values, got %g for joint %zu of action %zu",
                              guidance.previous[index], index % joints, index / joints);
    }
  }
  return ok();
}

Status check_options(const actuon_control& control) {
  if (number_in(control.real_time_chunking) > ACTUON_OFF) {
    return invalid_argument("real_time_chunking: expected an actuon_switch, got %u",
                            number_in(control.real_time_chunking));
  }
  if (number_in(control.guidance_schedule) > ACTUON_SCHEDULE_EXP) {
    return invalid_argument("guidance_schedule: expected an actuon_guidance_schedule, got %u",
                            number_in(control.guidance_schedule));
  }
  if (!std::isfinite(control.max_guidance_weight) || control.max_guidance_weight < 0) {
    return invalid_argument("max_guidance_weight: expected a positive number, got %g",
                            control.max_guidance_weight);
  }
  return ok();
}

/// Null if there is none.
const char* option_that_needs_guidance(const actuon_control& control) {
  if (control.real_time_chunking == ACTUON_ON) {
    return "real_time_chunking";
  }
  if (control.guidance_schedule != ACTUON_SCHEDULE_DEFAULT) {
    return "guidance_schedule";
  }
  if (control.guidance_horizon != 0) {
    return "guidance_horizon";
  }
  return control.max_guidance_weight != 0 ? "max_guidance_weight" : nullptr;
}

}  // namespace

Result<actuon_guidance> check_guidance(const actuon_guidance* theirs, const Signature& signature) {
  if (theirs == nullptr) {
    return actuon_guidance{};
  }
  ACTUON_ASSIGN(const actuon_guidance guidance, copy_in("guidance", theirs));
  if (signature.guidance.present()) {
    ACTUON_TRY(check_previous(guidance, signature).within("previous"));
    return guidance;
  }
  if (guidance.previous != nullptr || guidance.delay != 0) {
    return invalid_argument(
        "this %s policy has no real-time chunking, so it takes no previous chunk or delay",
        signature.policy);
  }
  return actuon_guidance{};
}

Status read_guidance_options(const actuon_control& control, const Signature& signature,
                             ControlSettings& settings) {
  ACTUON_TRY(check_options(control));
  if (!signature.guidance.present()) {
    const char* option = option_that_needs_guidance(control);
    return option == nullptr ? ok()
                             : invalid_argument("%s: this %s policy has no real-time chunking",
                                                option, signature.policy);
  }
  settings.guides = control.real_time_chunking != ACTUON_OFF;
  settings.guidance = signature.guidance.defaults;
  if (control.guidance_schedule != ACTUON_SCHEDULE_DEFAULT) {
    settings.guidance.schedule =
        static_cast<GuidanceSchedule>(control.guidance_schedule - ACTUON_SCHEDULE_ZEROS);
  }
  if (control.guidance_horizon != 0) {
    settings.guidance.horizon = control.guidance_horizon;
  }
  if (control.max_guidance_weight != 0) {
    settings.guidance.max_weight = control.max_guidance_weight;
  }
  return ok();
}

}  // namespace actuon
