// Strided tensors in host memory, as the reference operators see them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/program/program.h"

namespace actuon::reference {

/// Where `index` lies in the view's buffer, in elements.
inline std::int64_t place_of(const View& view, const Dims& index) {
  std::int64_t place = view.offset;
  for (int axis = 0; axis < index.rank; ++axis) {
    place += index[axis] * view.strides[axis];
  }
  return place;
}

/// Calls `visit(index)` for each index within `shape`, in row-major order.
template <typename Visit>
void for_each_index(const Dims& shape, Visit visit) {
  Dims index;
  index.rank = shape.rank;
  for (std::int64_t left = element_count(shape); left > 0; --left) {
    visit(static_cast<const Dims&>(index));
    for (int axis = shape.rank - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) {
      index[axis] = 0;
    }
  }
}

/// Elements along the last axis of a float32 tensor.
struct Line {
  const float* first = nullptr;
  std::int64_t stride = 0;

  double operator[](std::int64_t index) const { return first[index * stride]; }
};

inline double dot(Line left, Line right, std::int64_t count) {
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    sum += left[index] * right[index];
  }
  return sum;
}

/// A float32 input.
class Tensor {
 public:
  Tensor(const View& view, const void* buffer)
      : view_(view), buffer_(static_cast<const float*>(buffer)) {}

  bool present() const { return view_.present(); }
  std::int64_t size(int axis) const { return view_.shape[axis]; }
  double operator[](const Dims& index) const { return buffer_[place_of(view_, index)]; }

  /// The line that starts at the element with these indices, one for each axis.
  template <typename... Indices>
  Line line_from(Indices... indices) const {
    int axis = 0;
    const float* first = buffer_ + view_.offset;
    ((first += indices * view_.strides[axis++]), ...);
    return {first, view_.strides[axis - 1]};
  }

 private:
  const View& view_;
  const float* buffer_;
};

/// A step with the memory of its operands, as `evaluate` takes them.
struct Call {
  const Step& step;
  std::span<const void* const> input_buffers;
  void* output_buffer;

  Tensor input(int slot) const { return {step.inputs[slot], input_buffers[slot]}; }
  const Dims& output_shape() const { return step.output.shape; }

  /// Rounds `value` into a float32 output.
  void store(const Dims& index, double value) const {
    static_cast<float*>(output_buffer)[place_of(step.output, index)] = static_cast<float>(value);
  }
};

}  // namespace actuon::reference
