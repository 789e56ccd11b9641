#include "backends/cuda/gemm/provider.h"

#include <algorithm>
#include <array>
#include <cstdio>

#include "backends/cuda/gemm/estimate.h"
#include "backends/cuda/gemm/partial_sums.h"
#include "backends/cuda/gemm/tensor_map.h"
#include "backends/cuda/recorder.h"

namespace actuon::cuda {
namespace gemm {
namespace {

/// A shorter part would end before its pipeline had filled.
constexpr std::int64_t kFewestPartStages = 4;
constexpr std::int64_t kMostParts = 32;

/// Less than this fills neither the depth nor the columns of one instruction.
constexpr std::int64_t kShortestSide = 8;

/// No other has `wgmma`.
constexpr int kWarpgroupArchitecture = 90;

bool serves(const Problem& problem, const Access& access, const Entry& entry) {
  const Tile& tile = entry.tile;
  const Extent extent = extent_of(problem.step);
  const auto half_empty = [](std::int64_t size, int tile_size, int smallest_size) {
    return tile_size > smallest_size && size <= tile_size / 2;
  };
  const Tile& smallest = tile.in_warpgroups   ? kGroups64x16In10
                         : tile.takes_bytes() ? k64x64OfBytes
                                              : k32x32;
  const bool wasteful = half_empty(extent.rows, tile.rows, smallest.rows) ||
                        half_empty(extent.columns, tile.columns, smallest.columns);
  return type_of(entry.precision) == problem.step.inputs[0].type &&
         (!tile.in_warpgroups ||
          (access.mappable && problem.target.architecture == kWarpgroupArchitecture)) &&
         tile.takes_bytes() == has_byte_weights(problem.step) &&
         (entry.precision != Precision::TF32 || problem.tf32) &&
         static_cast<std::size_t>(tile.shared_bytes()) <= problem.target.block_shared_bytes &&
         tile.gathers() == access.needs_gathering() && (tile.gathers() || !wasteful);
}

/// The variants of a step, with their estimates.
class Variants {
 public:
  Variants(const Problem& problem, const Access& access)
      : problem_(problem), access_(access), extent_(extent_of(problem.step)) {
    for (const Entry& entry : entries()) {
      if (serves(problem, access, entry)) {
        add_splits(entry);
      }
    }
  }

  const Variant* begin() const { return variants_.data(); }
  const Variant* end() const { return variants_.data() + size_; }

  /// Null if the plain kernels are likely to be faster. TF32 is used wherever it is allowed, so
  /// that the setting means the same on every device. Weights of bytes have no such kernel.
  const Variant* preferred() const {
    const Variant* best = nullptr;
    double least = estimate_plain_cycles(problem_);
    for (const Variant& variant : *this) {
      const bool displaced = problem_.tf32 && variant.entry->precision == Precision::SplitF32 &&
                             !variant.entry->tile.takes_bytes();
      if (!displaced && cycles_of(variant) < least) {
        best = &variant;
        least = cycles_of(variant);
      }
    }
    return best;
  }

 private:
  double cycles_of(const Variant& variant) const {
    return estimate_cycles(problem_, access_, variant);
  }

  /// The whole depth; the split that seems fastest; and, for a tuner to try, the first that gives
  /// nearly every multiprocessor a block.
  void add_splits(const Entry& entry) {
    const Variant whole{&entry, 1};
    const std::int64_t room = most_partial_sums(problem_);
    if (access_.finishes || room > 0) {
      add(whole);
    }
    const std::int64_t multiprocessors = problem_.target.multiprocessors;
    const auto fills = [&](const Variant& variant) {
      return 100 * blocks_of(extent_, variant) >= 80 * multiprocessors;
    };
    if (blocks_of(extent_, whole) >= 2 * multiprocessors) {
      return;
    }
    const std::int64_t stages = part_stages_of(extent_, whole);
    const std::int64_t most = std::min({stages / kFewestPartStages, room, kMostParts});
    Variant fastest = whole;
    Variant filling = whole;
    for (Variant split{&entry, 2}; split.parts <= most; ++split.parts) {
      if (divide_up(stages, part_stages_of(extent_, split)) < split.parts) {
        continue;  // Its last part would be empty.
      }
      if (fastest.parts == 1 || cycles_of(split) < cycles_of(fastest)) {
        fastest = split;
      }
      if (!fills(filling) && fills(split)) {
        filling = split;
      }
    }
    if (fastest.parts > 1) {
      add(fastest);
    }
    if (filling.parts > 1 && filling.parts != fastest.parts) {
      add(filling);
    }
  }

