#include "core/api/observation.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>

#include "core/api/boundary.h"

namespace actuon {
namespace {

Status check_location(const actuon_image& image, const Input& input, const Backend& backend) {
  const unsigned location = number_in(image.location);
  if (location > ACTUON_CUDA_MEMORY) {
    return invalid_argument("expected host or CUDA memory, got location %u", location);
  }
  if (location == ACTUON_CUDA_MEMORY && input.history > 1) {
    return invalid_argument(
        "expected host memory, where this policy keeps its last %u frames; got CUDA memory",
        input.history);
  }
  if (location == ACTUON_CUDA_MEMORY && !backend.reads_device_memory()) {
    return invalid_argument("the frame is in CUDA memory, which the %s backend cannot read",
                            backend.name());
  }
  if (location == ACTUON_HOST_MEMORY && image.ready_event != nullptr) {
    return invalid_argument("a frame in host memory must be ready, but this one has a ready event");
  }
  return ok();
}

Status check_form(const actuon_image& image, const Input& input) {
  if (const unsigned format = number_in(image.format);
      format != static_cast<unsigned>(input.format)) {
    return invalid_argument("expected %s, got %s; export with --camera to accept another format",
                            name_of(input.format),
                            name_of(static_cast<PixelFormat>(std::min(format, 255u))));
  }
  const std::int64_t height = frame_height(input.format, input.shape[0]);
  if (image.height != height || image.width != input.shape[1]) {
    return invalid_argument("expected %" PRId64 "x%" PRId64
                            ", got %ux%u; export with --camera to accept this size",
                            input.shape[1], height, image.width, image.height);
  }
  return ok();
}

Result<InputPlane> bind_plane(const actuon_image& image, int plane, std::size_t rows,
                              std::size_t row_bytes) {
  if (image.planes[plane] == nullptr) {
    return invalid_argument("planes[%d] is null", plane);
  }
  const std::size_t pitch = image.pitches[plane] != 0 ? image.pitches[plane] : row_bytes;
  // The upper bound also catches a negative pitch, as of a bottom-up frame.
  if (pitch < row_bytes || pitch > kMaxElements) {
    return invalid_argument("expected a pitch of %zu to %" PRId64 " bytes for planes[%d], got %zu",
                            row_bytes, kMaxElements, plane, pitch);
  }
  return InputPlane{static_cast<const std::byte*>(image.planes[plane]), rows, pitch};
}

Result<InputRows> bind_image(const actuon_value& value, const Input& input,
                             const Backend& backend) {
  if (value.image == nullptr || value.values != nullptr) {
    return invalid_argument("expected a uint8 image, got %s",
                            value.values != nullptr ? "floats" : "nothing");
  }
  ACTUON_TRY(check_struct("image", value.image));
  const actuon_image& image = *value.image;
  ACTUON_TRY(check_form(image, input));
  ACTUON_TRY(check_location(image, input, backend));
  const std::size_t row_bytes = input.shape[1] * input.shape[2];
  ACTUON_ASSIGN(const InputPlane first, bind_plane(image, 0, image.height, row_bytes));
  InputRows rows{.data = first.data,
                 .rows = first.rows,
                 .row_bytes = row_bytes,
                 .pitch = first.pitch,
                 .on_device = image.location == ACTUON_CUDA_MEMORY,
                 .ready_event = image.ready_event};
  if (input.format == PixelFormat::Nv12) {
    ACTUON_ASSIGN(rows.chroma, bind_plane(image, 1, image.height / 2, row_bytes));
  }
  return rows;
}

Result<InputRows> bind_vector(const actuon_value& value, const Input& input) {
  const std::size_t count = element_count(input.shape);
  if (value.values == nullptr || value.image != nullptr) {
    return invalid_argument("expected %zu floats, got %s", count,
                            value.image != nullptr ? "an image" : "nothing");
  }
  if (value.value_count != count) {
    return invalid_argument("expected %zu floats, got %zu", count, value.value_count);
  }
  for (std::size_t index = 0; index < count; ++index) {
    if (!std::isfinite(value.values[index])) {
      const Status refusal = invalid_argument("expected finite values, got %g at index %zu",
                                              value.values[index], index);
      return input.names.empty() ? refusal : refusal.within("%s", input.names[index]);
    }
  }
  return dense_rows(std::as_bytes(std::span(value.values, count)));
}

}  // namespace

Status bind_observation(const actuon_observation& observation, const Signature& signature,
                        const Backend& backend, std::span<InputRows> inputs) {
  if (observation.value_count != 0) {
    ACTUON_TRY(check_not_null("observation.values", observation.values));
  }
  std::fill(inputs.begin(), inputs.end(), InputRows());
  for (const actuon_value& value : std::span(observation.values, observation.value_count)) {
    ACTUON_TRY(check_struct("a value", &value));
    if (value.input >= inputs.size()) {
      return invalid_argument("there is no input %zu of %zu", value.input, inputs.size());
    }
    const Input& input = signature.inputs[value.input];
    if (inputs[value.input].data != nullptr) {
      return invalid_argument("%s: given twice", input.name);
    }
    const Result<InputRows> rows = input.kind == InputKind::Image
                                       ? bind_image(value, input, backend)
                                       : bind_vector(value, input);
    ACTUON_TRY(rows.status().within("%s", input.name));
    inputs[value.input] = rows.value();
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].data == nullptr) {
      return invalid_argument("%s: missing from the observation", signature.inputs[index].name);
    }
  }
  return ok();
}

}  // namespace actuon
