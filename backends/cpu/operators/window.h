// Where a sliding window meets an input of [batch, depth, height, width, channels].
#pragma once

#include <array>

#include "backends/cpu/layout.h"

namespace actuon::cpu {

struct Pixel {
  Index image = 0;
  std::array<Index, 3> place{};  ///< Depth, height and width.
};

/// Pixel number `index` of a tensor of `shape`.
inline Pixel pixel_at(Index index, const Dims& shape) {
  Pixel pixel;
  for (int axis = 2; axis >= 0; --axis) {
    pixel.place[axis] = index % shape[axis + 1];
    index /= shape[axis + 1];
  }
  pixel.image = index;
  return pixel;
}

/// Those `i` below `count` for which `start + i * step` lies in `[0, size)`. There may be none.
inline Range inside(Index start, Index step, Index count, Index size) {
  const Index first = start >= 0 ? 0 : std::min(count, divide_up(-start, step));
  Index end = count;
  if (start + (count - 1) * step >= size) {
    end = start >= size ? 0 : divide_up(size - start, step);
  }
  return {first, std::max<Index>(end - first, 0)};
}

/// The input place of tap `tap` for output place `place`. It is outside the input in the padding.
inline Index tap_place(const Window& window, int axis, Index place, Index tap) {
  return place * window.stride[axis] + tap * window.dilation[axis] - window.pad_before[axis];
}

}  // namespace actuon::cpu
