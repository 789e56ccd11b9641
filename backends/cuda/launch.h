#pragma once

#include <variant>

#include "backends/cuda/candidates.h"
#include "backends/cuda/layout.h"

namespace actuon::cuda {

/// One kernel's launch. Its grid and its blocks have one dimension.
struct Launch {
  Kernel kernel;
  std::variant<GemmArguments, AttentionArguments, RowArguments, PoolArguments, PointwiseArguments,
               CopyArguments>
      arguments;
  uint32_t blocks = 0;
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;  ///< Beyond what the kernel declares.
};

/// How `candidate`, one of `candidates_for(step.op)`, computes `step`.
Launch prepare_launch(const Step& step, const Candidate& candidate, const PolicyMemory& memory);

}  // namespace actuon::cuda
