#pragma once

#include <span>
#include <string_view>

#include "core/runtime/guidance.h"

namespace actuon {

/// What a chunk is given beside its observation. It refers to memory that it does not own.
struct Conditions {
  std::span<const float> supplied;  ///< The values of every draw, or none for draws of our own.
  std::string_view task;            ///< It has been checked. Empty if the bundle has no prompt.
  Guidance guidance;
  std::span<const float> hints;  ///< Of a test call, and else none.
};

}  // namespace actuon
