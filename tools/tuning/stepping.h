// Runs the first policy of an open CUDA model one step at a time, with the kernels that its graphs
// have, and reaches its buffers. The policy itself must not run meanwhile.
#pragma once

#include <cstddef>
#include <span>

#include "actuon.h"
#include "core/program/tensor.h"
#include "platform/status.h"

namespace actuon::tuning {

/// Needed once, before the others.
Status start_stepping(const actuon_model* model);

/// Steps are numbered over all methods in order.
Status run_step(const actuon_model* model, std::size_t step);

/// `first` counts bytes from the buffer's start.
Status download(const actuon_model* model, BufferId buffer, std::size_t first,
                std::span<std::byte> bytes);
Status upload(const actuon_model* model, BufferId buffer, std::size_t first,
              std::span<const std::byte> bytes);

}  // namespace actuon::tuning
