// Which tile, and which part of the depth, a block computes.
#pragma once

#include "backends/cuda/gemm/arguments.h"
#include "backends/cuda/kernels/operands.cuh"

namespace actuon::cuda::gemm {

/// One block's work.
struct Origin {
  uint32_t plane;
  uint32_t batch;
  uint32_t row;
  uint32_t column;
  uint32_t depth;
  uint32_t depth_end;
};

template <Tile kTile>
ACTUON_DEVICE Origin origin_of(const Arguments& arguments, uint32_t block) {
  const TileOrder& order = arguments.order;
  Origin origin;
  origin.plane = block;
  uint32_t band = take_digit(origin.plane, order.plane_tiles);
  uint32_t across = take_digit(band, order.band_tiles);
  const uint32_t down =
      take_digit(across, band == order.last_band ? order.last_band_height : order.band_height);
  origin.row = (band * order.band_height.value + down) * kTile.rows;
  origin.column = across * kTile.columns;
  uint32_t part = origin.plane;
  origin.batch = take_digit(part, arguments.batches);
  origin.depth = part * arguments.part_depth;
  origin.depth_end = min(origin.depth + arguments.part_depth, arguments.product.depth);
  return origin;
}

}  // namespace actuon::cuda::gemm
