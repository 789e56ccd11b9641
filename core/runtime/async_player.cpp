#include "core/runtime/async_player.h"

#include <algorithm>

namespace actuon {

AsyncPlayer::AsyncPlayer(Policy& policy, const ControlSettings& settings)
    : policy_(policy),
      settings_(settings),
      worker_(policy.bundle(), policy.predictor(), policy.counters()),
      pacer_(policy.bundle().signature.chunk_length, policy.bundle().schedule.actions_per_chunk,
             settings.lead_ticks) {}

std::size_t AsyncPlayer::bytes_for(const Bundle& bundle, const ControlSettings& settings) {
  const Signature& signature = bundle.signature;
  return Arena::bytes_for<float>(signature.chunk_length * signature.joints.size()) +
         Worker::bytes_for(bundle, settings.threaded);
}

Status AsyncPlayer::open(const StartHook& hook, Arena& arena) {
  const Signature& signature = policy_.bundle().signature;
  ACTUON_ASSIGN(playing_, arena.allocate<float>(signature.chunk_length * signature.joints.size()));
  ACTUON_TRY(worker_.allocate(arena));
  return settings_.threaded ? worker_.start_thread(hook, arena) : ok();
}

void AsyncPlayer::reset(std::uint64_t seed) {
  worker_.discard();
  pacer_.clear();
  policy_.history().clear();
  remaining_ = {};
  seed_ = seed;
  last_.reset();
}

Result<StepOutcome> AsyncPlayer::step(Instant instant, std::span<float> action) {
  ACTUON_ASSIGN(const std::uint64_t skipped, ticks_skipped(last_, instant));
  StepOutcome outcome;
  ACTUON_ASSIGN(outcome.handed_over, try_hand_over(instant));
  policy_.history().record(policy_.inputs(), skipped);
  outcome.started_chunk = pacer_.should_start(instant.tick);
  if (outcome.started_chunk) {
    start_chunk(instant);
  }

  remaining_ = actions_from(instant.tick);
  Counters& counters = policy_.counters();
  if (!remaining_.empty()) {
    std::copy_n(remaining_.begin(), action.size(), action.begin());
    remaining_ = remaining_.subspan(action.size());
    outcome.freshness = Freshness::Fresh;
    ++counters.actions;
  }
  counters.deadline_misses += pacer_.misses(instant.tick) ? 1 : 0;
  counters.skipped_ticks += skipped;
  last_ = instant;
  return outcome;
}

Result<bool> AsyncPlayer::try_hand_over(Instant instant) {
  if (!pacer_.in_flight()) {
    return false;
  }
  if (!worker_.finished()) {
    if (time_between(started_ns_, instant.now_ns) > settings_.timeout_ns) {
      return Status(Code::Timeout, "the worker did not finish its chunk within %g ms of now_ns",
                    static_cast<double>(settings_.timeout_ns) / 1e6);
    }
    return false;
  }
  ACTUON_ASSIGN(const auto chunk, worker_.collect());
  std::copy(chunk.begin(), chunk.end(), playing_.begin());
  Count& longest = policy_.counters().max_hand_over_ticks;
  longest = std::max(longest.load(), pacer_.hand_over(instant.tick));
  if (Witness* witness = policy_.witness()) {
    witness->on_chunk_end(playing_);
  }
  return true;
}

void AsyncPlayer::start_chunk(Instant instant) {
  // Before an episode's first chunk the worker may be busy with the last episode's state, so it
  // does the reset itself. Before any other it is idle.
  const bool first = !pacer_.has_played();
  ChunkStart start{.conditions = policy_.conditions(), .seed = seed_};
  if (settings_.guides) {
    // As in LeRobot, this chunk is expected to take as long as the slowest so far.
    start.conditions.guidance = {actions_from(instant.tick), policy_.counters().max_hand_over_ticks,
                                 settings_.guidance};
  }
  start.windows = worker_.prepare(policy_.history(), policy_.inputs(), start.conditions);
  if (!first) {
    start.number = policy_.predictor().state().chunk();
    start.carried = policy_.predictor().state().carried();
  }
  if (Witness* witness = policy_.witness()) {
    witness->on_chunk_start(start);
  }
  worker_.post(first ? std::optional(seed_) : std::nullopt);
  pacer_.start(instant.tick);
  started_ns_ = instant.now_ns;
}

std::span<const float> AsyncPlayer::actions_from(std::uint64_t tick) const {
  return playing_.last(pacer_.actions_left(tick) * policy_.bundle().signature.joints.size());
}

}  // namespace actuon
