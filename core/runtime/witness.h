#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/runtime/backend.h"
#include "core/runtime/conditions.h"
#include "core/runtime/control.h"

namespace actuon {

/// All that a chunk is a function of.
struct ChunkStart {
  std::span<const InputRows> windows;  ///< What each input's buffer receives.
  Conditions conditions;
  std::uint64_t seed = 0;
  std::uint64_t number = 0;            ///< From 0 in each episode.
  std::span<const std::byte> carried;  ///< May be empty for chunk 0, which finds zeros.
};

struct TickReport {
  Instant instant;
  StepOutcome outcome;
  std::span<const float> raw;     ///< Before the guards. Empty unless the action is fresh.
  std::span<const float> action;  ///< As emitted. Empty if there is none.
  std::span<const float> pose;    ///< The pose input, if the guards have one.
  Lapse lapse = Lapse::None;      ///< Since the step before.
};

/// Hears what a policy does, in order and on the stepping thread, so it must not block or allocate.
/// Spans last until the call returns. Refused calls, the warm-up and test cases are not reported.
class Witness {
 public:
  /// A chunk that has started and not ended is discarded.
  virtual void on_reset(std::uint64_t seed) = 0;
  virtual void on_chunk_start(const ChunkStart& start) = 0;
  /// In asynchronous mode, at the hand-over.
  virtual void on_chunk_end(std::span<const float> chunk) = 0;

  /// A step or a prediction ends in one of these three, after its chunks' events.
  virtual void on_tick(const TickReport& report) = 0;
  virtual void on_prediction() = 0;
  virtual void on_fault(const Status& fault) = 0;

 protected:
  ~Witness() = default;
};

}  // namespace actuon
