// Describes a matmul's factors to Hopper's copy engine.
#pragma once

#include "backends/cuda/driver.h"
#include "backends/cuda/gemm/arguments.h"
#include "core/program/program.h"

namespace actuon::cuda::gemm {

/// Whether the rows of a factor of 16 bits, and its batches unless they are one and the same,
/// follow one another without overlap. The driver promises nothing for others.
bool can_map(const View& factor);

/// Completes `arguments`, which have their `gemm`, for a step whose factors both `can_map`.
Status add_tensor_maps(const Driver& driver, const Step& step, const Tile& tile,
                       WarpgroupArguments& arguments);

}  // namespace actuon::cuda::gemm
