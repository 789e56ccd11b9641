#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "actuon.h"
#include "core/bundle/contents.h"

namespace actuon::kit {

/// A bundle opened on the CPU backend, with a thread for each of up to 16 cores.
class CpuPolicy {
 public:
  /// `signature` is the bundle's, and outlives the result.
  static Result<CpuPolicy> open(const std::string& path, const Signature& signature);

  /// The first chunk after a reset with seed 0. `inputs` has the bytes of each input, in order.
  /// `task` is null for a policy that needs none.
  Result<std::vector<float>> first_chunk(std::span<const std::span<const std::byte>> inputs,
                                         const char* task);

 private:
  struct CloseModel {
    void operator()(actuon_model* model) const { actuon_model_close(model); }
  };

  const Signature* signature_ = nullptr;
  std::vector<std::byte> memory_;  // Before the model, which lives in it.
  std::unique_ptr<actuon_model, CloseModel> model_;
  actuon_policy* policy_ = nullptr;
};

}  // namespace actuon::kit
