#include "tools/compiler/passes/patterns.h"

#include <algorithm>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {

Status visit_in_order(Graph& graph, Status (*visit)(Graph&, NodeId)) {
  for (const NodeId id : graph.order()) {
    if (graph[id].kind != NodeKind::Removed) {
      ACTUON_TRY(visit(graph, id));
    }
  }
  return ok();
}

Status fold_new_constants(Graph& graph) {
  ACTUON_TRY(remove_repeated(graph));
  return fold_constants(graph);
}

bool consumes_step(const Graph& graph, const View& operand) {
  const Node& producer = graph.producer(operand);
  return producer.kind == NodeKind::Step && producer.uses.size() == 1 &&
         covers(operand, element_count(producer.shape));
}

const Node* step_behind(const Graph& graph, const View& operand) {
  return operand.dense() && consumes_step(graph, operand) ? &graph.producer(operand) : nullptr;
}

bool is_readable_in(const Graph& graph, NodeId id, const View& layout) {
  const std::vector<Use>& uses = graph[id].uses;
  return std::all_of(uses.begin(), uses.end(), [&](const Use& use) {
    return composed(graph[use.node].inputs[use.slot], layout).has_value();
  });
}

bool writes_well(const Node& node, const View& storage) {
  const int last = storage.shape.rank - 1;
  return node.only_copies() || node.as<Pointwise>() != nullptr || storage.shape[last] == 1 ||
         storage.strides[last] == 1;
}

std::optional<Operation> as_operation(const Node& node, std::size_t slot) {
  const auto* expression = node.as<Pointwise>();
  if (expression == nullptr || node.type != DType::F32) {
    return std::nullopt;
  }
  const Instruction& last = expression->instructions().back();
  const int arity = arity_of(last.opcode);
  if (arity > 2 || expression->length != arity + 1 || std::ssize(node.inputs) != arity ||
      slot >= node.inputs.size() || last.left != 0 || (arity == 2 && last.right != 1)) {
    return std::nullopt;
  }
  for (int index = 0; index < arity; ++index) {
    if (expression->code[index] != Instruction{Opcode::Input, static_cast<std::uint8_t>(index)} ||
        node.inputs[index].type != DType::F32) {
      return std::nullopt;
    }
  }
  if (slot == 1 && last.opcode != Opcode::Add && last.opcode != Opcode::Multiply) {
    return std::nullopt;
  }
  return Operation{last.opcode, node.inputs[slot], arity == 2 ? node.inputs[1 - slot] : View{}};
}

bool has_plain_epilogue(const Node& node) {
  return *epilogue_of(node.op) == Epilogue{} && !node.inputs[Epilogue::kGate].present() &&
         !node.inputs[Epilogue::kResidual].present();
}

bool is_bare_matmul(const Node& node) {
  return node.as<Matmul>() != nullptr && has_plain_epilogue(node) &&
         !node.inputs[Epilogue::kBias].present();
}

}  // namespace actuon::compiler
