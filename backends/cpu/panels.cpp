#include "backends/cpu/panels.h"

#include <bit>
#include <cstring>

namespace actuon::cpu {
namespace {

constexpr Index kSquareBytes = sizeof(std::uint64_t);

/// Each round swaps one bit of the row's number with that bit of the column's.
void transpose_square(Rows<const std::byte> from, Rows<std::byte> to) {
  static_assert(std::endian::native == std::endian::little);
  constexpr std::uint64_t kLowParts[] = {0x00ff00ff00ff00ff, 0x0000ffff0000ffff,
                                         0x00000000ffffffff};
  std::uint64_t lines[kSquareBytes];
#pragma GCC unroll 8
  for (Index line = 0; line < kSquareBytes; ++line) {
    std::memcpy(&lines[line], from.data + line * from.stride, kSquareBytes);
  }
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    const int distance = 1 << round;
#pragma GCC unroll 8
    for (int line = 0; line < kSquareBytes; ++line) {
      if ((line & distance) == 0) {
        const std::uint64_t difference =
            ((lines[line] >> (8 * distance)) ^ lines[line | distance]) & kLowParts[round];
        lines[line] ^= difference << (8 * distance);
        lines[line | distance] ^= difference;
      }
    }
  }
#pragma GCC unroll 8
  for (Index line = 0; line < kSquareBytes; ++line) {
    std::memcpy(to.data + line * to.stride, &lines[line], kSquareBytes);
  }
}

struct PackJob {
  const Kernels& kernels;
  Floats source;
  Layout columns;
  Layout depth;
  PanelShape shape;
  Floats target;

  void run(Index task, float* /*scratch*/) const {
    const Index matrix = task / shape.panels().count();
    const Range panel = shape.panels()[task % shape.panels().count()];
    const Floats packed = target + shape.offset_of(matrix, panel.first);
    const Range all_columns{matrix * shape.columns + panel.first, panel.count};
    columns.for_each_run(all_columns, [&](Index first_column, Layout::Run across) {
      depth.for_each_run({0, shape.depth}, [&](Index first_depth, Layout::Run down) {
        const Strided from{source + (across.offset + down.offset), columns.stride(),
                           depth.stride()};
        if (shape.is_grouped()) {
          copy_into_groups(from, {first_column, across.count}, {first_depth, down.count}, packed,
                           panel.count);
          return;
        }
        const Floats corner = packed + (first_depth * panel.count + first_column);
        if (target.type == DType::U8) {
          transpose_bytes(from, {corner.bytes(), panel.count}, across.count, down.count);
        } else {
          kernels.transpose(from, {static_cast<float*>(corner.data), panel.count}, across.count,
                            down.count);
        }
      });
    });
  }
};

}  // namespace

Index depth_group(const View& left, const View& right, const Kernels& kernels) {
  const bool direct =
      kernels.bf16 != nullptr && left.type == DType::BF16 && right.type == DType::BF16;
  return direct ? kDepthGroup : 1;
}

void copy_into_groups(const Strided& from, Range columns, Range depth, Floats panel,
                      Index panel_columns) {
  for (Index column = 0; column < columns.count; ++column) {
    const auto* source =
        static_cast<const std::uint16_t*>(from.first.data) + column * from.row_stride;
    const auto place_of = [&](Index term) {
      return static_cast<std::uint16_t*>(panel.data) + term % kDepthGroup +
             (term / kDepthGroup * panel_columns + columns.first + column) * kDepthGroup;
    };
    Index term = depth.first;
    if (from.column_stride == 1 && term % kDepthGroup == 0) {
      for (; term + kDepthGroup <= depth.end(); term += kDepthGroup) {
        std::memcpy(place_of(term), source + (term - depth.first), kDepthGroup * sizeof(*source));
      }
    }
    for (; term < round_up(depth.end(), kDepthGroup); ++term) {
      *place_of(term) = term < depth.end() ? source[(term - depth.first) * from.column_stride] : 0;
    }
  }
}

void transpose_bytes(const Strided& from, Rows<std::byte> to, Index rows, Index columns) {
  const std::byte* source = from.first.bytes();
  if (from.column_stride != 1 || rows < kSquareBytes || columns < kSquareBytes) {
    for (Index column = 0; column < columns; ++column) {
      for (Index row = 0; row < rows; ++row) {
        to.data[column * to.stride + row] =
            source[row * from.row_stride + column * from.column_stride];
      }
    }
    return;
  }
  // The last square of each row and column overlaps the one before it.
  for (Index next_row = 0; next_row < rows; next_row += kSquareBytes) {
    const Index row = std::min(next_row, rows - kSquareBytes);
    for (Index next_column = 0; next_column < columns; next_column += kSquareBytes) {
      const Index column = std::min(next_column, columns - kSquareBytes);
      transpose_square({source + row * from.row_stride + column, from.row_stride},
                       {to.data + column * to.stride + row, to.stride});
    }
  }
}

bool PanelOperand::streams(const Buffer& buffer) const {
  return buffer.kind == BufferKind::Constant && view.dense() && shape.elements() == buffer.elements;
}

DType PanelOperand::packed_type() const {
  return shape.is_grouped() || view.type == DType::U8 ? view.type : DType::F32;
}

DType PanelOperand::panel_type(const Machine& machine) const {
  return machine.is_packed(view.buffer) ? view.type : packed_type();
}

Index PanelOperand::scratch_floats(const Machine& machine) const {
  const auto per_float = static_cast<Index>(sizeof(float) / size_of(packed_type()));
  return machine.is_packed(view.buffer) ? 0 : padded(shape.padded_elements() / per_float);
}

Result<Panels> PanelOperand::provide(const Context& context, float* scratch) const {
  if (context.machine.is_packed(view.buffer)) {
    return Panels{context.floats(view), shape};
  }
  return pack(context, scratch);
}

Result<Panels> PanelOperand::pack(const Context& context, float* scratch) const {
  const PackJob job{.kernels = context.machine.kernels,
                    .source = context.floats(view),
                    .columns = Layout(view, 0, first_depth_axis),
                    .depth = Layout(view, first_depth_axis, view.shape.rank),
                    .shape = shape,
                    .target = {scratch, packed_type()}};
  ACTUON_TRY(context.pool.run(job, shape.matrices * shape.panels().count()));
  return Panels{job.target, shape};
}

}  // namespace actuon::cpu
