#pragma once

#include "backends/cuda/driver.h"
#include "backends/cuda/kernels.h"

namespace actuon::cuda {

/// Our kernels, loaded into the current context.
class Module {
 public:
  /// `unload` follows even a failure.
  Status load(const Driver& driver);
  /// May wait for all work in the context.
  void unload(const Driver& driver);

  CUfunction function(Kernel kernel) const { return functions_[static_cast<int>(kernel)]; }

 private:
  CUmodule handle_ = nullptr;
  std::array<CUfunction, kKernelNames.size()> functions_{};
};

}  // namespace actuon::cuda
