// The camera above the table.
#pragma once

#include <cstdint>
#include <span>

#include "tools/examples/arm/arm.h"

namespace actuon::examples {

/// Draws the table, the arm in blue and, over the arm so that it is never hidden, the target in
/// red. Edges are antialiased, so a shift of less than a pixel shows.
void render(const Joints& joints, Point target, std::span<std::uint8_t, kImageBytes> image);

}  // namespace actuon::examples
