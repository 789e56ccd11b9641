// How the tensor-core kernels can reach a step's operands.
#pragma once

#include <optional>

#include "backends/cuda/gemm/kernels.h"
#include "backends/cuda/problem.h"

namespace actuon::cuda {
class Addresses;
}

namespace actuon::cuda::gemm {

struct Access {
  // Whether the operand's depth comes in aligned chunks. Otherwise it must be gathered.
  bool left_in_chunks = false;
  bool right_in_chunks = false;
  /// Whether a kernel can apply the epilogue itself. Otherwise it leaves even a sum of one part to
  /// the second launch, which takes any layout.
  bool finishes = false;
  /// Whether it is a matmul whose factors Hopper's copy engine can read, if they come in chunks.
  bool mappable = false;

  bool needs_gathering() const { return !left_in_chunks || !right_in_chunks; }
  bool uses_workspace(const Variant& variant) const { return !finishes || variant.parts > 1; }
};

/// Nothing for a step that no kernel of the family computes.
std::optional<Access> access_of(const Step& step);

/// How many stages the longest part of the depth has.
std::int64_t part_stages_of(const Extent& extent, const Variant& variant);

std::int64_t blocks_of(const Extent& extent, const Variant& variant);

Arguments arguments_of(const Problem& problem, const Access& access, const Variant& variant,
                       const Addresses& addresses);

}  // namespace actuon::cuda::gemm
