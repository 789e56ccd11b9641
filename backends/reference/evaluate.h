// The meaning of each operator, as plain loops that accumulate in double and round once.
#pragma once

#include <span>

#include "core/program/program.h"

namespace actuon::reference {

/// Computes one step, which must fit its operator's schema. It needs no scratch and cannot fail.
///
/// `inputs` holds, for each slot, the start of the buffer that the slot's view lies in (anything
/// for an absent one), and `output` is the start of the output's buffer. The views' offsets and
/// strides apply to these pointers, which are aligned for their types. A view's buffer number only
/// says whether it is present.
void evaluate(const Step& step, std::span<const void* const> inputs, void* output);

}  // namespace actuon::reference
