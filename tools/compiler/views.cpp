#include "tools/compiler/views.h"

#include <algorithm>
#include <limits>

namespace actuon::compiler {
namespace {

/// The same elements in the same order, on as few axes as possible.
View coalesced(const View& view) {
  View result{view.buffer, view.type, view.offset, {}, {}};
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    const std::int64_t size = view.shape[axis];
    const int last = result.shape.rank - 1;
    if (size == 1) {
      continue;
    }
    if (last >= 0 && result.strides[last] == view.strides[axis] * size) {
      result.shape[last] *= size;
      result.strides[last] = view.strides[axis];
    } else {
      result.shape.push_back(size);
      result.strides.push_back(view.strides[axis]);
    }
  }
  return result;
}

}  // namespace

View canonical(View view) {
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    if (view.shape[axis] == 1) {
      view.strides[axis] = 0;
    }
  }
  return view;
}

View permuted(const View& view, const Dims& axes) {
  View result = view;
  for (int axis = 0; axis < axes.rank; ++axis) {
    result.shape[axis] = view.shape[static_cast<int>(axes[axis])];
    result.strides[axis] = view.strides[static_cast<int>(axes[axis])];
  }
  return canonical(result);
}

Dims inverse_permutation(const Dims& axes) {
  Dims inverse = axes;
  for (int axis = 0; axis < axes.rank; ++axis) {
    inverse[static_cast<int>(axes[axis])] = axis;
  }
  return inverse;
}

View sliced(View view, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  view.offset += start * view.strides[axis];
  view.shape[axis] = count;
  view.strides[axis] = count == 1 ? 0 : view.strides[axis] * step;
  return canonical(view);
}

std::optional<View> expanded(const View& view, const Dims& shape) {
  const int added = shape.rank - view.shape.rank;
  if (added < 0) {
    return std::nullopt;
  }
  View result{view.buffer, view.type, view.offset, shape, {}};
  for (int axis = 0; axis < shape.rank; ++axis) {
    const bool broadcast = axis < added || view.shape[axis - added] == 1;
    if (!broadcast && view.shape[axis - added] != shape[axis]) {
      return std::nullopt;
    }
    result.strides.push_back(broadcast ? 0 : view.strides[axis - added]);
  }
  return result;
}

// A row-major index is a number whose digits are the indices along `inner`'s axes. The composition
// is affine as long as no step of `outer` makes one digit carry into the next.
std::optional<View> composed(const View& outer, const View& inner) {
  const View digits = coalesced(inner);
  std::array<std::int64_t, kMaxRank> largest{};
  const auto translate = [&](std::int64_t distance, std::int64_t repeats) {
    std::int64_t translated = 0;
    for (int digit = digits.shape.rank - 1; digit >= 0; --digit) {
      const std::int64_t value = distance % digits.shape[digit];
      distance /= digits.shape[digit];
      largest[digit] += value * repeats;
      translated += value * digits.strides[digit];
    }
    return translated;
  };

  View result{inner.buffer, inner.type, inner.offset + translate(outer.offset, 1), outer.shape, {}};
  for (int axis = 0; axis < outer.shape.rank; ++axis) {
    result.strides.push_back(translate(outer.strides[axis], outer.shape[axis] - 1));
  }
  for (int digit = 0; digit < digits.shape.rank; ++digit) {
    if (largest[digit] >= digits.shape[digit]) {
      return std::nullopt;
    }
  }
  return canonical(result);
}

std::optional<View> reshaped(const View& view, const Dims& shape) {
  return composed(dense_view(view.buffer, view.type, shape), view);
}

std::optional<View> joined(const View& first, const View& second, int axis) {
  const std::int64_t distance = second.offset - first.offset;
  if (first.buffer != second.buffer || distance < 0) {
    return std::nullopt;
  }
  View result = first;
  result.shape[axis] += second.shape[axis];
  result.strides[axis] = distance / first.shape[axis];
  const bool holds_both =
      sliced(result, axis, 0, first.shape[axis]) == canonical(first) &&
      sliced(result, axis, first.shape[axis], second.shape[axis]) == canonical(second);
  return holds_both ? std::optional(canonical(result)) : std::nullopt;
}

std::optional<View> joined(std::span<const View> views, int axis) {
  std::optional<View> result = canonical(views.front());
  for (std::size_t index = 1; result && index < views.size(); ++index) {
    result = joined(*result, views[index], axis);
  }
  return result;
}

Dims storage_order(const View& view) {
  const auto weight = [&](std::int64_t axis) {
    const auto index = static_cast<int>(axis);
    return view.shape[index] == 1 ? std::numeric_limits<std::int64_t>::max() : view.strides[index];
  };
  Dims order;
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    order.push_back(axis);
  }
  std::stable_sort(
      order.values.begin(), order.values.begin() + order.rank,
      [&](std::int64_t left, std::int64_t right) { return weight(left) > weight(right); });
  return order;
}

bool covers(const View& view, std::int64_t elements) {
  return view.offset == 0 && element_count(view.shape) == elements &&
         permuted(view, storage_order(view)).dense();
}

std::optional<View> aligned(const View& other, const View& whole, const Dims& shape) {
  return reshaped(permuted(other, storage_order(whole)), shape);
}

View without_broadcast(View view) {
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    if (view.strides[axis] == 0) {
      view.shape[axis] = 1;
    }
  }
  return canonical(view);
}

std::optional<View> per_channel(const View& view) {
  const int last = view.shape.rank - 1;
  const View distinct = without_broadcast(view);
  if (element_count(distinct.shape) != distinct.shape[last]) {
    return std::nullopt;
  }
  return View{view.buffer, view.type, view.offset, {view.shape[last]}, {distinct.strides[last]}};
}

View own_indices(const Dims& shape, int axis) {
  View indices{.shape = shape};
  for (int other = 0; other < shape.rank; ++other) {
    indices.strides.push_back(other == axis ? 1 : 0);
  }
  return canonical(indices);
}

std::optional<View> indices_along(const View& view, const Dims& shape, int axis) {
  return composed(view, own_indices(shape, axis));
}

View in_buffer(View view, BufferId buffer) {
  view.buffer = buffer;
  return canonical(view);
}

std::size_t ViewHash::operator()(const View& view) const {
  std::size_t hash = mixed(view.buffer, view.offset);
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    hash = mixed(mixed(hash, view.shape[axis]), view.strides[axis]);
  }
  return hash;
}

}  // namespace actuon::compiler
