// Times an open CUDA model on its device, with events. Any other backend's model is `Unsupported`.
//
// Both functions work in the memory of the model's first policy, on the observation that it last
// had, so compute a chunk before them. That policy must not be in a call, and needs a reset after.
#pragma once

#include <cstddef>
#include <vector>

#include "actuon.h"
#include "backends/cuda/problem.h"
#include "core/runtime/backend.h"
#include "platform/status.h"

namespace actuon::tuning {

struct StepTime {
  std::size_t step = 0;  ///< Numbered over all methods.
  double microseconds = 0;
};

/// When one chunk and its steps ran.
struct TimedChunk {
  TimeSpan whole;
  std::vector<TimeSpan> steps;  ///< One for each of `StepTimes::steps`.
};

struct StepTimes {
  std::vector<StepTime> steps;  ///< Those of a tick that computes a chunk, in order.
  /// Between two events with nothing between them. Each step's time includes about this much.
  double event_microseconds = 0;
  cuda::Target target;
  std::vector<TimedChunk> chunks;
};

/// Each step's typical time over `launches` chunks, in place in its method, so with the caches as
/// the earlier steps leave them. An event follows each step, so no two overlap or run side by side,
/// and the sum may exceed the chunk's time.
///
/// The first `kept` launches are also given one by one. Events tell only the time between them, so
/// a launch's first event is put where the host began to launch.
Result<StepTimes> time_steps(const actuon_model* model, std::size_t launches, std::size_t kept = 0);

/// The typical microseconds of a chunk's graphs as a policy builds them, copies included, and
/// with every run that a repeated method can have.
Result<double> time_chunk(const actuon_model* model, std::size_t launches);

}  // namespace actuon::tuning
