#pragma once

#include <optional>

#include "tests/fuzz/support.h"
#include "tools/cli/observation.h"

namespace actuon::fuzz {

/// Drives a bundle through the C API as firmware would, and holds it to the API's promises.
class Robot {
 public:
  Robot() = default;
  Robot(const Robot&) = delete;
  Robot& operator=(const Robot&) = delete;
  ~Robot() { actuon_model_close(model_); }

  /// Opens a model and a policy in a block of the measured size. False if the bundle or the
  /// options are refused, or if it would take more than a few megabytes.
  bool open(std::span<const std::byte> bundle, actuon_options options);

  /// Resets, and plays a few ticks and a whole chunk. Gives whether any tick had an action.
  bool play();

  actuon_model* model() const { return model_; }
  actuon_policy* policy() const { return policy_; }

 private:
  void describe();
  bool step(std::uint64_t tick);
  void predict();

  Bytes memory_;
  actuon_model* model_ = nullptr;
  actuon_policy* policy_ = nullptr;
  actuon_model_info info_ = ACTUON_INIT(actuon_model_info);
  actuon_error error_{};
  std::optional<cli::Observation> observation_;
};

/// Room to check or measure a bundle in.
std::span<std::byte> measuring_memory();

}  // namespace actuon::fuzz
