// The family's entry points, and the ways to compute a step with them.
#pragma once

#include <span>

#include "backends/cuda/gemm/arguments.h"

namespace actuon::cuda::gemm {

struct Entry {
  const unsigned char* fatbin;
  const char* name;
  Precision precision;
  Tile tile;
};

/// Within a precision, the largest tile comes first, and the one that gathers last. Those for
/// weights of bytes follow all the others, and then those for warpgroups, in a build for sm_90.
std::span<const Entry> entries();

struct Variant {
  const Entry* entry = nullptr;
  std::int64_t parts = 1;  ///< Of the depth. None is empty.
};

}  // namespace actuon::cuda::gemm
