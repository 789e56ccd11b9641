// Which kernels can compute a step, and which of them the fixed rules choose.
#pragma once

#include <cstdint>
#include <span>

#include "backends/cuda/kernels.h"
#include "backends/cuda/kernels/arguments.h"
#include "core/program/program.h"

namespace actuon::cuda {

/// A step's output, as `batch` independent matrices.
struct Extent {
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
};

/// Of a matmul, a convolution or attention.
Extent extent_of(const Step& step);

struct Candidate {
  Kernel kernel;
  // For the operators that have an `Extent`: the part of it that one block computes, and with how
  // many threads.
  int rows = 0;
  int columns = 0;
  int threads = 0;

  std::int64_t blocks(const Extent& extent) const {
    return extent.batch * divide_up(extent.rows, rows) * divide_up(extent.columns, columns);
  }
};

/// Each of these computes any step of the operator. The largest tile comes first.
std::span<const Candidate> candidates_for(const Operator& op);

/// The largest tile that still occupies every multiprocessor, and that the step more than half
/// fills. The choice depends on nothing else, so a device always gives the same bits.
const Candidate& choose_candidate(const Step& step, int multiprocessors);

}  // namespace actuon::cuda
