// Kernels that rearrange floats.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace actuon::cpu {
namespace {

inline void copy_rows(Strided<const float> from, Rows<float> to, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const float* source = from.data + row * from.row_stride;
    float* target = to.data + row * to.stride;
    if (from.column_stride != 1 || columns < kLanes) {
      for (Index column = 0; column < columns; ++column) {
        target[column] = source[column * from.column_stride];
      }
      continue;
    }
    // The last vector overlaps the one before it.
    const Index last = columns - kLanes;
    for (Index column = 0; column < last; column += kLanes) {
      store(target + column, load(source + column));
    }
    store(target + last, load(source + last));
  }
}

/// Of `kLanes` rows and columns. Each round moves one bit of the row's number into the column's.
ACTUON_INLINE void transpose_square(Rows<const float> from, Rows<float> to) {
  Vector lines[kLanes];
  ACTUON_UNROLL
  for (int line = 0; line < kLanes; ++line) {
    lines[line] = load(from.data + line * from.stride);
  }
  ACTUON_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    Vector mixed[kLanes];
    ACTUON_UNROLL
    for (Index line = 0; line < kLanes / 2; ++line) {
      interleave(lines[line], lines[line + kLanes / 2], mixed[2 * line], mixed[2 * line + 1]);
    }
    ACTUON_UNROLL
    for (int line = 0; line < kLanes; ++line) {
      lines[line] = mixed[line];
    }
  }
  ACTUON_UNROLL
  for (int line = 0; line < kLanes; ++line) {
    store(to.data + line * to.stride, lines[line]);
  }
}

inline void transpose(Strided<const float> from, Rows<float> to, Index rows, Index columns) {
  if (from.column_stride != 1 || rows < kLanes || columns < kLanes) {
    copy_rows({from.data, from.column_stride, from.row_stride}, to, columns, rows);
    return;
  }
  // The last square of each row and column overlaps the one before it.
  for (Index next_row = 0; next_row < rows; next_row += kLanes) {
    const Index row = next_row + kLanes <= rows ? next_row : rows - kLanes;
    for (Index next_column = 0; next_column < columns; next_column += kLanes) {
      const Index column = next_column + kLanes <= columns ? next_column : columns - kLanes;
      transpose_square({from.data + row * from.row_stride + column, from.row_stride},
                       {to.data + column * to.stride + row, to.stride});
    }
  }
}

}  // namespace
}  // namespace actuon::cpu
