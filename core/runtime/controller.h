#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "core/runtime/async_player.h"
#include "core/runtime/control.h"
#include "core/runtime/guard.h"
#include "core/runtime/policy.h"
#include "core/runtime/sampler.h"
#include "core/runtime/self_test.h"
#include "core/runtime/task.h"

namespace actuon {

/// A policy in a control loop: takes each tick's action from it in either mode, guards it, and
/// passes it on to the motor thread.
///
/// A refusal (`InvalidArgument`) changes nothing, except that after `note_refused_step` the guards
/// may start again from the observed pose. A failure of the policy or its worker is latched and
/// returned by every later call that computes: a non-finite action until the next reset, any other
/// for good.
class Controller {
 public:
  /// `settings` outlives this.
  Controller(Policy& policy, const ControlSettings& settings)
      : policy_(policy), settings_(settings) {}

  /// What `open` takes.
  static std::size_t bytes_for(const Bundle& bundle, const ControlSettings& settings);

  /// Leaves it as if reset with seed 0. `close` must follow, even if this fails.
  Status open(const StartHook& hook, Arena& arena);
  void close();

  Policy& policy() { return policy_; }
  Guard& guard() { return guard_; }
  Sampler& sampler() { return sampler_; }
  const Status& fault() const { return fault_; }
  /// Null for none.
  void set_witness(Witness* witness) { policy_.set_witness(witness); }

  /// With no task, the last one stands.
  Status reset(std::uint64_t seed, std::optional<std::string_view> task = std::nullopt);
  /// For the chunks that start from now on.
  Status set_task(std::string_view task) { return task_.set(task); }

  /// Reads the policy's inputs, and writes `action` unless the outcome says `None`.
  Result<StepOutcome> step(Instant instant, float* action);
  /// The caller asked for a step, and was told that there is no action.
  void note_refused_step() { refused_step_ = true; }

  /// How many of the coming ticks have an action, and those actions as the guards will leave them.
  std::size_t remaining() const;
  void read_remaining(float* actions) const;

  /// Unguarded, and refused in asynchronous mode. The chunk lasts until the next call.
  /// `previous` and `delay` are as in `Guidance`.
  Result<std::span<const float>> predict_chunk(std::span<const float> previous = {},
                                               std::uint64_t delay = 0);

  /// Runs the test cases synchronously and unguarded. Ends in a reset.
  Status self_test(TestReport& report);

  /// In asynchronous mode without a thread: computes the chunk in flight, if there is one, so that
  /// the next step hands it over.
  void compute_pending() { player_->worker().serve_posted(); }
  /// With a thread: waits for that chunk, to the same end.
  void await_worker() { player_->worker().await_finished(); }

 private:
  /// Runs `work`, a `Status()`, on the thread that calls the backend.
  template <typename Work>
  Status with_backend(Work work);
  Status check_on_host();
  Status set_conditions(const Guidance& guidance);
  Result<StepOutcome> step_synchronously(Instant instant);
  std::span<const float> pose() const;
  Lapse take_lapse_of_refusals(Instant instant);
  void apply_guards(std::uint64_t tick, StepOutcome& outcome);
  Status latch(const Status& status);

  Policy& policy_;
  const ControlSettings& settings_;
  AsyncPlayer* player_ = nullptr;  ///< Null in synchronous mode.
  Task task_;
  std::span<float> raw_;
  Guard guard_;
  Instant last_step_;
  bool refused_step_ = false;  ///< Since `last_step_`.
  Status fault_;
  Sampler sampler_;
};

}  // namespace actuon
