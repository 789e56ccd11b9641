#include "tools/compiler/passes/precision.h"

#include <algorithm>

namespace actuon::compiler {

namespace {

/// Whether the least change in an operand can change the result by far more: in a discrete choice,
/// or in a phase.
bool magnifies_rounding(const Node& node) {
  if (const auto* expression = node.as<Pointwise>()) {
    const auto magnifies = [](const Instruction& instruction) {
      const Opcode opcode = instruction.opcode;
      return opcode == Opcode::Less || opcode == Opcode::Equal || opcode == Opcode::Floor ||
             opcode == Opcode::Sin || opcode == Opcode::Cos;
    };
    const std::span<const Instruction> code = expression->instructions();
    return node.type == DType::I32 || std::any_of(code.begin(), code.end(), magnifies);
  }
  const auto* reduction = node.as<Reduce>();
  return node.as<TopK>() != nullptr || (reduction != nullptr && gives_index(reduction->kind));
}

}  // namespace

Role role_of(const Node& node, std::size_t slot) {
  if (node.kind == NodeKind::Output && size_of(node.type) == 2) {
    return Role::Factor;  // Of a later run of the loop.
  }
  if (node.kind == NodeKind::Output || node.as<Softmax>() != nullptr ||
      node.as<Random>() != nullptr || magnifies_rounding(node)) {
    return Role::Exact;
  }
  if (node.as<Matmul>() != nullptr || node.as<Convolution>() != nullptr) {
    if (slot == Epilogue::kBias || slot == Matmul::kScales) {
      return Role::Exact;
    }
    return slot < Epilogue::kBias ? Role::Factor : Role::AnyFloat;
  }
  if (node.as<Attention>() != nullptr) {
    return slot == Attention::kMask ? Role::Exact : Role::Factor;
  }
  if (node.as<Norm>() != nullptr || node.as<GroupNorm>() != nullptr) {
    return slot == Norm::kScale || slot == Epilogue::kBias ? Role::Exact : Role::AnyFloat;
  }
  if (node.as<Scatter>() != nullptr) {
    return slot == Scatter::kIndices ? Role::Exact : Role::Carried;
  }
  if (node.as<Gather>() != nullptr) {
    return slot == Gather::kIndices ? Role::Exact : Role::Carried;
  }
  if (node.as<Resize>() != nullptr) {
    return slot == Resize::kInput ? Role::Carried : Role::Exact;
  }
  const bool converts = node.as<Pointwise>() != nullptr || node.as<Reduce>() != nullptr;
  return converts ? Role::AnyFloat : Role::Carried;
}

std::vector<bool> exact_results(const Graph& graph) {
  std::vector<bool> exact(graph.size());
  const std::vector<NodeId> order = graph.order();
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const std::vector<Use>& uses = graph[*id].uses;
    exact[*id] = std::any_of(uses.begin(), uses.end(), [&](const Use& use) {
      const Role role = role_of(graph[use.node], use.slot);
      return role == Role::Exact || (role != Role::Factor && exact[use.node]);
    });
  }
  return exact;
}

}  // namespace actuon::compiler
