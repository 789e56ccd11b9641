#include "backends/cuda/problem.h"

#include <algorithm>

#include "core/program/schema.h"

namespace actuon::cuda {

bool is_product(const Operator& op) {
  return std::holds_alternative<Matmul>(op) || std::holds_alternative<Convolution>(op) ||
         std::holds_alternative<Attention>(op);
}

bool is_paired(const Step& step) {
  const auto* matmul = std::get_if<Matmul>(&step.op);
  return matmul != nullptr && matmul->paired;
}

bool has_byte_weights(const Step& step) {
  return std::holds_alternative<Matmul>(step.op) && Matmul::has_scales(step.inputs);
}

std::size_t workspace_for(const Step& step, std::size_t limit) {
  constexpr std::size_t kMostPartialSums = 64;
  const std::size_t most = limit / kAlignment * kAlignment;
  if (std::holds_alternative<GroupNorm>(step.op)) {
    // Four floats describe each part of a group, and a part has a thousand elements or more.
    constexpr std::size_t kElementsToAByte = 64;
    return std::min(align_up(element_count(step.output.shape) / kElementsToAByte, kAlignment),
                    most);
  }
  if (!is_product(step.op)) {
    return 0;
  }
  // Libraries also make padded copies of operands.
  const std::size_t wanted = kMostPartialSums * sizeof(float) * extent_of(step).tiles(1, 1) +
                             2 * (count_bytes(step.inputs[0]) + count_bytes(step.inputs[1]));
  return std::min(align_up(wanted, kAlignment), most);
}

std::size_t alignment_of(const View& view) {
  const std::size_t bits = view.offset * size_of(view.type) | kAlignment;
  return bits & -bits;
}

bool has_aligned_rows(const View& view, std::size_t bytes) {
  const int last = view.shape.rank - 1;
  bool aligned = alignment_of(view) >= bytes && (view.shape[last] == 1 || view.strides[last] == 1);
  for (int axis = 0; axis < last; ++axis) {
    aligned &= view.shape[axis] == 1 || view.strides[axis] * size_of(view.type) % bytes == 0;
  }
  return aligned;
}

Extent extent_of(const Step& step) {
  const Dims& shape = step.output.shape;
  const Dims& second = step.inputs[1].shape;
  if (const auto* convolution = std::get_if<Convolution>(&step.op)) {
    return {convolution->groups, element_count(shape) / shape[4], shape[4] / convolution->groups,
            element_count(second) / second[0]};
  }
  const std::int64_t rows = shape[shape.rank - 2];
  const std::int64_t columns = shape[shape.rank - 1];
  return {element_count(shape) / (rows * columns), rows, is_paired(step) ? 2 * columns : columns,
          second[2]};
}

}  // namespace actuon::cuda
