#include "core/recorder/extents.h"

#include <algorithm>

#include "core/runtime/guidance.h"

namespace actuon {
namespace {

bool is_written_for_prompt(BufferId buffer, const Bundle& bundle) {
  const auto writes_it = [buffer](const Step& step) { return step.output.buffer == buffer; };
  return std::ranges::any_of(bundle.schedule.entries, [&](ScheduleEntry entry) {
    return entry.trigger == Trigger::Prompt &&
           std::ranges::any_of(bundle.program.methods()[entry.method].steps, writes_it);
  });
}

/// Then the buffer only passes values between the methods of one chunk.
bool is_filled_before_read(BufferId buffer, const Bundle& bundle) {
  std::int64_t unwritten = bundle.program.buffers()[buffer].elements;
  for (const ScheduleEntry& entry : bundle.schedule.entries) {
    for (const Step& step : bundle.program.methods()[entry.method].steps) {
      if (std::ranges::count(step.inputs, buffer, &View::buffer) != 0) {
        return unwritten <= 0;
      }
      unwritten -= step.output.buffer == buffer ? element_count(step.output.shape) : 0;
    }
  }
  return true;
}

/// A state buffer that a prompt's method also writes is a concatenation, whose other parts each
/// chunk fills afresh.
bool leaves_state(const Method& method, const Bundle& bundle) {
  return std::ranges::any_of(method.steps, [&](const Step& step) {
    const BufferId buffer = step.output.buffer;
    return bundle.program.buffers()[buffer].kind == BufferKind::State &&
           !is_written_for_prompt(buffer, bundle) && !is_filled_before_read(buffer, bundle);
  });
}

}  // namespace

Extents Extents::of(const Bundle& bundle, const ControlSettings& control) {
  const Signature& signature = bundle.signature;
  Extents extents{.joints = signature.joints.size(),
                  .chunk_values = signature.chunk_length * signature.joints.size(),
                  .draw_values = value_count(signature.draws),
                  .previous_values = max_previous_values(signature)};
  if (control.pose_input) {
    extents.pose_values = element_count(signature.inputs[*control.pose_input].shape);
  }
  for (const Carried& tensor : signature.carried) {
    extents.carried_bytes += bundle.program.buffers()[tensor.input].bytes();
  }
  for (const Input& input : signature.inputs) {
    extents.window_bytes += input.history * input.tick_bytes();
  }
  return extents;
}

Status check_recordable(const Bundle& bundle) {
  const std::span<const ScheduleEntry> entries = bundle.schedule.entries;
  const auto can_run_again = [&](ScheduleEntry entry) {
    return entry.trigger == Trigger::Prompt ||
           (entry.trigger == Trigger::Chunk &&
            !leaves_state(bundle.program.methods()[entry.method], bundle));
  };
  if (!std::all_of(entries.begin(), entries.end(), can_run_again)) {
    return unsupported("this %s bundle keeps state on the backend, which a recording cannot hold",
                       bundle.signature.policy);
  }
  // Replay may start within an episode, and would take that chunk for the first.
  if (bundle.schedule.actions_in_first_chunk != 0) {
    return unsupported("this %s bundle has a short first chunk, which a recording cannot replay",
                       bundle.signature.policy);
  }
  return ok();
}

}  // namespace actuon
