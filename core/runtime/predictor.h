#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/bundle/bundle.h"
#include "core/runtime/backend.h"
#include "core/runtime/chunk_state.h"
#include "core/runtime/conditions.h"
#include "core/runtime/prompter.h"

namespace actuon {

/// Runs a bundle's schedule on an executor. It belongs to whichever thread calls the backend.
///
/// A refusal (`InvalidArgument`) changes nothing. Any other failure is latched and returned by
/// every later call: a non-finite action or a failed check until the next reset, a backend's
/// failure for good.
class Predictor {
 public:
  /// `bundle` and `executor` outlive the result.
  static Result<Predictor*> create(const Bundle& bundle, Executor& executor, Arena& arena);
  static std::size_t bytes_for(const Bundle& bundle);

  Predictor(const Bundle& bundle, Executor& executor) : bundle_(bundle), executor_(executor) {}

  const Status& fault() const { return fault_; }
  ChunkState& state() { return state_; }

  Status reset(std::uint64_t seed);

  /// Sets input `index` of the signature to its window of ticks.
  Status write(std::size_t index, const InputRows& window);

  /// Runs what a tick that starts no chunk runs.
  Status run_tick();

  /// Runs what a tick that starts a chunk runs. The chunk is finite, and lasts until the next call.
  Result<std::span<const float>> predict(const Conditions& conditions);

  /// Computes a chunk from zeros, so that no later one is the first to touch memory or launch a
  /// kernel. A reset must follow.
  Status warm_up();

 private:
  struct Occasion {
    bool new_chunk = false;
    bool new_prompt = false;
  };

  bool is_due(Trigger trigger, Occasion occasion) const;
  Status run_due(Occasion occasion, std::span<const float> supplied);
  Status write_hints(std::span<const float> hints);
  Status run(const ScheduleEntry& entry);
  Status apply_checks() const;
  std::span<const float> floats_in(BufferId output) const;
  Status latch(const Status& status);
  Status latch_unless_refused(const Status& status);

  const Bundle& bundle_;
  Executor& executor_;
  ChunkState state_;
  Prompter prompter_;
  Guide guide_;
  Status fault_;
};

/// Whether a schedule calls the backend on ticks that start no chunk.
bool runs_every_tick(const Schedule& schedule);

}  // namespace actuon
