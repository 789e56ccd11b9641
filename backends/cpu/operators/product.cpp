#include "backends/cpu/operators/product.h"

#include <array>

namespace actuon::cpu {
namespace {

constexpr Index kRowLimit = 20 * kTileRows;
constexpr Index kColumnLimit = 512;

/// How a block's rows are cut into tiles. A tile of few rows waits for its weights and sums, so
/// they are as even as can be, but for grouped panels, which need whole tiles.
class TileRows {
 public:
  TileRows(Index rows, const PanelShape& right) : rows_(rows) {
    if (!right.is_grouped()) {
      const Index tiles = divide_up(rows, kTileRows);
      shorter_ = rows / tiles;
      longer_end_ = rows % tiles * (shorter_ + 1);
    }
  }

  Index count_from(Index row) const {
    return row < longer_end_ ? shorter_ + 1 : std::min(shorter_, rows_ - row);
  }

 private:
  Index rows_;
  Index shorter_ = kTileRows;
  Index longer_end_ = 0;  ///< The tiles before this row have one more.
};

}  // namespace

Blocks group_columns(const PanelShape& right, Index limit, Index tasks_per_group, int threads) {
  if (threads > 1) {
    const Index groups = divide_up(kTasksPerThread * threads, tasks_per_group);
    limit = std::min(limit, divide_up(right.columns, groups));
  }
  return Blocks::even(right.columns, round_up(limit, right.width), right.width);
}

ProductBlocks::ProductBlocks(Index row_count, const PanelOperand& right, const Machine& machine)
    : matrices(right.shape.matrices),
      rows(Blocks::even(row_count, kRowLimit, kTileRows)),
      columns(group_columns(right.shape, kColumnLimit, matrices * rows.count(), machine.threads)),
      depth(Blocks::even(right.shape.depth, kDepthLimit, kMaxLanes)),
      threads(machine.threads) {
  if (right.shape.is_grouped()) {
    converted_floats = left_floats() / 2;
  } else if (right.panel_type(machine) != DType::F32) {
    converted_floats = depth.size * right.shape.width + kMaxLanes;
  }
}

Rows<const float> Product::fetch_panel(Index matrix, Range panel, Range depth,
                                       float* scratch) const {
  if (right.data.type == DType::F32) {
    return right.at(matrix, panel, depth.first);
  }
  const Floats block = right.start_of(matrix, panel, depth.first);
  if (block.type == DType::U8) {
    std::array<float, kMaxPanelColumns> factors{};
    scales.copy_to({factors.data(), 0}, {0, 1}, panel, kernels);
    kernels.dequantise(static_cast<const std::uint8_t*>(block.data), factors.data(), scratch,
                       depth.count, panel.count);
  } else {
    // The kernel reads the last row in whole vectors.
    kernels.read_rows({block, 0, 1}, {scratch, 0}, 1, depth.count * panel.count + kMaxLanes);
  }
  return {scratch, panel.count};
}

void Product::add_block(Rows<const float> left, const ProductBlocks::Task& task, Range depth,
                        const std::byte* afterwards, float* sums) const {
  const Index matrix = task.matrix;
  const Range rows = task.rows;
  const Range columns = task.columns;
  const Index width = right.shape.width;
  const Index pace = prefetch_pace(width, right.data.type, rows.count);
  const TileRows tiles(rows.count, right.shape);
  const bool first = depth.first == 0;
  const bool last = depth.end() == right.shape.depth;
  const auto panel_from = [&](Index column) {
    return Range{column, std::min(width, columns.end() - column)};
  };

  float* converted = sums + blocks.sums_floats();
  auto* packed_left = reinterpret_cast<std::uint16_t*>(converted);
  if (right.shape.is_grouped()) {
    kernels.bf16->pack_left(left, rows.count, depth.count, packed_left);
  }

  for (Index column = columns.first; column < columns.end(); column += width) {
    const Range panel = panel_from(column);
    Rows<const std::byte> upcoming{afterwards, pace};
    if (panel.end() < columns.end()) {
      upcoming.data = right.start_of(matrix, panel_from(panel.end()), depth.first).bytes();
    }

    const Rows<const float> weights = right.shape.is_grouped()
                                          ? Rows<const float>()
                                          : fetch_panel(matrix, panel, depth, converted);
    for (Index row = 0, count = 0; row < rows.count; row += count) {
      count = tiles.count_from(row);
      // Sums that wait for no further block all use the first tile, which stays in the cache.
      float* tile =
          first && last ? sums : sums + (column - columns.first) * blocks.rows.size + row * width;
      if (right.shape.is_grouped()) {
        kernels.bf16->multiply({.left = packed_left + row * round_up(depth.count, kDepthGroup),
                                .panel = right.groups_at(matrix, panel, depth.first),
                                .sums = {tile, width},
                                .rows = count,
                                .columns = panel.count,
                                .depth = depth.count,
                                .accumulate = !first,
                                .upcoming = upcoming});
      } else {
        kernels.multiply({.left = {left.data + row * left.stride, left.stride},
                          .panel = weights,
                          .sums = {tile, width},
                          .rows = count,
                          .columns = panel.count,
                          .depth = depth.count,
                          .accumulate = !first,
                          .upcoming = upcoming});
      }
      upcoming.data += depth.count * upcoming.stride;
      if (last) {
        writer.write({tile, width}, {matrix * matrix_row_step + rows.first + row, count},
                     {matrix * matrix_column_step + column, panel.count});
      }
    }
  }
}

}  // namespace actuon::cpu
