// Whether one candidate's output is another's, but for rounding.
#pragma once

#include <cstddef>
#include <span>

#include "core/program/program.h"

namespace actuon::tuning {

/// What fills a buffer before a candidate runs. It makes a NaN of every float type.
constexpr std::byte kPoison{0xff};

/// `CheckFailed`, with the first element that is too far off, or that was written although it is
/// not the step's. Each span is the whole buffer of the step's output, which began as poison.
Status check_agreement(const Step& step, bool tf32, std::span<const std::byte> expected,
                       std::span<const std::byte> actual);

/// How far rounding may move any element of the step's output, whose largest is `largest`.
double rounding_limit(const Step& step, bool tf32, double largest);

}  // namespace actuon::tuning
