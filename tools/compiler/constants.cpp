#include "tools/compiler/constants.h"

#include <cstring>
#include <utility>

#include "tools/compiler/shapes.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

template <std::int64_t kBytes>
void copy_axis(const std::byte* source, const View& from, std::byte* target, const View& to,
               int axis) {
  const std::int64_t source_step = from.strides[axis] * kBytes;
  const std::int64_t target_step = to.strides[axis] * kBytes;
  for (std::int64_t index = 0; index < from.shape[axis]; ++index) {
    if (axis + 1 == from.shape.rank) {
      std::memcpy(target + index * target_step, source + index * source_step, kBytes);
    } else {
      copy_axis<kBytes>(source + index * source_step, from, target + index * target_step, to,
                        axis + 1);
    }
  }
}

}  // namespace

void copy_elements(const std::byte* source, const View& from, std::byte* target, const View& to) {
  const auto bytes = static_cast<std::int64_t>(size_of(from.type));
  source += from.offset * bytes;
  target += to.offset * bytes;
  if (from.dense() && to.dense()) {
    std::memcpy(target, source, static_cast<std::size_t>(element_count(from.shape) * bytes));
  } else if (bytes == 1) {
    copy_axis<1>(source, from, target, to, 0);
  } else if (bytes == 2) {
    copy_axis<2>(source, from, target, to, 0);
  } else {
    copy_axis<4>(source, from, target, to, 0);
  }
}

SharedData data_of(const Graph& graph, const View& operand) {
  return viewed_data(graph.producer(operand).data, operand);
}

std::vector<float> floats_of(const Graph& graph, const View& operand) {
  std::vector<float> values(static_cast<std::size_t>(element_count(operand.shape)));
  data_of(graph, operand)->read(0, std::ssize(values), values.data());
  return values;
}

std::optional<float> scalar_of(const Graph& graph, const View& operand) {
  const View distinct = without_broadcast(operand);
  if (!graph.is_constant(operand) || operand.type != DType::F32 ||
      element_count(distinct.shape) != 1) {
    return std::nullopt;
  }
  return floats_of(graph, distinct).front();
}

View add_floats(Graph& graph, const Dims& shape, std::span<const float> values) {
  const std::span<const std::byte> bytes = std::as_bytes(values);
  return graph.add_constant(DType::F32, shape, {bytes.begin(), bytes.end()});
}

View add_dense_constant(Graph& graph, const View& operand) {
  return graph.add_constant(operand.shape, data_of(graph, operand));
}

View add_concatenated_constant(Graph& graph, std::span<const View> parts, int axis) {
  Dims shape = parts[0].shape;
  shape[axis] = 0;
  std::vector<SharedData> data;
  for (const View& part : parts) {
    shape[axis] += part.shape[axis];
    data.push_back(data_of(graph, part));
  }
  const std::int64_t rounds = element_count(axes_between(shape, 0, axis));
  return graph.add_constant(shape, interleaved_data(std::move(data), rounds));
}

}  // namespace actuon::compiler
