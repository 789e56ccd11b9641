#pragma once

#include "backends/cuda/kernels/operands.cuh"
#include "backends/cuda/plain/sampling_arguments.h"

namespace actuon::cuda {

/// `missing` is what an index out of range gives.
template <typename Bits>
ACTUON_DEVICE void gather_quad(const GatherArguments& arguments, const Place& place, Bits missing) {
  // As an unsigned number, a negative index is beyond any length.
  const QuadOf<uint32_t> indices = load<uint32_t>(arguments.indices, place);
  Place source = place;
  uint32_t& source_row = source.row.indices[kOuterRank - 1];
  QuadOf<Bits> quad{{missing, missing, missing, missing}};
  if (arguments.indices.column_stride == 0 && indices[0] < arguments.length) {
    source_row = indices[0];
    quad = load<Bits>(arguments.data, source);
  } else {
#pragma unroll
    for (int index = 0; index < kQuad; ++index) {
      source_row = indices[index];
      if (place.has(index) && source_row < arguments.length) {
        const uint32_t offset = offset_of(arguments.data, source.row, place.column + index);
        quad[index] = *element_at<Bits>(arguments.data, offset);
      }
    }
  }
  store(arguments.output, place, quad);
}

ACTUON_DEVICE void gather(const GatherArguments& arguments) {
  Place place;
  if (!find_place(arguments.grid, place)) {
    return;
  }
  // All ones but the sign is a NaN in every float type.
  const DType type = arguments.output.type;
  if (type == DType::U8) {
    gather_quad<std::uint8_t>(arguments, place, 0);
  } else if (size_of(type) == 2) {
    gather_quad<std::uint16_t>(arguments, place, 0x7fff);
  } else {
    gather_quad<std::int32_t>(arguments, place, type == DType::I32 ? kNotAnInteger : 0x7fffffff);
  }
}

}  // namespace actuon::cuda
