#include "backends/cuda/operands.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace actuon::cuda {
namespace {

void swap_axes(View& view, int first, int second) {
  std::swap(view.shape[first], view.shape[second]);
  std::swap(view.strides[first], view.strides[second]);
}

/// Axes of size 1 first, and then by falling stride in the first view.
void sort_axes(std::span<View> views) {
  const auto key = [&](int axis) {
    return views[0].shape[axis] == 1 ? INT64_MAX : views[0].strides[axis];
  };
  for (int next = 1; next < kMaxRank; ++next) {
    for (int axis = next; axis > 0 && key(axis - 1) < key(axis); --axis) {
      for (View& view : views) {
        swap_axes(view, axis - 1, axis);
      }
    }
  }
}

}  // namespace

Divisor divisor_of(std::int64_t value) {
  const auto divisor = static_cast<uint32_t>(value);
  const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
  const std::int64_t multiplier = divide_up(std::int64_t{1} << (31 + shift), value);
  return {divisor, static_cast<uint32_t>(multiplier), shift};
}

Operand operand_of(const View& view, const PolicyMemory& memory) {
  if (!view.present()) {
    return {};
  }
  const auto stride_of = [&](int axis) {
    return static_cast<uint32_t>(view.shape[axis] > 1 ? view.strides[axis] : 0);
  };
  const int last = view.shape.rank - 1;
  const std::uint64_t address = memory.address_of(view.buffer) + view.offset * size_of(view.type);
  Operand operand{.data = reinterpret_cast<void*>(address),
                  .column_stride = stride_of(last),
                  .type = view.type};
  operand.packed = operand.column_stride == 1 && view.shape[last] % kQuad == 0 &&
                   address % (kQuad * size_of(view.type)) == 0;
  for (int axis = 0; axis < last; ++axis) {
    operand.strides[axis] = stride_of(axis);
    operand.packed &= operand.strides[axis] % kQuad == 0;
  }
  return operand;
}

QuadGrid quad_grid_of(const Dims& shape) {
  QuadGrid grid;
  for (int axis = 1; axis < kOuterRank; ++axis) {
    grid.outer.sizes[axis - 1] = divisor_of(shape[axis]);
  }
  grid.columns = shape[kOuterRank];
  grid.quads_per_row = divisor_of(divide_up(grid.columns, kQuad));
  grid.quads = element_count(shape) / grid.columns * grid.quads_per_row.value;
  return grid;
}

View with_full_rank(const View& view) {
  View result{view.buffer, view.type, view.offset};
  for (int axis = view.shape.rank - kMaxRank; axis < view.shape.rank; ++axis) {
    result.shape.push_back(axis >= 0 ? view.shape[axis] : 1);
    result.strides.push_back(axis >= 0 ? view.strides[axis] : 0);
  }
  return result;
}

void merge_axes(std::span<View> views) {
  for (View& view : views) {
    view = with_full_rank(view);
  }
  sort_axes(views);
  for (int axis = 1; axis < kMaxRank; ++axis) {
    const bool nested = std::all_of(views.begin(), views.end(), [&](const View& view) {
      return view.shape[axis - 1] > 1 &&
             view.strides[axis - 1] == view.strides[axis] * view.shape[axis];
    });
    if (nested) {
      for (View& view : views) {
        view.shape[axis] *= std::exchange(view.shape[axis - 1], 1);
      }
    }
  }
  sort_axes(views);
}

}  // namespace actuon::cuda
