#include "core/runtime/policy.h"

#include <cinttypes>

#include "platform/clock.h"

namespace actuon {

Result<Policy*> Policy::create(const Bundle& bundle, Executor& executor, Arena& arena) {
  const Signature& signature = bundle.signature;
  ACTUON_ASSIGN(Predictor* const predictor, Predictor::create(bundle, executor, arena));
  ACTUON_ASSIGN(Policy* const policy, arena.create<Policy>(bundle, *predictor));
  ACTUON_ASSIGN(policy->plan_, ActionPlan::create(signature, bundle.schedule, arena));
  ACTUON_ASSIGN(policy->history_, History::create(signature, arena));
  ACTUON_ASSIGN(policy->inputs_, arena.allocate<InputRows>(signature.inputs.size()));
  ACTUON_ASSIGN(policy->windows_, arena.allocate<InputRows>(signature.inputs.size()));
  ACTUON_ASSIGN(policy->draw_room_, arena.allocate<float>(value_count(signature.draws)));
  return policy;
}

std::size_t Policy::bytes_for(const Bundle& bundle) {
  const Signature& signature = bundle.signature;
  return Predictor::bytes_for(bundle) + Arena::bytes_for<Policy>() +
         ActionPlan::bytes_for(signature, bundle.schedule) + History::bytes_for(signature) +
         2 * Arena::bytes_for<InputRows>(signature.inputs.size()) +
         Arena::bytes_for<float>(value_count(signature.draws));
}

Status Policy::reset(std::uint64_t seed) {
  plan_.clear();
  last_.reset();
  history_.clear();
  return predictor_.reset(seed);
}

Result<bool> Policy::step(Instant instant, float* action) {
  ACTUON_TRY(predictor_.fault());
  ACTUON_ASSIGN(const std::uint64_t skipped, ticks_skipped(last_, instant));
  const bool new_chunk = bundle_.schedule.playback == Playback::Ensemble || skipped >= plan_.size();
  if (!new_chunk && !conditions_.supplied.empty()) {
    return invalid_argument("noise: expected none, as tick %" PRIu64
                            " computes no chunk; got %zu draws",
                            instant.tick, bundle_.signature.draws.size());
  }

  const bool is_first = predictor_.state().chunk() == 0;
  std::span<const float> chunk;
  if (new_chunk) {
    ACTUON_ASSIGN(chunk, compute_chunk(skipped));
  } else if (runs_every_tick(bundle_.schedule)) {
    ACTUON_TRY(observe(skipped));
    ACTUON_TRY(predictor_.run_tick());
  } else {
    history_.record(inputs_, skipped);
  }

  plan_.drop(skipped);
  if (new_chunk) {
    plan_.add(chunk);
    if (is_first && bundle_.schedule.actions_in_first_chunk != 0) {
      plan_.keep(bundle_.schedule.actions_in_first_chunk);
    }
  }
  plan_.read(0, action);
  plan_.drop(1);
  last_ = instant;
  counters_.skipped_ticks += skipped;
  ++counters_.actions;
  return new_chunk;
}

Result<std::span<const float>> Policy::compute_chunk(std::uint64_t skipped) {
  ACTUON_TRY(predictor_.fault());
  const std::int64_t start_ns = monotonic_ns();
  ACTUON_TRY(observe(skipped));
  if (witness_ != nullptr) {
    const ChunkState& state = predictor_.state();
    witness_->on_chunk_start({windows_, conditions_, state.seed(), state.chunk(), state.carried()});
  }
  ACTUON_ASSIGN(const auto chunk, predictor_.predict(conditions_));
  counters_.add_chunk(monotonic_ns() - start_ns);
  if (witness_ != nullptr) {
    witness_->on_chunk_end(chunk);
  }
  return chunk;
}

Status Policy::observe(std::uint64_t skipped) {
  // Only the caller's own memory can be refused, so it goes before the history changes. A refusal
  // part of the way through does no harm: all inputs are written before any method runs.
  ACTUON_TRY(write_inputs(/*with_history=*/false));
  history_.record(inputs_, skipped);
  return write_inputs(/*with_history=*/true);
}

Status Policy::write_inputs(bool with_history) {
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    if ((bundle_.signature.inputs[index].history > 1) == with_history) {
      windows_[index] = history_.window(index, inputs_[index]);
      ACTUON_TRY(predictor_.write(index, windows_[index]));
    }
  }
  return ok();
}

Result<std::uint64_t> ticks_skipped(const std::optional<Instant>& last, Instant next) {
  if (!last) {
    return std::uint64_t{0};
  }
  if (next.tick <= last->tick) {
    return invalid_argument("tick: expected one after %" PRIu64 ", got %" PRIu64
                            "; reset to start a new episode",
                            last->tick, next.tick);
  }
  if (next.now_ns < last->now_ns) {
    return invalid_argument("time went backward, from %" PRId64 " ns to %" PRId64 " ns",
                            last->now_ns, next.now_ns);
  }
  return next.tick - last->tick - 1;
}

}  // namespace actuon
