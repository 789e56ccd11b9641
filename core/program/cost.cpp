#include "core/program/schema.h"

namespace actuon {
namespace {

std::uint64_t flops_per_element(const Operator& op, std::span<const View> inputs) {
  if (const auto* matmul = std::get_if<Matmul>(&op)) {
    return (matmul->paired ? 4 : 2) * inputs[Matmul::kLeft].shape[2];
  }
  if (std::holds_alternative<Convolution>(op)) {
    const Dims& weight = inputs[Convolution::kWeight].shape;
    return 2 * element_count(weight) / weight[0];
  }
  if (const auto* pool = std::get_if<Pool>(&op)) {
    return std::int64_t{pool->size[0]} * pool->size[1] * pool->size[2];
  }
  if (const auto* pointwise = std::get_if<Pointwise>(&op)) {
    std::uint64_t operations = 0;
    for (const Instruction& instruction : pointwise->instructions()) {
      operations += arity_of(instruction.opcode) > 0 ? 1 : 0;
    }
    return operations;
  }
  if (std::holds_alternative<Resize>(op)) {
    return 2 * inputs[Resize::kRowWeights].shape[1] * inputs[Resize::kColumnWeights].shape[1];
  }
  if (const auto* reduce = std::get_if<Reduce>(&op)) {
    return (reduce->kind == ReduceKind::Variance ? 4 : 1) * inputs[0].shape[1];
  }
  // The norms and softmax each make two reductions and about three operations on every element.
  const bool normalises = std::holds_alternative<Norm>(op) ||
                          std::holds_alternative<GroupNorm>(op) ||
                          std::holds_alternative<Softmax>(op);
  return normalises ? 5 : 0;
}

}  // namespace

std::uint64_t count_flops(const Operator& op, std::span<const View> inputs, const View& output) {
  const std::uint64_t outputs = element_count(output.shape);
  if (std::holds_alternative<Attention>(op)) {
    const std::uint64_t queried = element_count(inputs[Attention::kQuery].shape);
    return 2 * (queried + outputs) * inputs[Attention::kKey].shape[2];
  }
  if (std::holds_alternative<TopK>(op)) {
    return element_count(inputs[0].shape);
  }
  return outputs * flops_per_element(op, inputs);
}

std::uint64_t count_bytes(const View& view) {
  if (!view.present()) {
    return 0;
  }
  std::uint64_t bytes = size_of(view.type);
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    bytes *= view.strides[axis] != 0 ? view.shape[axis] : 1;
  }
  return bytes;
}

}  // namespace actuon
