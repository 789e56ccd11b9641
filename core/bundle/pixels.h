// How each pixel format lays a frame out as the [rows, width, channels] bytes of an input.
#pragma once

#include <cstdint>

#include "core/bundle/contents.h"

namespace actuon {

/// As the C API spells it: "RGB8".
const char* name_of(PixelFormat format);

/// `shape` has passed `check_shape`, and `format` is a known one other than `None`.
Status check_frame_shape(PixelFormat format, const Dims& shape);

/// A frame's height in pixels. NV12 has a row of chroma for each two rows of pixels, after them.
constexpr std::int64_t frame_height(PixelFormat format, std::int64_t rows) {
  return format == PixelFormat::Nv12 ? rows / 3 * 2 : rows;
}

}  // namespace actuon
