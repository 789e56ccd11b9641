#include "tools/cli/observation.h"

#include <functional>
#include <numeric>

#include "tools/frame.h"

namespace actuon::cli {

Observation::Observation(std::span<const actuon_feature> inputs)
    : storage_(inputs.size()),
      images_(inputs.size(), ACTUON_INIT(actuon_image)),
      values_(inputs.size(), ACTUON_INIT(actuon_value)) {
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const actuon_feature& input = inputs[index];
    const std::size_t elements =
        std::accumulate(input.shape, input.shape + input.rank, std::size_t{1}, std::multiplies());
    actuon_value& value = values_[index];
    value.input = index;
    if (input.kind == ACTUON_IMAGE) {
      storage_[index].resize(elements);
      images_[index] = image_of_rows(input.format, input.shape[0], input.shape[1],
                                     storage_[index].data(), input.shape[1] * input.shape[2]);
      value.image = &images_[index];
    } else {
      storage_[index].resize(elements * sizeof(float));
      value.values = reinterpret_cast<const float*>(storage_[index].data());
      value.value_count = elements;
    }
  }
  view_.values = values_.data();
  view_.value_count = values_.size();
}

}  // namespace actuon::cli
