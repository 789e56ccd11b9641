#include <cmath>
#include <cstring>

#include "backends/reference/operators.h"

namespace actuon::reference {

void compute(const Gather& /*gather*/, const Call& call) {
  const View& data = call.step.inputs[Gather::kData];
  const View& output = call.step.output;
  const Tensor indices = call.input(Gather::kIndices);
  const auto* source = static_cast<const std::byte*>(call.input_buffers[Gather::kData]);
  auto* destination = static_cast<std::byte*>(call.output_buffer);
  const std::size_t size = size_of(output.type);
  for_each_index(output.shape, [&](const Dims& index) {
    const std::int64_t place = indices.integer(index);
    if (place >= 0 && place < data.shape[1]) {
      std::memcpy(destination + place_of(output, index) * size,
                  source + place_of(data, {index[0], place, index[2]}) * size, size);
    } else if (output.type == DType::I32) {
      call.store_integer(index, kNotAnInteger);
    } else if (output.type == DType::U8) {
      destination[place_of(output, index)] = std::byte{0};
    } else {
      call.store(index, NAN);
    }
  });
}

}  // namespace actuon::reference
