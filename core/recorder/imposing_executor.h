#pragma once

#include <optional>

#include "core/recorder/recording.h"
#include "core/runtime/predictor.h"

namespace actuon {

/// Has a backend compute a recorded chunk, whatever the policy above it writes and runs. A
/// recording holds no other frames, so that policy's own history, state and prompt are of no use.
class ImposingExecutor final : public Executor {
 public:
  /// `predictor` runs on `backend`.
  ImposingExecutor(const Bundle& bundle, const Executor& backend, Predictor& predictor)
      : bundle_(bundle), backend_(backend), predictor_(predictor) {}

  /// The next run computes the whole of this chunk. Any other run does nothing.
  void impose(const std::optional<RecordedStart>& start) { start_ = start; }

  Status write(BufferId /*input*/, const InputRows& /*rows*/) override { return ok(); }
  Status run(MethodId method) override;
  std::span<const std::byte> read(BufferId output) const override { return backend_.read(output); }
  Status reset() override { return predictor_.reset(0); }
  void close() override {}

 private:
  Status compute(const RecordedStart& start);

  const Bundle& bundle_;
  const Executor& backend_;
  Predictor& predictor_;
  std::optional<RecordedStart> start_;
};

}  // namespace actuon
