// The chunks that `bench` and `report` time.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/cli/figures.h"
#include "tools/cli/observation.h"
#include "tools/cli/session.h"

namespace actuon::cli {

/// One observation, whose images are noise and whose vectors are zero, and room for its chunk.
class Workload {
 public:
  /// `session` outlives this.
  explicit Workload(const Session& session);

  Status predict();
  /// After warming up.
  Result<Latency> time_chunks(std::uint64_t iterations);

 private:
  const Session& session_;
  Observation observation_;
  std::vector<float> chunk_;
};

}  // namespace actuon::cli