  void add(const Variant& variant) {
    if (size_ < variants_.size()) {
      variants_[size_++] = variant;
    }
  }

  const Problem& problem_;
  const Access& access_;
  Extent extent_;
  std::array<Variant, CandidateList::kCapacity> variants_;
  std::size_t size_ = 0;
};

void offer(const Variant& variant, const Extent& extent, bool preferred, CandidateList& list) {
  const Entry& entry = *variant.entry;
  char warpgroups[16] = "";
  if (entry.tile.in_warpgroups) {
    std::snprintf(warpgroups, sizeof(warpgroups), "-wg%d", entry.tile.stages);
  }
  char split[16] = "";
  if (variant.parts > 1) {
    std::snprintf(split, sizeof(split), "-split%d", static_cast<int>(variant.parts));
  }
  list.add({.preferred = preferred,
            .tensor_cores = true,
            .blocks = blocks_of(extent, variant),
            .choice = {static_cast<std::uint64_t>(&entry - entries().data()),
                       static_cast<std::uint64_t>(variant.parts)}},
           "%dx%d%s%s%s%s%s", entry.tile.rows, entry.tile.columns, warpgroups,
           entry.tile.takes_bytes() ? "-int8" : "", entry.tile.gathers() ? "-gather" : "",
           entry.precision == Precision::TF32 ? "-tf32" : "", split);
}

}  // namespace
}  // namespace gemm

Status GemmProvider::list(const Problem& problem, Listing, CandidateList& list) const {
  const std::optional<gemm::Access> access = gemm::access_of(problem.step);
  if (!access) {
    return ok();
  }
  const Extent extent = extent_of(problem.step);
  if (extent.depth < gemm::kShortestSide || extent.columns < gemm::kShortestSide) {
    return ok();
  }
  const gemm::Variants variants(problem, *access);
  const gemm::Variant* preferred = variants.preferred();
  for (const gemm::Variant& variant : variants) {
    gemm::offer(variant, extent, &variant == preferred, list);
  }
  return ok();
}

Status GemmProvider::record(const Problem& problem, const Candidate& candidate,
                            const Addresses& addresses, Recorder& recorder) const {
  const gemm::Entry& entry = gemm::entries()[candidate.choice[0]];
  const gemm::Variant variant{&entry, static_cast<std::int64_t>(candidate.choice[1])};
  const gemm::Access access = gemm::access_of(problem.step).value_or(gemm::Access{});
  const Launch launch{{entry.fatbin, entry.name},
                      candidate.blocks,
                      entry.tile.threads(),
                      static_cast<std::size_t>(entry.tile.shared_bytes())};
  const gemm::Arguments arguments = gemm::arguments_of(problem, access, variant, addresses);
  if (entry.tile.in_warpgroups) {
    gemm::WarpgroupArguments mapped{.gemm = arguments};
    ACTUON_TRY(gemm::add_tensor_maps(recorder.driver(), problem.step, entry.tile, mapped));
    ACTUON_TRY(recorder.launch(launch, mapped));
  } else {
    ACTUON_TRY(recorder.launch(launch, arguments));
  }
  if (!access.uses_workspace(variant)) {
    return ok();
  }
  return finish_partial_sums(problem.step, partial_sums_of(problem.step, addresses, variant.parts),
                             addresses, recorder);
}

}  // namespace actuon::cuda
