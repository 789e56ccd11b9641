#include "core/program/tensor.h"

#include <cinttypes>
#include <cstdio>

namespace actuon {

const char* name_of(DType type) {
  constexpr const char* kNames[kDTypeCount] = {"float32", "float16", "bfloat16", "uint8", "int32"};
  const int index = static_cast<int>(type);
  return index < kDTypeCount ? kNames[index] : "an unknown type";
}

Dims dense_strides(const Dims& shape) {
  Dims strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

DimsText text_of(const Dims& dims) {
  DimsText text{{'['}};
  char* cursor = text.characters.data() + 1;
  const char* const limit = text.characters.data() + text.characters.size();
  for (int axis = 0; axis < dims.rank; ++axis) {
    cursor +=
        std::snprintf(cursor, limit - cursor, "%s%" PRId64, axis == 0 ? "" : ", ", dims[axis]);
  }
  *cursor = ']';
  return text;
}

bool View::dense() const {
  const Dims expected = dense_strides(shape);
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (shape[axis] > 1 && strides[axis] != expected[axis]) {
      return false;
    }
  }
  return true;
}

std::int64_t View::end() const {
  std::int64_t last = offset;
  for (int axis = 0; axis < shape.rank; ++axis) {
    last += (shape[axis] - 1) * strides[axis];
  }
  return last + 1;
}

}  // namespace actuon
