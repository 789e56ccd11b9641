#pragma once

#include <cstddef>

#include "core/bundle/bundle.h"
#include "core/runtime/control.h"

namespace actuon {

/// The sizes of the arrays in a policy's records.
struct Extents {
  static Extents of(const Bundle& bundle, const ControlSettings& control);

  std::size_t joints = 0;
  std::size_t chunk_values = 0;
  std::size_t pose_values = 0;
  std::size_t draw_values = 0;
  std::size_t previous_values = 0;  ///< The most.
  std::size_t carried_bytes = 0;
  std::size_t window_bytes = 0;  ///< Of all inputs.
};

/// Refuses a bundle that keeps state where no record would hold it. What follows from the prompt
/// alone can be computed again.
Status check_recordable(const Bundle& bundle);

}  // namespace actuon
