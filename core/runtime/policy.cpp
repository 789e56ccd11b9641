#include "core/runtime/policy.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

namespace actuon {

Status Policy::reset() {
  if (fault_.code() != Code::NonFiniteAction) {
    ACTUON_TRY(fault_);
  }
  fault_ = ok();
  plan_.clear();
  last_.reset();
  first_chunk_ = true;
  ACTUON_TRY(latch(executor_.reset()));
  for (const ScheduleEntry& entry : bundle_.schedule.entries) {
    if (entry.trigger == Trigger::Reset) {
      ACTUON_TRY(latch(executor_.run(entry.method)));
    }
  }
  return ok();
}

Result<bool> Policy::step(Instant instant, float* action) {
  ACTUON_TRY(fault_);
  ACTUON_TRY(check_order(instant));
  const std::uint64_t skipped = last_ ? instant.tick - last_->tick - 1 : 0;
  const bool new_chunk = bundle_.schedule.playback == Playback::Ensemble || skipped >= plan_.size();

  std::span<const float> chunk;
  if (new_chunk) {
    ACTUON_ASSIGN(chunk, predict_chunk());
  } else if (is_scheduled(Trigger::Tick)) {
    ACTUON_TRY(observe(/*new_chunk=*/false));
  }

  plan_.drop(skipped);
  if (new_chunk) {
    plan_.add(chunk);
  }
  plan_.read(0, action);
  plan_.drop(1);
  last_ = instant;
  counters_.skipped_ticks += skipped;
  ++counters_.actions;
  return new_chunk;
}

Result<std::span<const float>> Policy::predict_chunk() {
  ACTUON_TRY(fault_);
  ACTUON_TRY(observe(/*new_chunk=*/true));
  first_chunk_ = false;

  const std::span<const std::byte> bytes = executor_.read(bundle_.signature.chunk_buffer);
  const std::span chunk(reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float));
  const std::size_t joints = bundle_.signature.joints.size();
  for (std::size_t index = 0; index < chunk.size(); ++index) {
    if (!std::isfinite(chunk[index])) {
      return latch(
          {Code::NonFiniteAction,
           "the model gave %g for joint %zu of action %zu; there is no action until a reset",
           chunk[index], index % joints, index / joints});
    }
  }
  ++counters_.chunks;
  return chunk;
}

Status Policy::check_order(Instant instant) const {
  if (last_ && instant.tick <= last_->tick) {
    return invalid_argument("tick: expected one after %" PRIu64 ", got %" PRIu64
                            "; reset to start a new episode",
                            last_->tick, instant.tick);
  }
  if (last_ && instant.now_ns < last_->now_ns) {
    return invalid_argument("time went backward, from %" PRId64 " ns to %" PRId64 " ns",
                            last_->now_ns, instant.now_ns);
  }
  return ok();
}

bool Policy::is_scheduled(Trigger trigger) const {
  const std::span<const ScheduleEntry> entries = bundle_.schedule.entries;
  return std::any_of(entries.begin(), entries.end(),
                     [trigger](const ScheduleEntry& entry) { return entry.trigger == trigger; });
}

bool Policy::is_due(Trigger trigger, bool new_chunk) const {
  return trigger == Trigger::Tick || (trigger == Trigger::Chunk && new_chunk) ||
         (trigger == Trigger::FirstChunk && new_chunk && first_chunk_);
}

Status Policy::observe(bool new_chunk) {
  // A refusal part of the way through does no harm: all inputs are written before any method runs.
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    const Input& input = bundle_.signature.inputs[index];
    const Status status = executor_.write(input.buffer, inputs_[index]).within("%s", input.name);
    ACTUON_TRY(status.code() == Code::InvalidArgument ? status : latch(status));
  }
  for (const ScheduleEntry& entry : bundle_.schedule.entries) {
    if (is_due(entry.trigger, new_chunk)) {
      ACTUON_TRY(latch(executor_.run(entry.method)));
    }
  }
  return ok();
}

Status Policy::latch(const Status& status) {
  if (!status.ok()) {
    fault_ = status;
    plan_.clear();
    ++counters_.faults;
  }
  return status;
}

}  // namespace actuon
