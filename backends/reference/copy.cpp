#include <cstring>

#include "backends/reference/operators.h"

namespace actuon::reference {

void compute(const Copy& /*copy*/, const Call& call) {
  const View& input = call.step.inputs[0];
  const View& output = call.step.output;
  const auto* source = static_cast<const std::byte*>(call.input_buffers[0]);
  auto* destination = static_cast<std::byte*>(call.output_buffer);
  const std::size_t size = size_of(input.type);
  for_each_index(output.shape, [&](const Dims& index) {
    std::memcpy(destination + place_of(output, index) * size,
                source + place_of(input, index) * size, size);
  });
}

}  // namespace actuon::reference
