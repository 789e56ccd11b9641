#include "core/runtime/controller.h"

#include <algorithm>
#include <utility>

#include "platform/clock.h"

namespace actuon {

std::size_t Controller::bytes_for(const Bundle& bundle, const ControlSettings& settings) {
  const std::size_t joints = bundle.signature.joints.size();
  const std::size_t player =
      Arena::bytes_for<AsyncPlayer>() + AsyncPlayer::bytes_for(bundle, settings);
  return Task::bytes_for(bundle) + Arena::bytes_for<float>(joints) + Guard::bytes_for(joints) +
         Sampler::bytes_for(joints) + (settings.asynchronous ? player : 0);
}

template <typename Work>
Status Controller::with_backend(Work work) {
  return player_ != nullptr && settings_.threaded ? player_->worker().call(work) : work();
}

Status Controller::open(const StartHook& hook, Arena& arena) {
  ACTUON_ASSIGN(task_, Task::create(policy_.bundle(), arena));
  ACTUON_ASSIGN(raw_, arena.allocate<float>(settings_.joints.size()));
  ACTUON_ASSIGN(guard_, Guard::create(settings_, arena));
  ACTUON_TRY(sampler_.open(settings_, arena));
  if (settings_.asynchronous) {
    ACTUON_ASSIGN(player_, arena.create<AsyncPlayer>(policy_, settings_));
    ACTUON_TRY(player_->open(hook, arena));
  }
  if (settings_.warms_up) {
    ACTUON_TRY(with_backend([this] { return policy_.predictor().warm_up(); }));
  }
  return reset(0);
}

void Controller::close() {
  if (player_ != nullptr) {
    player_->worker().close();
  }
}

Status Controller::reset(std::uint64_t seed, std::optional<std::string_view> task) {
  if (fault_.code() != Code::NonFiniteAction) {
    ACTUON_TRY(fault_);
  }
  ACTUON_TRY(task ? task_.set(*task) : ok());
  fault_ = ok();
  guard_.release();
  sampler_.publish_none();
  if (Witness* witness = policy_.witness()) {
    witness->on_reset(seed);
  }
  if (player_ == nullptr) {
    return latch(policy_.reset(seed));
  }
  player_->reset(seed);
  return ok();
}

Status Controller::set_conditions(const Guidance& guidance) {
  ACTUON_ASSIGN(policy_.conditions().task, task_.text());
  policy_.conditions().guidance = guidance;
  policy_.conditions().hints = {};  // A self-test leaves its own.
  return ok();
}

Result<StepOutcome> Controller::step(Instant instant, float* action) {
  ACTUON_TRY(fault_);
  ACTUON_TRY(check_on_host());
  ACTUON_TRY(set_conditions({}));
  Result<StepOutcome> played =
      player_ != nullptr ? player_->step(instant, raw_) : step_synchronously(instant);
  ACTUON_TRY(latch(played.status()));
  StepOutcome& outcome = played.value();
  const Lapse sampled = sampler_.take_lapse();
  const Lapse lapse = std::max(sampled, take_lapse_of_refusals(instant));
  guard_.follow(lapse);
  apply_guards(instant.tick, outcome);

  const std::span<const float> emitted = guard_.action();
  sampler_.publish(outcome.freshness, emitted, instant.now_ns, guard_.hold_ticks_left(instant.tick),
                   sampled);
  if (Witness* witness = policy_.witness()) {
    const bool fresh = outcome.freshness == Freshness::Fresh;
    witness->on_tick({instant, outcome, fresh ? raw_ : std::span<float>(), emitted, pose(), lapse});
  }
  // This comes last, since the caller's action may lie where its observation does.
  std::copy(emitted.begin(), emitted.end(), action);
  return outcome;
}

Status Controller::check_on_host() {
  if (player_ == nullptr && policy_.witness() == nullptr) {
    return ok();
  }
  const std::span<const InputRows> inputs = policy_.inputs();
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].on_device) {
      return invalid_argument("%s: expected host memory, since %s; got CUDA memory",
                              policy_.bundle().signature.inputs[index].name,
                              player_ != nullptr ? "an asynchronous step never calls the driver"
                                                 : "a recording holds the frames");
    }
  }
  return ok();
}

