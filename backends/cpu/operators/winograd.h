// 3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
#pragma once

#include "backends/cpu/panels.h"

namespace actuon::cpu {

/// Whether the method applies, and the step is large enough to pay for the transforms.
bool suits_winograd(const Convolution& op, const Step& step);

Index winograd_thread_floats(const Step& step, const PanelShape& weights, const Machine& machine);

Status run_winograd(const Convolution& op, const Step& step, const Panels& weights,
                    const Context& context);

}  // namespace actuon::cpu
