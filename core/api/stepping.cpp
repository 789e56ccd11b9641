// The C API of a policy.
#include <algorithm>

#include "core/api/draws.h"
#include "core/api/guidance.h"
#include "core/api/observation.h"
#include "core/api/observation_age.h"
#include "core/api/policy_handle.h"

namespace actuon {
namespace {

const Signature& signature_of(const PolicySlot& slot) {
  return slot.model->bundle().signature;
}

Status check_room(const char* name, const float* values, std::size_t capacity, std::size_t needed) {
  ACTUON_TRY(check_not_null(name, values));
  if (capacity < needed) {
    return invalid_argument("%s: expected room for %zu floats, got %zu", name, needed, capacity);
  }
  return ok();
}

Result<actuon_observation> bind(const PolicySlot& slot, const actuon_observation* theirs) {
  ACTUON_ASSIGN(const actuon_observation observation, copy_in("observation", theirs));
  const Signature& signature = signature_of(slot);
  Policy& policy = slot.controller->policy();
  ACTUON_TRY(bind_observation(observation, signature, slot.model->backend(), policy.inputs()));
  ACTUON_ASSIGN(policy.conditions().supplied,
                bind_draws(observation, signature, policy.draw_room()));
  return observation;
}

Status guard_age(const PolicySlot& slot, const actuon_observation& observation, std::int64_t now_ns,
                 actuon_step_result& result) {
  const std::int64_t limit_ns = slot.model->control().max_observation_age_ns;
  // A fault matters more than a stale frame, and the step will name it.
  if (limit_ns == 0 || !slot.controller->fault().ok()) {
    return ok();
  }
  ACTUON_TRY(check_dated(observation, signature_of(slot)));
  const Status status = check_age(observation, signature_of(slot), now_ns, limit_ns);
  result.stale_observation = status.ok() ? 0 : 1;
  slot.controller->policy().counters().stale_observations += result.stale_observation;
  return status;
}

actuon_counters snapshot_of(const Counters& counts) {
  const LatencyHistogram& latency = counts.chunk_latency;
  return {.actions = counts.actions,
          .chunks = counts.chunks,
          .skipped_ticks = counts.skipped_ticks,
          .refusals = counts.refusals,
          .faults = counts.faults,
          .deadline_misses = counts.deadline_misses,
          .held_ticks = counts.held_ticks,
          .limit_clamps = counts.limit_clamps,
          .change_clamps = counts.change_clamps,
          .stale_observations = counts.stale_observations,
          .max_hand_over_ticks = counts.max_hand_over_ticks,
          .chunk_p50_ns = latency.percentile_ns(50),
          .chunk_p90_ns = latency.percentile_ns(90),
          .chunk_p99_ns = latency.percentile_ns(99),
          .chunk_max_ns = latency.max_ns()};
}

}  // namespace
}  // namespace actuon

using namespace actuon;

actuon_status actuon_policy_open(actuon_model* model, actuon_policy** policy, actuon_error* error) {
  const auto open = [&]() -> Status {
    ACTUON_TRY(check_not_null("policy", policy));
    *policy = nullptr;
    ACTUON_ASSIGN(const Model* opened, model_of(model));
    ACTUON_ASSIGN(PolicySlot* const slot, opened->open_policy());
    *policy = reinterpret_cast<actuon_policy*>(slot);
    return ok();
  };
  return report_to(error, open());
}

void actuon_policy_close(actuon_policy* policy) {
  if (slot_of(policy).ok()) {
    Model::close_policy(*reinterpret_cast<PolicySlot*>(policy));
  }
}

actuon_status actuon_reset(actuon_policy* policy, uint64_t seed, const char* task,
                           actuon_error* error) {
  return with_policy(policy, error, [&](const PolicySlot&, Controller& controller) {
    return task != nullptr ? controller.reset(seed, task) : controller.reset(seed);
  });
}

actuon_status actuon_set_task(actuon_policy* policy, const char* task, actuon_error* error) {
  return with_policy(policy, error, [&](const PolicySlot& slot, Controller& controller) {
    if (task != nullptr) {
      return controller.set_task(task);
    }
    // A caller who means to withdraw the task must not be left thinking that it is gone.
    return initial_text(slot.model->bundle()) ? ok() : check_not_null("task", task);
  });
}

