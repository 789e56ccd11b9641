#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "actuon.h"
#include "tools/cli/observation.h"
#include "tools/cli/safetensors.h"

namespace actuon::cli {

/// Recorded observations: a safetensors file with one tensor for each input, ticks first. Messages
/// leave out the path.
class Episode {
 public:
  /// Refuses a tensor of the wrong type or shape, a missing one, and an observation that is not
  /// among `inputs`. It converts nothing, and ignores tensors that are not observations.
  static Result<Episode> open(const std::string& path, std::span<const actuon_feature> inputs);

  /// At least 1.
  std::uint64_t ticks() const { return tensors_.front().shape.front(); }

  /// `observation` was made for the same inputs.
  Status read(std::uint64_t tick, Observation& observation) const;

 private:
  Episode(SafetensorsReader file, std::vector<StoredTensor> tensors)
      : file_(std::move(file)), tensors_(std::move(tensors)) {}

  SafetensorsReader file_;
  std::vector<StoredTensor> tensors_;  // By input.
};

}  // namespace actuon::cli
