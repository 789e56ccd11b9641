// The chunks that `bench` and `report` time.
#pragma once

#include <cstdint>
#include <string>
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

  /// If the observation decides how often a method runs, or whether there is a chunk at all, takes
  /// that of the first test case of the session's bundle, which is at `path`.
  Status prefer_test_observation(const std::string& path);

  Status predict();
  /// After warming up.
  Result<Latency> time_chunks(std::uint64_t iterations);

 private:
  const Session& session_;
  Observation observation_;
  std::vector<float> chunk_;
};

}  // namespace actuon::cli
