#include "core/bundle/pixels.h"

namespace actuon {

const char* name_of(PixelFormat format) {
  switch (format) {
    case PixelFormat::None:
      return "no pixel format";
    case PixelFormat::Rgb8:
      return "RGB8";
    case PixelFormat::Bgr8:
      return "BGR8";
    case PixelFormat::Gray8:
      return "GRAY8";
    case PixelFormat::Yuyv:
      return "YUYV";
    case PixelFormat::Nv12:
      return "NV12";
  }
  return "an unknown pixel format";
}

Status check_frame_shape(PixelFormat format, const Dims& shape) {
  const auto expect = [&](const char* form, int channels, int row_multiple, int width_multiple) {
    const bool fits = shape.rank == 3 && shape[0] % row_multiple == 0 &&
                      shape[1] % width_multiple == 0 && shape[2] == channels;
    return fits ? ok() : invalid_argument("expected %s, got %s", form, text_of(shape).c_str());
  };
  switch (format) {
    case PixelFormat::Gray8:
      return expect("[height, width, 1]", 1, 1, 1);
    case PixelFormat::Yuyv:
      return expect("[height, width, 2] with an even width", 2, 1, 2);
    case PixelFormat::Nv12:
      return expect("[height * 3 / 2, width, 1] with an even height and width", 1, 3, 2);
    default:
      return expect("[height, width, 3]", 3, 1, 1);
  }
}

}  // namespace actuon
