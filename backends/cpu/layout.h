// Index arithmetic that the operators share.
#pragma once

#include <algorithm>
#include <array>

#include "backends/cpu/kernels/kernels.h"
#include "core/program/tensor.h"

namespace actuon::cpu {

constexpr Index round_up(Index value, Index multiple) {
  return divide_up(value, multiple) * multiple;
}

/// `count` floats, rounded up to whole vectors of any instruction set.
constexpr Index padded(Index count) {
  return round_up(count, kMaxLanes);
}

struct Range {
  Index first = 0;
  Index count = 0;

  Index end() const { return first + count; }
};

/// `total` items cut into blocks of `size`, of which the last may be shorter.
struct Blocks {
  Index total = 0;
  Index size = 1;

  /// As few blocks as `limit` allows, of about one size. `limit` is a multiple of `multiple`.
  static Blocks even(Index total, Index limit, Index multiple) {
    return {total, round_up(divide_up(total, divide_up(total, limit)), multiple)};
  }

  Index count() const { return divide_up(total, size); }
  Range operator[](Index block) const {
    return {block * size, std::min(size, total - block * size)};
  }
};

/// Some adjacent axes of a view, counted through as one. Axes that continue each other are merged,
/// so that a dense stretch is a single run.
class Layout {
 public:
  /// Elements that lie `stride()` apart.
  struct Run {
    Index offset = 0;
    Index count = 0;
  };

  Layout() = default;
  /// The axes from `first_axis` up to, and without, `end_axis`.
  Layout(const View& view, int first_axis, int end_axis);

  Index stride() const { return strides_[0]; }
  bool is_one_run() const { return sizes_.rank == 1; }

  /// The number of elements after which the offsets repeat.
  Index period() const;

  /// From element `index` to the end of its run.
  Run run_at(Index index) const {
    return is_one_run() ? Run{index * stride(), sizes_[0] - index} : divide(index);
  }
  Index offset_of(Index index) const { return run_at(index).offset; }

  /// Calls `visit(done, run)` for the runs that make up `range`; `done` elements come before each.
  template <typename Visit>
  void for_each_run(Range range, Visit visit) const {
    for (Index done = 0; done < range.count;) {
      Run run = run_at(range.first + done);
      run.count = std::min(run.count, range.count - done);
      visit(done, run);
      done += run.count;
    }
  }

  /// The same for `visit(done, runs)`, with many runs of one length at a time. That costs less
  /// where they are short.
  template <typename Visit>
  void for_each_batch(Range range, Visit visit) const {
    std::array<Index, kBatchRuns> offsets;
    for (Index done = 0; done < range.count;) {
      const Runs runs = list_runs({range.first + done, range.count - done}, offsets);
      visit(done, runs);
      done += runs.count * runs.length;
    }
  }

 private:
  static constexpr Index kBatchRuns = 128;

  Run divide(Index index) const;
  /// Whole runs from the start of `range`, or else the one part of a run that it starts with.
  Runs list_runs(Range range, std::array<Index, kBatchRuns>& offsets) const;

  // Innermost first.
  Dims sizes_{1};
  Dims strides_{0};
};

/// `view` with its axes in the order in which those of `model` lie in memory, outermost first.
View in_memory_order(const View& view, const View& model);

}  // namespace actuon::cpu
