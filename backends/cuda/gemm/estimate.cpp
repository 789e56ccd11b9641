#include "backends/cuda/gemm/estimate.h"

#include <algorithm>

namespace actuon::cuda::gemm {
namespace {

// What one multiprocessor moves in a cycle while all are busy. Its share of the memory's bandwidth
// is much the same on a Jetson as on a server.
constexpr double kSharedBytesPerCycle = 128;
constexpr double kL2BytesPerCycle = 40;
constexpr double kMemoryBytesPerCycle = 10;

constexpr double kInstructionsPerCycle = 3;  ///< Of four at the most.

constexpr double kLoadLatency = 700;
/// A block's first load and last store, for which blocks side by side wait together.
constexpr double kBlockLatency = 1500;
constexpr double kSecondLaunchLatency = 4000;
/// A stage's barrier and the load after it, for which the tensor cores of a lone block wait.
constexpr double kBarrierLatency = 60;

constexpr double kSetupInstructions = 400;
constexpr double kGatheredElementsPerCycle = 12;
constexpr double kFinishedElementsPerCycle = 10;

double as_double(std::int64_t count) {
  return static_cast<double>(count);
}

/// Multiply-adds of 16-bit factors that `mma.sync` does in a cycle on one multiprocessor.
double tensor_rate(const Target& target) {
  switch (target.architecture) {
    case 90:
      return 1280;  // Only Hopper's own instructions reach its 2048.
    case 86:
    case 89:
    case 120:
      return 256;  // Of a GeForce, with float32 sums.
    default:
      return 1024;
  }
}

/// Of float32, without tensor cores.
double plain_rate(const Target& target) {
  return target.architecture == 80 ? 64 : 128;
}

/// How many `mma` one product takes. A weight of one byte has no second half.
double passes_of(const Entry& entry) {
  if (entry.precision != Precision::SplitF32) {
    return 1;
  }
  return entry.tile.takes_bytes() ? 2 : 3;
}

/// Of one warp in one stage, as counted in the machine code.
double stage_instructions(const Entry& entry) {
  constexpr double kPerStage = 40;
  constexpr double kPerCopy = 4.5;
  const Tile& tile = entry.tile;
  const double products = kStepsPerStage * tile.warp_rows * tile.warp_columns / (16.0 * 8);
  const double fragments = kStepsPerStage * (tile.warp_rows + tile.warp_columns) / 16.0;
  const double common = kPerStage + kPerCopy * tile.stage_bytes() / (16.0 * tile.threads());
  if (tile.takes_bytes()) {
    // Each word of the weights has a load of its own, and is then widened.
    const double lefts = kStepsPerStage * tile.warp_rows / 16.0;
    const double weights = 4 * (fragments - lefts) * (entry.precision == Precision::BF16 ? 6 : 4);
    return entry.precision == Precision::SplitF32
               ? common + weights + (2 + 4) * products + (1 + 4 * 3) * lefts
               : common + weights + products + lefts;
  }
  // A fragment is one load, and four words to round or to split.
  if (entry.precision == Precision::SplitF32) {
    return common + (3 + 4) * products + (1 + 4 * 3) * fragments;
  }
  return common + products + (entry.precision == Precision::TF32 ? 1 + 4 * 2 : 1) * fragments;
}

/// A stage keeps a multiprocessor for as long as the busiest of four units needs, and for a share
/// of the others' time, since they never overlap perfectly.
double stage_cycles(const Target& target, const Access& access, const Entry& entry) {
  constexpr double kExposedShare = 0.1;
  const Tile& tile = entry.tile;
  if (tile.in_warpgroups) {
    return std::max(tile.rows * tile.columns * stage_depth_of(entry.precision) / 1900.0,
                    tile.stage_bytes() / kL2BytesPerCycle);
  }
  // A stage of TF32 is half as deep as one of 16 bits, at half the rate.
  const double multiplying = passes_of(entry) * tile.rows * tile.columns *
                             stage_depth_of(Precision::F16) / tensor_rate(target);
  const double issuing = tile.warps() * stage_instructions(entry) / kInstructionsPerCycle;
  const double fragment_bytes =
      tile.warps() * (tile.warp_rows + tile.warp_columns) * kStageRowBytes;
  const double sharing = (fragment_bytes + tile.stage_bytes()) / kSharedBytesPerCycle;
  const double loading = tile.stage_bytes() / kL2BytesPerCycle;
  const double busiest = std::max({multiplying, issuing, sharing, loading});
  const double gathered_rows =
      (access.left_in_chunks ? 0 : tile.rows) + (access.right_in_chunks ? 0 : tile.columns);
  return busiest + kExposedShare * (multiplying + issuing + sharing + loading - busiest) +
         gathered_rows * stage_depth_of(entry.precision) / kGatheredElementsPerCycle;
}

/// The least time from one of a block's stages to its next.
double stage_latency(const Tile& tile, double alone) {
  return tile.gathers() ? alone + kStepsPerStage * kLoadLatency
                        : std::max(alone + kBarrierLatency, kLoadLatency / (tile.stages - 1));
}

double second_launch_cycles(const Problem& problem, const Variant& variant) {
  const std::size_t bytes = variant.parts * extent_of(problem.step).tiles(1, 1) * sizeof(float);
  const double rate =
      bytes <= problem.target.l2_bytes / 2 ? kL2BytesPerCycle : kMemoryBytesPerCycle;
  // They are written, and then read.
  return kSecondLaunchLatency +
         2 * static_cast<double>(bytes) / (rate * problem.target.multiprocessors);
}

}  // namespace

/// The time is that of the multiprocessor that gets the most blocks. It runs them in waves, and a
/// wave takes as long as its work, or as one block's chain of latencies if that is longer.
double estimate_cycles(const Problem& problem, const Access& access, const Variant& variant) {
  const Target& target = problem.target;
  const Tile& tile = variant.entry->tile;
  const Extent extent = extent_of(problem.step);
  const double stages = as_double(part_stages_of(extent, variant));
  const double stage = stage_cycles(target, access, *variant.entry);
  const double ends = tile.warps() * kSetupInstructions / kInstructionsPerCycle +
                      tile.rows * tile.columns / kFinishedElementsPerCycle;
  const auto wave_of = [&](std::int64_t blocks) {
    const double work = as_double(blocks) * (stages * stage + ends);
    const double chain = stages * stage_latency(tile, stage) + ends;
    return blocks > 0 ? std::max(work, chain) + kBlockLatency / as_double(blocks) : 0;
  };

  constexpr std::size_t kReservedBytes = 1024;
  const std::int64_t resident =
      std::clamp<std::int64_t>(static_cast<std::int64_t>(target.multiprocessor_shared_bytes /
                                                         (tile.shared_bytes() + kReservedBytes)),
                               1, tile.blocks);
  const std::int64_t blocks = divide_up(blocks_of(extent, variant), target.multiprocessors);
  return as_double(blocks / resident) * wave_of(resident) + wave_of(blocks % resident) +
         (access.uses_workspace(variant) ? second_launch_cycles(problem, variant) : 0);
}

/// Their smallest tile waits for a load in each round of its depth, and their largest reaches about
/// half of the peak rate.
double estimate_plain_cycles(const Problem& problem) {
  constexpr int kTile = 32;
  constexpr int kRoundDepth = 64;
  const Extent extent = extent_of(problem.step);
  const double tiles =
      as_double(divide_up(extent.tiles(kTile, kTile), problem.target.multiprocessors));
  const double work =
      tiles * kTile * kTile * as_double(extent.depth) / (plain_rate(problem.target) / 2);
  const double chain = as_double(divide_up(extent.depth, kRoundDepth)) * kLoadLatency;
  return kBlockLatency + std::max(work, chain);
}

}  // namespace actuon::cuda::gemm
