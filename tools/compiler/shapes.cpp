#include "tools/compiler/shapes.h"

#include <algorithm>
#include <cinttypes>

#include "core/program/schema.h"

namespace actuon::compiler {

Result<int> resolve_axis(const char* operation, std::int64_t axis, const Dims& shape) {
  if (axis < -shape.rank || axis >= shape.rank) {
    return invalid_argument("%s: expected an axis of %s, got %" PRId64, operation,
                            text_of(shape).c_str(), axis);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank : axis);
}

Result<Dims> broadcast_shapes(const char* operation, const Dims& left, const Dims& right) {
  Dims shape;
  for (int from_end = std::max(left.rank, right.rank); from_end > 0; --from_end) {
    const std::int64_t left_size = from_end <= left.rank ? left[left.rank - from_end] : 1;
    const std::int64_t right_size = from_end <= right.rank ? right[right.rank - from_end] : 1;
    if (left_size != right_size && left_size != 1 && right_size != 1) {
      return invalid_argument("%s: expected shapes that broadcast, got %s and %s", operation,
                              text_of(left).c_str(), text_of(right).c_str());
    }
    shape.push_back(std::max(left_size, right_size));
  }
  ACTUON_TRY(check_shape(shape).within("%s", operation));
  return shape;
}

Dims axes_between(const Dims& shape, int first, int last) {
  Dims sizes;
  for (int axis = first; axis < last; ++axis) {
    sizes.push_back(shape[axis]);
  }
  return sizes;
}

Dims extended(Dims shape, const Dims& more) {
  for (const std::int64_t size : more) {
    shape.push_back(size);
  }
  return shape;
}

}  // namespace actuon::compiler
