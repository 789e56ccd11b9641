// The form in which `Kernels::multiply` reads the right-hand side of a product.
#pragma once

#include "backends/cpu/context.h"
#include "backends/cpu/layout.h"

namespace actuon::cpu {

/// `matrices` matrices of [columns, depth], each cut into panels of `width` columns. A panel is
/// stored as [depth, its columns], and the last of a matrix is as narrow as it needs to be. So a
/// panel takes the very place that its columns have in the dense matrix.
///
/// For `Bf16Products` a panel is [depth / `group`, its columns, `group`], and zeros fill its last
/// group.
struct PanelShape {
  Index matrices = 0;
  Index columns = 0;
  Index depth = 0;
  Index width = 0;
  Index group = 1;  ///< A power of two.

  bool is_grouped() const { return group > 1; }
  Index stored_depth() const { return (depth + group - 1) & -group; }
  Index elements() const { return matrices * columns * depth; }
  Index stored_elements() const { return matrices * columns * stored_depth(); }
  /// With room to read the last row in whole vectors.
  Index padded_elements() const { return padded(stored_elements() + kMaxLanes); }
  Blocks panels() const { return {columns, width}; }

  /// Where the panel that starts at `column` starts.
  Index offset_of(Index matrix, Index column) const {
    return (matrix * columns + column) * stored_depth();
  }

  bool operator==(const PanelShape&) const = default;
};

/// The `group` of the panels that `left` is multiplied by.
Index depth_group(const View& left, const View& right, const Kernels& kernels);

/// Copies `from`, which is bfloat16 of [columns, depth], into that part of a grouped panel of
/// `panel_columns` columns. The depth is copied in order, and each part clears the rest of its last
/// group.
void copy_into_groups(const Strided& from, Range columns, Range depth, Floats panel,
                      Index panel_columns);

/// Row `i` of `from`, which is uint8, becomes column `i` of `to`.
void transpose_bytes(const Strided& from, Rows<std::byte> to, Index rows, Index columns);

/// Matrices in panels. Bytes, grouped ones and those packed at load keep their type, and all others
/// are float32.
struct Panels {
  Floats data;
  PanelShape shape;

  /// The panel of `columns`, from row `first_depth` on.
  Floats start_of(Index matrix, Range columns, Index first_depth) const {
    return data + (shape.offset_of(matrix, columns.first) + first_depth * columns.count);
  }
  /// The same, of float32 panels.
  Rows<const float> at(Index matrix, Range columns, Index first_depth = 0) const {
    return {static_cast<const float*>(start_of(matrix, columns, first_depth).data), columns.count};
  }
  /// The same, of grouped panels.
  const std::uint16_t* groups_at(Index matrix, Range columns, Index first_depth = 0) const {
    return static_cast<const std::uint16_t*>(start_of(matrix, columns, first_depth).data);
  }
};

/// An operand that a step reads in panels.
struct PanelOperand {
  View view;
  PanelShape shape;
  /// The axes of `view` before this one count the matrices' columns, and the rest their depth.
  int first_depth_axis = 0;

  /// Whether it is all of its buffer, in order, so that it can be packed as the buffer streams in.
  bool streams(const Buffer& buffer) const;

  /// Of the panels that `pack` gives.
  DType packed_type() const;
  /// Of the panels that `provide` gives.
  DType panel_type(const Machine& machine) const;

  /// The step scratch that `provide` needs.
  Index scratch_floats(const Machine& machine) const;

  /// The panels: those made at load, or else ones that it packs into `scratch` now.
  Result<Panels> provide(const Context& context, float* scratch) const;

  /// Packs into `scratch`, which has room for `shape.padded_elements()` of `packed_type()`.
  Result<Panels> pack(const Context& context, float* scratch) const;
};

}  // namespace actuon::cpu
