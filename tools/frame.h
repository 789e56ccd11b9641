#pragma once

#include <cstddef>
#include <cstdint>

#include "actuon.h"
#include "core/bundle/pixels.h"

namespace actuon {

/// A frame in host memory whose `rows`, those of its input's shape, are all `pitch` bytes apart.
inline actuon_image image_of_rows(actuon_pixel_format format, std::int64_t rows, std::int64_t width,
                                  const void* data, std::size_t pitch) {
  actuon_image image = ACTUON_INIT(actuon_image);
  image.format = format;
  image.width = width;
  image.height = frame_height(static_cast<PixelFormat>(format), rows);
  image.planes[0] = data;
  image.pitches[0] = pitch;
  if (format == ACTUON_NV12) {
    image.planes[1] = static_cast<const std::byte*>(data) + image.height * pitch;
    image.pitches[1] = pitch;
  }
  return image;
}

}  // namespace actuon
