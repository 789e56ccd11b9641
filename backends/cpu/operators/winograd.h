// 3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.
#pragma once

#include "backends/cpu/panels.h"

namespace actuon::cpu {

/// Whether the method applies, and the step is large enough to pay for the transforms.
bool suits_winograd(const Convolution& op, const Step& step);

ScratchNeeds winograd_needs(const Step& step, const PanelShape& weights, const Machine& machine);

/// `scratch` is the step scratch that `winograd_needs` asks for.
Status run_winograd(const Convolution& op, const Step& step, const Panels& weights, float* scratch,
                    const Context& context);

}  // namespace actuon::cpu
