// A matmul or a convolution whose depth is split among blocks. One launch leaves each part's sums
// in the workspace, and a second adds them in a fixed order and applies the epilogue.
#pragma once

#include "backends/cuda/gemm/partial_sums_arguments.h"
#include "backends/cuda/problem.h"
#include "platform/status.h"

namespace actuon::cuda {

class Addresses;
class Recorder;

/// How many parts the workspace holds, which may be none.
std::int64_t most_partial_sums(const Problem& problem);

/// `parts` is from 1 to `most_partial_sums`.
PartialSums partial_sums_of(const Step& step, const Addresses& addresses, std::int64_t parts);

/// Adds the second launch. The first has written every quad that holds a column, of every part.
/// The sums are not yet scaled. The output and the epilogue's operands may have any strides and
/// float types.
Status finish_partial_sums(const Step& step, const PartialSums& sums, const Addresses& addresses,
                           Recorder& recorder);

}  // namespace actuon::cuda
