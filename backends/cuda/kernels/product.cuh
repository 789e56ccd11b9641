// What the kernels of matmul and convolution share.
#pragma once

#include "backends/cuda/kernels/arithmetic.cuh"

namespace actuon::cuda {

enum class Product { Matmul, Convolution };
enum class Side { Left, Right };

/// The output row with this number: a matmul's row, or a convolution's pixel.
template <Product kProduct>
ACTUON_DEVICE Row output_row(const GemmArguments& gemm, uint32_t batch, uint32_t number) {
  Row row{{batch}};
  if constexpr (kProduct == Product::Convolution) {
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      row.indices[2 + axis] = take_digit(number, gemm.pixels[axis]);
    }
  }
  row.indices[1] = number;
  return row;
}

/// The quad of output that the sums from `column` on make.
ACTUON_DEVICE Place output_place(const GemmArguments& gemm, const Row& row, uint32_t column) {
  return gemm.paired ? Place{row, column / 2, gemm.columns / 2} : Place{row, column, gemm.columns};
}

/// Of four pairs of sums: each one's first, or each one's second.
ACTUON_DEVICE Quad members_of_pairs(const Quad& low, const Quad& high, int member) {
  return {{low[member], low[2 + member], high[member], high[2 + member]}};
}

/// Turns the sums from `column` on, a multiple of `sums_per_quad`, into a quad of output and stores
/// it. `sums_from(column)` gives a quad of them, and is asked only for one that holds a column.
template <typename Sums>
ACTUON_DEVICE void finish_sums(const GemmArguments& gemm, const Row& row, uint32_t column,
                               Sums sums_from) {
  const auto scaled_from = [&](uint32_t first) {
    const Quad scales =
        gemm.scales.data != nullptr ? load(gemm.scales, {{}, first, gemm.columns}) : quad_of(1);
    return sums_from(first) * scales;
  };
  const Destination& destination = gemm.destination;
  const Place place = output_place(gemm, row, column);
  EpilogueOperands operands = load_epilogue(destination, place);
  Quad quad = scaled_from(column);
  if (gemm.paired) {
    const Quad high = column + kQuad < gemm.columns ? scaled_from(column + kQuad) : quad_of(0);
    operands.gate = bits_of(members_of_pairs(quad, high, 1));
    quad = members_of_pairs(quad, high, 0);
  }
  store_floats(destination.output, place, apply_epilogue(destination, operands, quad, gemm.paired));
}

}  // namespace actuon::cuda
