#include "core/runtime/predictor.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/runtime/task.h"

namespace actuon {

bool runs_every_tick(const Schedule& schedule) {
  return std::any_of(schedule.entries.begin(), schedule.entries.end(),
                     [](const ScheduleEntry& entry) { return entry.trigger == Trigger::Tick; });
}

Result<Predictor*> Predictor::create(const Bundle& bundle, Executor& executor, Arena& arena) {
  ACTUON_ASSIGN(Predictor* const predictor, arena.create<Predictor>(bundle, executor));
  ACTUON_ASSIGN(predictor->state_, ChunkState::create(bundle, arena));
  ACTUON_ASSIGN(predictor->prompter_, Prompter::create(bundle, arena));
  ACTUON_ASSIGN(predictor->guide_, Guide::create(bundle.signature, arena));
  return predictor;
}

std::size_t Predictor::bytes_for(const Bundle& bundle) {
  return Arena::bytes_for<Predictor>() + ChunkState::bytes_for(bundle) +
         Prompter::bytes_for(bundle) + Guide::bytes_for(bundle.signature);
}

Status Predictor::reset(std::uint64_t seed) {
  if (fault_.code() != Code::NonFiniteAction) {
    ACTUON_TRY(fault_);
  }
  fault_ = ok();
  state_.reset(seed);
  prompter_.forget();  // What was computed from the prompt is in the state buffers.
  ACTUON_TRY(latch(executor_.reset()));
  for (const ScheduleEntry& entry : bundle_.schedule.entries) {
    if (entry.trigger == Trigger::Reset) {
      ACTUON_TRY(latch(executor_.run(entry.method)));
    }
  }
  return ok();
}

Status Predictor::write(std::size_t index, const InputRows& window) {
  ACTUON_TRY(fault_);
  const Input& input = bundle_.signature.inputs[index];
  prompter_.observe(index, window);
  return latch_unless_refused(executor_.write(input.buffer, window).within("%s", input.name));
}

Status Predictor::run_tick() {
  return run_due({}, {});
}

Result<std::span<const float>> Predictor::predict(const Conditions& conditions) {
  ACTUON_TRY(fault_);
  const Result<bool> new_prompt = prompter_.write(executor_, conditions.task);
  ACTUON_TRY(latch_unless_refused(new_prompt.status()));
  ACTUON_TRY(latch(guide_.write(executor_, conditions.guidance)));
  ACTUON_TRY(latch(write_hints(conditions.hints)));
  ACTUON_TRY(run_due({.new_chunk = true, .new_prompt = new_prompt.value()}, conditions.supplied));
  state_.advance(executor_);

  ACTUON_TRY(latch(apply_checks()));
  const std::span<const float> chunk = floats_in(bundle_.signature.chunk_buffer);
  const std::size_t joints = bundle_.signature.joints.size();
  for (std::size_t index = 0; index < chunk.size(); ++index) {
    if (!std::isfinite(chunk[index])) {
      return latch(
          {Code::NonFiniteAction,
           "the model gave %g for joint %zu of action %zu; there is no action until a reset",
           chunk[index], index % joints, index / joints});
    }
  }
  return chunk;
}

Status Predictor::warm_up() {
  ACTUON_TRY(reset(0));
  // Zeros are no observation, so a policy may well answer them with NaN.
  const Status status = predict({.task = initial_text(bundle_).value_or("")}).status();
  return status.code() == Code::NonFiniteAction ? ok() : status.within("warming up");
}

bool Predictor::is_due(Trigger trigger, Occasion occasion) const {
  return trigger == Trigger::Tick || (trigger == Trigger::Chunk && occasion.new_chunk) ||
         (trigger == Trigger::FirstChunk && occasion.new_chunk && state_.chunk() == 0) ||
         (trigger == Trigger::Prompt && occasion.new_prompt);
}

Status Predictor::run_due(Occasion occasion, std::span<const float> supplied) {
  ACTUON_TRY(fault_);
  ACTUON_TRY(latch(state_.write(executor_, supplied)));
  for (const ScheduleEntry& entry : bundle_.schedule.entries) {
    if (is_due(entry.trigger, occasion)) {
      ACTUON_TRY(latch(run(entry)));
    }
  }
  return ok();
}

Status Predictor::write_hints(std::span<const float> hints) {
  const BufferId buffer = bundle_.signature.hints_buffer;
  if (buffer == kNoBuffer) {
    return ok();
  }
  static constexpr std::array<std::byte, sizeof(float)> kZero{};
  const auto count = static_cast<std::size_t>(bundle_.program.buffers()[buffer].elements);
  const InputRows zeros{.data = kZero.data(), .rows = count, .row_bytes = kZero.size(), .pitch = 0};
  return executor_.write(buffer, hints.empty() ? zeros : dense_rows(std::as_bytes(hints)));
}

Status Predictor::run(const ScheduleEntry& entry) {
  if (!entry.repeats()) {
    return executor_.run(entry.method);
  }
  std::uint32_t left = entry.most_runs;
  do {
    ACTUON_ASSIGN(const std::uint32_t runs, executor_.run_ahead(entry.method, left));
    left -= runs;
  } while (left > 0 && floats_in(entry.until)[0] == 0);
  return ok();
}

Status Predictor::apply_checks() const {
  const Checks& checks = bundle_.signature.checks;
  for (std::size_t index = 0; index < checks.reasons.size(); ++index) {
    if (const float failed = floats_in(checks.buffer)[index]; failed != 0) {
      return {Code::NonFiniteAction, "%.400s; there is no action until a reset",
              std::isnan(failed) ? "the model gave NaN" : checks.reasons[index]};
    }
  }
  return ok();
}

std::span<const float> Predictor::floats_in(BufferId output) const {
  const std::span<const std::byte> bytes = executor_.read(output);
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

Status Predictor::latch(const Status& status) {
  if (!status.ok()) {
    fault_ = status;
  }
  return status;
}

Status Predictor::latch_unless_refused(const Status& status) {
  return status.code() == Code::InvalidArgument ? status : latch(status);
}

}  // namespace actuon
