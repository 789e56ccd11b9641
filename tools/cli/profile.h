// `bench --profile`: where a chunk's time goes.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "tools/cli/roofline.h"
#include "tools/cli/steps.h"
#include "tools/tuning/timing.h"

namespace actuon::cli {

class Profile {
 public:
  struct Row {
    ListedStep listed;
    std::size_t number = 0;  ///< Over all methods.
    double microseconds = 0;
    std::optional<StepFloor> floor;
  };

  static bool is_possible(const Session& session);

  /// Times each step over `chunks` chunks. `predict` computes one, and has already done so.
  /// `bundle` is the session's, and outlives the result. The first `kept` chunks are also kept
  /// whole.
  static Result<Profile> take(const Session& session, const compiler::BundleContents& bundle,
                              bool tf32, std::size_t chunks, const std::function<Status()>& predict,
                              std::size_t kept = 0);

  /// The steps of a chunk, in order.
  std::span<const Row> rows() const { return rows_; }
  /// Each has a span for each row.
  std::span<const tuning::TimedChunk> kept_chunks() const { return kept_chunks_; }
  /// The known GPU that is most like the one that was timed, or null.
  const Gpu* roofline_gpu() const { return roofline_gpu_; }
  double event_us() const { return event_us_; }

  void print() const;
  Json json() const;

 private:
  double total_us() const;

  std::vector<Row> rows_;
  std::vector<tuning::TimedChunk> kept_chunks_;
  const Gpu* roofline_gpu_ = nullptr;
  double event_us_ = 0;  ///< What timing itself adds to each step.
};

}  // namespace actuon::cli
