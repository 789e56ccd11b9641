#include <algorithm>
#include <utility>

#include "backends/reference/evaluate.h"
#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"

namespace actuon::compiler {
namespace {

View add_result_of_step(Graph& graph, const Node& node) {
  std::vector<Bytes> buffers;
  std::vector<const void*> inputs;
  for (const View& input : node.inputs) {
    buffers.push_back(input.present() ? graph.producer(input).data->bytes() : Bytes());
    inputs.push_back(buffers.back().data());
  }
  Bytes result(static_cast<std::size_t>(element_count(node.shape)) * size_of(node.type));
  reference::evaluate({node.op, node.inputs, node.storage}, inputs, result.data());
  return graph.add_constant(node.type, node.shape, std::move(result));
}

View add_result(Graph& graph, const Node& node) {
  if (node.kind == NodeKind::Concatenate) {
    return add_concatenated_constant(graph, node.inputs, node.axis);
  }
  if (node.as<Copy>() != nullptr) {
    return add_dense_constant(graph, node.inputs.front());
  }
  return add_result_of_step(graph, node);
}

Status fold(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const bool computes = node.kind == NodeKind::Step || node.kind == NodeKind::Concatenate;
  if (computes && std::all_of(node.inputs.begin(), node.inputs.end(), [&](const View& input) {
        return !input.present() || graph.is_constant(input);
      })) {
    graph.rewrite("fold_constants", id, add_result(graph, node));
  }
  return ok();
}

}  // namespace

Status fold_constants(Graph& graph) {
  return visit_in_order(graph, fold);
}

}  // namespace actuon::compiler
