// The blocked matrix product behind matmul and direct convolution.
#pragma once

#include "backends/cpu/operators/matrix.h"
#include "backends/cpu/panels.h"

namespace actuon::cpu {

/// With several threads, a step is cut finer until each has about this many tasks, so that they
/// all finish at about the same time.
constexpr Index kTasksPerThread = 8;

/// Of a block. It also bounds the length of a chain of additions, and so the rounding error.
constexpr Index kDepthLimit = 512;

/// The stride of `MultiplyArguments::upcoming` that covers `count` elements for each index of depth
/// in the course of `rows` rows, but no more than a cache line at a time.
inline Index prefetch_pace(Index count, DType type, Index rows) {
  constexpr Index kLineBytes = 64;
  const auto bytes = count * static_cast<Index>(size_of(type));
  return std::min(divide_up(bytes, divide_up(rows, kTileRows)), kLineBytes);
}

/// Cuts the columns of panels into groups of at most `limit`, given that each group makes
/// `tasks_per_group` tasks.
Blocks group_columns(const PanelShape& right, Index limit, Index tasks_per_group, int threads);

/// How products of [rows, depth] by each matrix of `right` are cut. A task takes a block of rows
/// and a group of columns through the depth, a block at a time, so that its share of the left
/// operand and one panel stay in the second-level cache.
struct ProductBlocks {
  ProductBlocks(Index row_count, const PanelOperand& right, const Machine& machine);

  struct Task {
    Index matrix = 0;
    Range rows;
    Range columns;
  };

  Index tasks() const { return matrices * rows.count() * columns.count(); }
  Task task(Index number) const {
    const Index group = number / rows.count();
    return {group / columns.count(), rows[number % rows.count()], columns[group % columns.count()]};
  }
  Index left_floats() const { return rows.size * padded(depth.size); }
  Index sums_floats() const { return rows.size * padded(columns.size); }
  Index thread_floats() const { return left_floats() + sums_floats() + converted_floats; }

  Index matrices;
  Blocks rows;
  Blocks columns;
  Blocks depth;
  int threads;
  /// For a block of a narrower panel in float32, or for the left operand of grouped panels.
  Index converted_floats = 0;
};

/// The part of a product that does not depend on where the left operand comes from.
struct Product {
  const Kernels& kernels;
  ProductBlocks blocks;
  Panels right;
  Matrix scales;  ///< Of panels of bytes.
  ResultWriter writer;
  // How far apart the results of two adjacent matrices lie in the output.
  Index matrix_row_step = 0;
  Index matrix_column_step = 0;

  /// Adds the share of `depth` to `sums`, and writes the results out if it is the last. `sums` has
  /// `sums_floats()`, and then `converted_floats`. `afterwards` is the block of a panel that comes
  /// next.
  void add_block(Rows<const float> left, const ProductBlocks::Task& task, Range depth,
                 const std::byte* afterwards, float* sums) const;

  /// The task's first panel, from row `first_depth` on.
  const std::byte* first_panel(const ProductBlocks::Task& task, Index first_depth) const {
    const Range panel{task.columns.first, std::min(right.shape.width, task.columns.count)};
    return right.start_of(task.matrix, panel, first_depth).bytes();
  }

  /// A block of a panel as float32: in place if it lies so, and else widened into `scratch`.
  Rows<const float> fetch_panel(Index matrix, Range panel, Range depth, float* scratch) const;
};

/// `Left` has `fetch(matrix, rows, depth, scratch)`, which gives that block of the left operand.
template <typename Left>
struct ProductJob {
  Left left;
  Product product;

  void run(Index number, float* scratch) const {
    const ProductBlocks& blocks = product.blocks;
    const ProductBlocks::Task task = blocks.task(number);
    // Threads that keep pace with each other claim tasks in turn.
    const ProductBlocks::Task likely_next =
        blocks.task(std::min(number + blocks.threads, blocks.tasks() - 1));
    for (Index index = 0; index < blocks.depth.count(); ++index) {
      const Range depth = blocks.depth[index];
      const std::byte* afterwards = depth.end() < blocks.depth.total
                                        ? product.first_panel(task, depth.end())
                                        : product.first_panel(likely_next, 0);
      product.add_block(left.fetch(task.matrix, task.rows, depth, scratch), task, depth, afterwards,
                        scratch + blocks.left_floats());
    }
  }
};

}  // namespace actuon::cpu