Result<StepOutcome> Controller::step_synchronously(Instant instant) {
  const std::int64_t start_ns = monotonic_ns();
  ACTUON_ASSIGN(const bool computed, policy_.step(instant, raw_.data()));
  if (computed && settings_.tick_ns != 0 && monotonic_ns() - start_ns > settings_.tick_ns) {
    ++policy_.counters().deadline_misses;
  }
  return StepOutcome{Freshness::Fresh, /*started_chunk=*/computed, /*handed_over=*/computed};
}

std::span<const float> Controller::pose() const {
  if (!settings_.pose_input) {
    return {};
  }
  const InputRows& rows = policy_.inputs()[*settings_.pose_input];
  return {reinterpret_cast<const float*>(rows.data), rows.row_bytes / sizeof(float)};
}

/// A refusal leaves the motors without an action, unless a step makes up for it in time.
Lapse Controller::take_lapse_of_refusals(Instant instant) {
  const Instant last = std::exchange(last_step_, instant);
  const bool in_time = instant.tick - last.tick == 1 &&
                       time_between(last.now_ns, instant.now_ns) < fresh_ns(settings_);
  return std::exchange(refused_step_, false) && !in_time ? Lapse::Stopped : Lapse::None;
}

void Controller::apply_guards(std::uint64_t tick, StepOutcome& outcome) {
  Counters& counters = policy_.counters();
  if (outcome.freshness != Freshness::Fresh) {
    outcome.freshness = guard_.hold(tick);
    counters.held_ticks += outcome.freshness == Freshness::Held ? 1 : 0;
    return;
  }
  const Clamps clamps = guard_.apply(tick, raw_, pose());
  outcome.clamped_joints = clamps.joints;
  counters.limit_clamps += clamps.limit;
  counters.change_clamps += clamps.change;
}

std::size_t Controller::remaining() const {
  return player_ != nullptr ? player_->remaining().size() / raw_.size() : policy_.plan().size();
}

void Controller::read_remaining(float* actions) const {
  if (player_ != nullptr) {
    std::copy(player_->remaining().begin(), player_->remaining().end(), actions);
  } else {
    for (std::size_t ahead = 0; ahead < remaining(); ++ahead) {
      policy_.plan().read(ahead, actions + ahead * raw_.size());
    }
  }
  guard_.preview({actions, remaining() * raw_.size()});
}

Result<std::span<const float>> Controller::predict_chunk(std::span<const float> previous,
                                                         std::uint64_t delay) {
  if (player_ != nullptr) {
    return Status(Code::InvalidState,
                  "predict_chunk needs synchronous mode; here the worker computes all chunks");
  }
  ACTUON_TRY(fault_);
  ACTUON_TRY(check_on_host());
  ACTUON_TRY(set_conditions({previous, delay, settings_.guidance}));
  const Result<std::span<const float>> chunk = policy_.predict_chunk();
  ACTUON_TRY(latch(chunk.status()));
  if (Witness* witness = policy_.witness()) {
    witness->on_prediction();
  }
  return chunk;
}

Status Controller::self_test(TestReport& report) {
  ACTUON_TRY(check_test_cases(policy_.bundle()));
  ACTUON_TRY(reset(0));
  Witness* const witness = policy_.witness();
  policy_.set_witness(nullptr);
  const Status verdict = with_backend([&] { return run_self_test(policy_, raw_, report); });
  policy_.set_witness(witness);
  static_cast<void>(latch(policy_.predictor().fault()));
  return verdict;
}

Status Controller::latch(const Status& status) {
  if (!status.ok() && status.code() != Code::InvalidArgument) {
    fault_ = status;
    sampler_.publish_none();
    ++policy_.counters().faults;
    if (Witness* witness = policy_.witness()) {
      witness->on_fault(status);
    }
  }
  return status;
}

}  // namespace actuon
