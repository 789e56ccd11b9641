#include "backends/cuda/streaming/schedule.h"

#include <algorithm>

namespace actuon::cuda {
namespace {

// These are round figures from data sheets and published measurements. None was timed with these
// kernels.

/// DRAM's bytes in a cycle, for each multiprocessor: 13 on H100, 11 on A100 and 10 on AGX Orin.
constexpr std::int64_t kDramRate = 12;
/// The bytes that one multiprocessor gets from L2 in a cycle, while all the others ask too.
constexpr std::int64_t kL2Rate = 24;
/// To fill a ring and write a tile, while the block streams nothing.
constexpr std::int64_t kBlockCycles = 1000;

/// Programmatic dependent launch hides a part of the second launch.
std::int64_t launch_cycles(const Target& target) {
  return target.architecture >= 90 ? 2500 : 4000;
}

}  // namespace

std::size_t StreamingSchedule::shared_bytes() const {
  const std::int64_t ring = std::min<std::int64_t>(block_stages(), tile.stages());
  return std::max<std::int64_t>(ring * tile.stage_bytes(), tile.sum_bytes());
}

std::int64_t StreamingSchedule::modelled_cycles(const Target& target) const {
  const std::int64_t dram = weight_bytes() / (kDramRate * target.multiprocessors);

  // Every block also reads its rows of the input, so narrow tiles multiply the traffic from L2.
  // The multiprocessor with the most blocks sets the pace.
  const std::int64_t turns = divide_up(blocks(), target.multiprocessors);
  const std::int64_t stage_bytes =
      std::min<std::int64_t>(extent.rows, tile.rows) * tile.line_bytes +
      std::min<std::int64_t>(extent.columns, tile.columns) * tile.weight_line_bytes();
  const std::int64_t l2 = turns * block_stages() * stage_bytes / kL2Rate;

  // The two overlap, though not perfectly.
  std::int64_t cycles = std::max(dram, l2) + std::min(dram, l2) / 4 + turns * kBlockCycles;
  if (parts > 1) {
    const std::int64_t sum_bytes = parts * extent.tiles(1, 1) * std::int64_t{sizeof(float)};
    cycles += launch_cycles(target) + 2 * sum_bytes / (kL2Rate * target.multiprocessors);
  }
  return cycles;
}

}  // namespace actuon::cuda
