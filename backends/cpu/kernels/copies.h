// Kernels that rearrange floats and change their type.
#pragma once

#include "backends/cpu/kernels/elements.h"

namespace actuon::cpu {
namespace {

/// Rows that lie far apart, like those of one head, are too short for the processor to fetch ahead.
template <typename Element>
ACTUON_INLINE Vector load_and_look_ahead(const Element* from, Index row_stride) {
  __builtin_prefetch(from + kMaxLanes * row_stride, 0, 2);
  return load(from);
}

template <typename Element>
void copy_rows(const Element* from, Index row_stride, Index column_stride, Rows<float> to,
               Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const Element* source = from + row * row_stride;
    float* target = to.data + row * to.stride;
    if (column_stride != 1 || columns < kLanes) {
      for (Index column = 0; column < columns; ++column) {
        target[column] = load_one(source + column * column_stride);
      }
      continue;
    }
    // The last vector overlaps the one before it.
    const Index last = columns - kLanes;
    for (Index column = 0; column < last; column += kLanes) {
      store(target + column, load_and_look_ahead(source + column, row_stride));
    }
    store(target + last, load_and_look_ahead(source + last, row_stride));
  }
}

inline void read_rows(const Strided& from, Rows<float> to, Index rows, Index columns) {
  with_elements(from.first, [&](const auto* first) {
    copy_rows(first, from.row_stride, from.column_stride, to, rows, columns);
  });
}

inline void write_row(const float* from, Floats to, Index stride, Index count) {
  with_elements(to, [=](auto* first) {
    for (Index index = 0; index < count; index += kLanes) {
      store_some(first + index * stride, stride, count - index, load(from + index));
    }
  });
}

/// Calls `visit(first, place)` for each run, with the place that it has when they lie end to end.
template <typename Element, typename Visit>
ACTUON_INLINE void visit_runs(Element* elements, Runs runs, Visit visit) {
  for (Index run = 0; run < runs.count; ++run) {
    visit(elements + runs.offsets[run], run * runs.length);
  }
}

template <typename Element>
void read_runs_of(const Element* from, Runs runs, float* to) {
  const Index length = runs.length;
  if (runs.stride == 0) {
    visit_runs(from, runs, [=](const Element* first, Index place) {
      const Vector value = splat(load_one(first));
      for (Index index = 0; index < length; index += kLanes) {
        store(to + place + index, value);
      }
    });
  } else if (runs.stride == 1 && length >= kLanes) {
    visit_runs(from, runs, [=](const Element* first, Index place) {
      // The last vector overlaps the one before it.
      const Index last = length - kLanes;
      for (Index index = 0; index < last; index += kLanes) {
        store(to + place + index, load(first + index));
      }
      store(to + place + last, load(first + last));
    });
  } else if (runs.stride == 1 && masks_lanes<Element>()) {
    visit_runs(from, runs, [=](const Element* first, Index place) {
      store(to + place, load_some(first, 1, length));
    });
  } else {
    visit_runs(from, runs, [=](const Element* first, Index place) {
      for (Index index = 0; index < length; ++index) {
        to[place + index] = load_one(first + index * runs.stride);
      }
    });
  }
}

inline void read_runs(Floats from, const Runs& runs, float* to) {
  if (from.type == DType::U8) {
    read_runs_of(static_cast<const std::uint8_t*>(from.data), runs, to);
    return;
  }
  with_elements(from, [&](const auto* elements) { read_runs_of(elements, runs, to); });
}

template <typename Element>
void write_runs_of(const float* from, Element* to, Runs runs) {
  visit_runs(to, runs, [=](Element* first, Index place) {
    for (Index index = 0; index < runs.length; index += kLanes) {
      store_some(first + index * runs.stride, runs.stride, runs.length - index,
                 load(from + place + index));
    }
  });
}

inline void write_runs(const float* from, Floats to, const Runs& runs) {
  with_elements(to, [&](auto* elements) { write_runs_of(from, elements, runs); });
}

inline void dequantise(const std::uint8_t* panel, const float* scales, float* to, Index depth,
                       Index columns) {
  constexpr float kZero = Matmul::kByteOfZero;
  // What a row writes past its end, the next one overwrites.
  for (Index row = 0; row < depth; ++row, panel += columns, to += columns) {
    for (Index column = 0; column < columns; column += kLanes) {
      store(to + column, (load(panel + column) - kZero) * load(scales + column));
    }
  }
}

/// Of `kLanes` rows and columns. Each round moves one bit of the row's number into the column's.
template <typename Element>
ACTUON_INLINE void transpose_square(Rows<const Element> from, Rows<float> to) {
  Vector lines[kLanes];
  ACTUON_UNROLL
  for (int line = 0; line < kLanes; ++line) {
    lines[line] = load_and_look_ahead(from.data + line * from.stride, from.stride);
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

template <typename Element>
void transpose_rows(Rows<const Element> from, Rows<float> to, Index rows, Index columns) {
  // The last square of each row and column overlaps the one before it.
  for (Index next_row = 0; next_row < rows; next_row += kLanes) {
    const Index row = next_row + kLanes <= rows ? next_row : rows - kLanes;
    for (Index next_column = 0; next_column < columns; next_column += kLanes) {
      const Index column = next_column + kLanes <= columns ? next_column : columns - kLanes;
      transpose_square<Element>({from.data + row * from.stride + column, from.stride},
                                {to.data + column * to.stride + row, to.stride});
    }
  }
}

inline void transpose(const Strided& from, Rows<float> to, Index rows, Index columns) {
  if (from.column_stride != 1 || rows < kLanes || columns < kLanes) {
    read_rows({from.first, from.column_stride, from.row_stride}, to, columns, rows);
    return;
  }
  with_elements(from.first, [&]<typename Element>(const Element* first) {
    transpose_rows<Element>({first, from.row_stride}, to, rows, columns);
  });
}

}  // namespace
}  // namespace actuon::cpu
