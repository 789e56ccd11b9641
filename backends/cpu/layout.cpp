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

Runs Layout::list_runs(Range range, std::array<Index, kBatchRuns>& offsets) const {
  if (is_one_run()) {
    offsets[0] = range.first * stride();
    return {offsets.data(), 1, range.count, stride()};
  }
  std::array<Index, kMaxRank> place{};
  Index offset = 0;
  Index rest = range.first;
  for (int axis = 0; axis < sizes_.rank; ++axis) {
    place[axis] = rest % sizes_[axis];
    rest /= sizes_[axis];
    offset += place[axis] * strides_[axis];
  }
  const Index length = std::min(sizes_[0] - place[0], range.count);
  const Index count = length < sizes_[0] ? 1 : std::min(range.count / length, kBatchRuns);
  // The axis that changes with each run is counted in registers.
  const Index step = strides_[1];
  const Index steps = sizes_[1];
  Index taken = place[1];
  for (Index run = 0; run < count; ++run) {
    offsets[run] = offset;
    offset += step;
    if (++taken < steps) {
      continue;
    }
    taken = 0;
    offset -= steps * step;
    for (int axis = 2; axis < sizes_.rank; ++axis) {
      offset += strides_[axis];
      if (++place[axis] < sizes_[axis]) {
        break;
      }
      place[axis] = 0;
      offset -= sizes_[axis] * strides_[axis];
    }
  }
  return {offsets.data(), count, length, stride()};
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