actuon_status actuon_step(actuon_policy* policy, const actuon_observation* observation,
                          uint64_t tick, int64_t now_ns, float* action, size_t action_capacity,
                          actuon_step_result* result, actuon_error* error) {
  actuon_step_result whole{.freshness = ACTUON_NONE};
  const auto step = [&](const PolicySlot& slot, Controller& controller) -> Status {
    ACTUON_TRY(check_optional_struct("result", result));
    ACTUON_TRY(check_room("action", action, action_capacity, signature_of(slot).joints.size()));
    const bool asynchronous = slot.model->control().asynchronous;
    if (asynchronous && result == nullptr) {
      return invalid_argument("result is null, but an asynchronous step may have no action");
    }
    ACTUON_ASSIGN(const actuon_observation bound, bind(slot, observation));
    ACTUON_TRY(guard_age(slot, bound, now_ns, whole));
    ACTUON_ASSIGN(const StepOutcome outcome, controller.step({tick, now_ns}, action));
    whole = {.freshness = static_cast<actuon_freshness>(outcome.freshness),
             .computed_chunk = outcome.started_chunk && !asynchronous,
             .remaining = controller.remaining(),
             .started_chunk = outcome.started_chunk,
             .handed_over = outcome.handed_over,
             .clamped_joints = outcome.clamped_joints};
    return ok();
  };
  const actuon_status status =
      with_policy(policy, error, [&](const PolicySlot& slot, Controller& controller) {
        const Status stepped = step(slot, controller);
        if (!stepped.ok()) {
          controller.note_refused_step();
        }
        return stepped;
      });
  if (result != nullptr) {
    static_cast<void>(copy_out("result", whole, result));  // `step` has reported a wrong size.
  }
  return status;
}

actuon_status actuon_sample(actuon_policy* policy, int64_t now_ns, float* action,
                            size_t action_capacity, actuon_freshness* freshness,
                            actuon_error* error) {
  if (freshness != nullptr) {
    *freshness = ACTUON_NONE;
  }
  return with_policy(policy, error, [&](const PolicySlot& slot, Controller& controller) -> Status {
    ACTUON_TRY(check_not_null("freshness", freshness));
    ACTUON_TRY(check_room("action", action, action_capacity, signature_of(slot).joints.size()));
    ACTUON_ASSIGN(const Freshness found, controller.sampler().sample(now_ns, action));
    *freshness = static_cast<actuon_freshness>(found);
    return ok();
  });
}

actuon_status actuon_read_remaining(const actuon_policy* policy, float* actions, size_t capacity,
                                    size_t* count, actuon_error* error) {
  return with_policy(policy, error, [&](const PolicySlot& slot, Controller& controller) -> Status {
    ACTUON_TRY(check_not_null("count", count));
    *count = 0;
    ACTUON_TRY(controller.fault());
    ACTUON_TRY(check_room("actions", actions, capacity,
                          controller.remaining() * signature_of(slot).joints.size()));
    controller.read_remaining(actions);
    *count = controller.remaining();
    return ok();
  });
}

actuon_status actuon_predict_chunk(actuon_policy* policy, const actuon_observation* observation,
                                   const actuon_guidance* guidance, float* chunk,
                                   size_t chunk_capacity, actuon_error* error) {
  return with_policy(policy, error, [&](const PolicySlot& slot, Controller& controller) -> Status {
    const Signature& signature = signature_of(slot);
    ACTUON_ASSIGN(const actuon_guidance given, check_guidance(guidance, signature));
    ACTUON_TRY(check_room("chunk", chunk, chunk_capacity,
                          signature.chunk_length * signature.joints.size()));
    ACTUON_TRY(bind(slot, observation).status());
    ACTUON_ASSIGN(const auto actions,
                  controller.predict_chunk({given.previous, given.previous_count}, given.delay));
    std::copy(actions.begin(), actions.end(), chunk);
    return ok();
  });
}

actuon_status actuon_read_counters(const actuon_policy* policy, actuon_counters* counters,
                                   actuon_error* error) {
  return with_policy(policy, error, [&](const PolicySlot&, Controller& controller) {
    return copy_out("counters", snapshot_of(controller.policy().counters()), counters);
  });
}

actuon_status actuon_self_test(actuon_policy* policy, actuon_test_report* report,
                               actuon_error* error) {
  return with_policy(policy, error, [&](const PolicySlot&, Controller& controller) -> Status {
    ACTUON_TRY(check_optional_struct("report", report));
    TestReport found;
    const Status status = controller.self_test(found);
    if (report != nullptr) {
      *report = {report->size, found.cases, found.calls, found.max_error, found.tolerance};
    }
    return status;
  });
}
