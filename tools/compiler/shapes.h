// Shape arithmetic in PyTorch's conventions. `operation` names the caller in messages.
#pragma once

#include <cstdint>

#include "core/program/tensor.h"
#include "platform/status.h"

namespace actuon::compiler {

/// The axis from 0, where a negative `axis` counts from the end.
Result<int> resolve_axis(const char* operation, std::int64_t axis, const Dims& shape);

/// The shape to which both broadcast.
Result<Dims> broadcast_shapes(const char* operation, const Dims& left, const Dims& right);

/// The sizes of the axes from `first` up to `last`.
Dims axes_between(const Dims& shape, int first, int last);

/// `shape` followed by `more`. Their ranks must add up to at most `kMaxRank`.
Dims extended(Dims shape, const Dims& more);

}  // namespace actuon::compiler
