// How a step is divided among streaming blocks, and a model of what that costs.
#pragma once

#include "backends/cuda/problem.h"
#include "backends/cuda/streaming/arguments.h"

namespace actuon::cuda {

struct StreamingSchedule {
  Extent extent;
  std::int64_t element_bytes = 0;  ///< Of the inputs.
  StreamingTile tile{};
  std::int64_t parts = 1;  ///< Of the depth. Each has at least one stage.

  std::int64_t depth_bytes() const { return extent.depth * element_bytes; }
  std::int64_t weight_bytes() const {
    return extent.batch * extent.columns * (tile.takes_bytes ? extent.depth : depth_bytes());
  }
  std::int64_t tiles() const { return extent.tiles(tile.rows, tile.columns); }
  std::int64_t blocks() const { return tiles() * parts; }
  /// Of the whole depth, and of the longest part.
  std::int64_t stages() const { return divide_up(depth_bytes(), tile.line_bytes); }
  std::int64_t block_stages() const { return divide_up(stages(), parts); }

  std::size_t shared_bytes() const;

  /// In a multiprocessor's clock cycles. It serves only to rank the schedules of one step.
  std::int64_t modelled_cycles(const Target& target) const;
};

}  // namespace actuon::cuda
