#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/runtime/control.h"
#include "core/runtime/pacer.h"
#include "core/runtime/policy.h"
#include "core/runtime/worker.h"

namespace actuon {

/// Asynchronous mode: plays one chunk while a worker computes the next. It takes the observation,
/// history and predictor of a policy, whose own `step` is then for test cases alone.
class AsyncPlayer {
 public:
  AsyncPlayer(Policy& policy, const ControlSettings& settings);

  /// What `open` takes.
  static std::size_t bytes_for(const Bundle& bundle, const ControlSettings& settings);

  /// `worker().close()` must follow, even if this fails.
  Status open(const StartHook& hook, Arena& arena);
  Worker& worker() { return worker_; }

  /// Discards the chunk in flight, and does not wait for it.
  void reset(std::uint64_t seed);

  /// Writes the tick's action if there is one; otherwise the outcome says `None`. The policy's
  /// inputs are in host memory.
  Result<StepOutcome> step(Instant instant, std::span<float> action);

  /// The actions of the ticks after the last, one after another.
  std::span<const float> remaining() const { return remaining_; }

 private:
  Result<bool> try_hand_over(Instant instant);
  void start_chunk(Instant instant);
  /// The actions of the chunk that is playing, for `tick` and later.
  std::span<const float> actions_from(std::uint64_t tick) const;

  Policy& policy_;
  const ControlSettings& settings_;
  Worker worker_;
  Pacer pacer_;
  std::span<float> playing_;
  std::span<const float> remaining_;
  std::uint64_t seed_ = 0;
  std::int64_t started_ns_ = 0;  ///< Of the chunk in flight.
  std::optional<Instant> last_;
};

}  // namespace actuon
