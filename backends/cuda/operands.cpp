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

/// Splits `axis` into equal parts, which become the new first axis.
View grouped(const View& view, int axis, std::int64_t groups) {
  if (!view.present()) {
    return view;
  }
  const std::int64_t size = view.shape[axis] / groups;
  const std::int64_t stride = groups > 1 ? size * view.strides[axis] : 0;
  View result{view.buffer, view.type, view.offset, {groups}, {stride}};
  for (int old_axis = 0; old_axis < view.shape.rank; ++old_axis) {
    result.shape.push_back(old_axis == axis ? size : view.shape[old_axis]);
    result.strides.push_back(view.strides[old_axis]);
  }
  return result;
}

}  // namespace

Divisor divisor_of(std::int64_t value) {
  const auto divisor = static_cast<uint32_t>(value);
  const auto shift = static_cast<uint32_t>(std::bit_width(divisor - 1));
  const std::int64_t multiplier = divide_up(std::int64_t{1} << (31 + shift), value);
  return {divisor, static_cast<uint32_t>(multiplier), shift};
}

Operand operand_of(const View& view, const Addresses& addresses) {
  if (!view.present()) {
    return {};
  }
  const auto stride_of = [&](int axis) {
    return static_cast<uint32_t>(view.shape[axis] > 1 ? view.strides[axis] : 0);
  };
  const int last = view.shape.rank - 1;
  Operand operand{.data = addresses.of(view), .column_stride = stride_of(last), .type = view.type};
  for (int axis = 0; axis < last; ++axis) {
    operand.strides[axis] = stride_of(axis);
  }
  const auto packs = [&](int count) {
    return view.shape[last] % count == 0 && has_aligned_rows(view, count * size_of(view.type));
  };
  operand.packed = packs(kQuad);
  operand.packed_octets = size_of(view.type) == 2 && packs(2 * kQuad);
  return operand;
}

View repeated(View vector, const Dims& shape) {
  const std::int64_t stride = vector.strides[0];
  vector.shape = shape;
  vector.strides = {};
  vector.strides.rank = shape.rank;
  vector.strides[shape.rank - 1] = stride;
  return vector;
}

WindowAxis window_axis(const Window& window, int axis, const View& input, std::int64_t taps) {
  return {static_cast<uint32_t>(input.shape[1 + axis]), static_cast<uint32_t>(window.stride[axis]),
          static_cast<uint32_t>(window.dilation[axis]),
          static_cast<uint32_t>(window.pad_before[axis]), divisor_of(taps)};
}

Destination destination_of(const Step& step, const Addresses& addresses) {
  const auto* convolution = std::get_if<Convolution>(&step.op);
  const auto operand = [&](const View& view) {
    return operand_of(convolution != nullptr ? grouped(view, 4, convolution->groups) : view,
                      addresses);
  };
  return {operand(step.output), operand(repeated(step.inputs[Epilogue::kBias], step.output.shape)),
          operand(step.inputs[Epilogue::kGate]), operand(step.inputs[Epilogue::kResidual]),
          *epilogue_of(step.op)};
}

GemmArguments gemm_arguments_of(const Step& step, const Addresses& addresses, int tile_rows,
                                int tile_columns) {
  const Extent extent = extent_of(step);
  const View& left = step.inputs[0];
  const View& right = step.inputs[1];
  GemmArguments arguments{.destination = destination_of(step, addresses),
                          .rows = static_cast<uint32_t>(extent.rows),
                          .columns = static_cast<uint32_t>(extent.columns),
                          .depth = static_cast<uint32_t>(extent.depth),
                          .row_tiles = divisor_of(divide_up(extent.rows, tile_rows)),
                          .column_tiles = divisor_of(divide_up(extent.columns, tile_columns))};
  const auto* convolution = std::get_if<Convolution>(&step.op);
  if (convolution == nullptr) {
    arguments.left = operand_of(left, addresses);
    arguments.right = operand_of(right, addresses);
    if (has_byte_weights(step)) {
      arguments.scales = operand_of(step.inputs[Matmul::kScales], addresses);
    }
    arguments.paired = is_paired(step);
    return arguments;
  }
  arguments.left = operand_of(grouped(left, 4, convolution->groups), addresses);
  arguments.right = operand_of(grouped(right, 0, convolution->groups), addresses);
  arguments.channels = divisor_of(right.shape[4]);
  for (int axis = 0; axis < 3; ++axis) {
    arguments.pixels[axis] = divisor_of(step.output.shape[1 + axis]);
    arguments.window[axis] = window_axis(convolution->window, axis, left, right.shape[1 + axis]);
  }
  return arguments;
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
