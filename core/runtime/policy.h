#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "core/bundle/bundle.h"
#include "core/runtime/action_plan.h"
#include "core/runtime/control.h"
#include "core/runtime/counters.h"
#include "core/runtime/history.h"
#include "core/runtime/predictor.h"
#include "core/runtime/witness.h"

namespace actuon {

/// One episode as LeRobot plays it: computes a chunk on the tick that needs one, and gives an
/// action for each tick. Refusals and failures are the predictor's.
class Policy {
 public:
  /// `bundle` and `executor` outlive the result, which must be reset before anything else.
  static Result<Policy*> create(const Bundle& bundle, Executor& executor, Arena& arena);
  static std::size_t bytes_for(const Bundle& bundle);

  Policy(const Bundle& bundle, Predictor& predictor) : bundle_(bundle), predictor_(predictor) {}

  const Bundle& bundle() const { return bundle_; }
  const ActionPlan& plan() const { return plan_; }
  History& history() { return history_; }
  Predictor& predictor() { return predictor_; }
  Counters& counters() { return counters_; }

  /// Null for none.
  Witness* witness() const { return witness_; }
  void set_witness(Witness* witness) { witness_ = witness; }

  /// Where the caller puts each input of the signature before `step` or `predict_chunk`.
  std::span<InputRows> inputs() { return inputs_; }
  /// A place for the values of every draw.
  std::span<float> draw_room() { return draw_room_; }
  /// Likewise before each call, for a chunk that it may compute.
  Conditions& conditions() { return conditions_; }

  Status reset(std::uint64_t seed);

  /// Writes one action, and says whether a chunk was computed for it.
  Result<bool> step(Instant instant, float* action);

  /// Runs what a tick that starts a chunk runs, and counts as a tick of history. The chunk lasts
  /// until the next call.
  Result<std::span<const float>> predict_chunk() { return compute_chunk(0); }

 private:
  Result<std::span<const float>> compute_chunk(std::uint64_t skipped);
  Status observe(std::uint64_t skipped);
  Status write_inputs(bool with_history);

  const Bundle& bundle_;
  Predictor& predictor_;
  ActionPlan plan_;
  History history_;
  std::span<InputRows> inputs_;
  std::span<InputRows> windows_;  ///< What each input's buffer last received.
  std::span<float> draw_room_;
  Conditions conditions_;
  std::optional<Instant> last_;
  Witness* witness_ = nullptr;
  Counters counters_;
};

/// The ticks between an episode's `last`, if it has one, and `next`. Refuses a step backward.
Result<std::uint64_t> ticks_skipped(const std::optional<Instant>& last, Instant next);

}  // namespace actuon
