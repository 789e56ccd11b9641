#include "backends/cpu/layout.h"

namespace actuon::cpu {

Layout::Layout(const View& view, int first_axis, int end_axis) {
  for (int axis = end_axis - 1; axis >= first_axis; --axis) {
    const Index size = view.shape[axis];
    const Index stride = view.strides[axis];
    const int outermost = sizes_.rank - 1;
    if (size == 1) {
      continue;
    }
    if (sizes_[outermost] == 1) {
      sizes_[outermost] = size;
      strides_[outermost] = stride;
    } else if (stride == sizes_[outermost] * strides_[outermost]) {
      sizes_[outermost] *= size;
    } else {
      sizes_.push_back(size);
      strides_.push_back(stride);
    }
  }
}

Index Layout::period() const {
  const int outermost = sizes_.rank - 1;
  return element_count(sizes_) / (strides_[outermost] == 0 ? sizes_[outermost] : 1);
}

Layout::Run Layout::divide(Index index) const {
  Run run{0, sizes_[0] - index % sizes_[0]};
  for (int axis = 0; axis < sizes_.rank; ++axis) {
    run.offset += index % sizes_[axis] * strides_[axis];
    index /= sizes_[axis];
  }
  return run;
}

View in_memory_order(const View& view, const View& model) {
  View sorted = view;
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    int place = 0;
    for (int other = 0; other < view.shape.rank; ++other) {
      const bool outer = model.strides[other] > model.strides[axis] ||
                         (model.strides[other] == model.strides[axis] && other < axis);
      place += outer ? 1 : 0;
    }
    sorted.shape[place] = view.shape[axis];
    sorted.strides[place] = view.strides[axis];
  }
  return sorted;
}

}  // namespace actuon::cpu
