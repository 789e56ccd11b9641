#include <algorithm>
#include <utility>

#include "backends/reference/evaluate.h"
#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

View add_result_of_step(Graph& graph, const Node& node) {
  std::vector<View> views = node.inputs;
  std::vector<Bytes> buffers(views.size());
  std::vector<const void*> inputs(views.size());
  for (std::size_t slot = 0; slot < views.size(); ++slot) {
    if (View& view = views[slot]; view.present()) {
      // An operand may be a small part of a large weight.
      const View distinct = without_broadcast(view);
      buffers[slot] = data_of(graph, distinct)->bytes();
      inputs[slot] = buffers[slot].data();
      view = *expanded(dense_view(view.buffer, view.type, distinct.shape), view.shape);
    }
  }
  Bytes result(static_cast<std::size_t>(element_count(node.shape)) * size_of(node.type));
  reference::evaluate({node.op, views, node.storage}, inputs, result.data());
  return graph.add_constant(node.type, node.shape, std::move(result));
}

/// The rows that a gather takes, if they are whole and fewer than its table has. Computing them
/// would copy the table, which may be a vocabulary's.
std::optional<std::vector<View>> rows_taken(const Graph& graph, const Node& node) {
  if (node.as<Gather>() == nullptr) {
    return std::nullopt;
  }
  const View& table = node.inputs[Gather::kData];
  const View indices = without_broadcast(node.inputs[Gather::kIndices]);
  if (indices.shape != Dims{1, node.shape[1], 1} || node.shape[1] >= table.shape[1]) {
    return std::nullopt;
  }
  std::vector<std::int32_t> numbers(static_cast<std::size_t>(node.shape[1]));
  data_of(graph, indices)->read(0, std::ssize(numbers), numbers.data());
  std::vector<View> rows;
  for (const std::int32_t number : numbers) {
    if (number < 0 || number >= table.shape[1]) {
      return std::nullopt;
    }
    rows.push_back(sliced(table, 1, number, 1));
  }
  return rows;
}

View add_result(Graph& graph, const Node& node) {
  if (node.kind == NodeKind::Concatenate) {
    return add_concatenated_constant(graph, node.inputs, node.axis);
  }
  if (node.as<Copy>() != nullptr) {
    return add_dense_constant(graph, node.inputs.front());
  }
  if (const std::optional<std::vector<View>> rows = rows_taken(graph, node)) {
    return add_concatenated_constant(graph, *rows, 1);
  }
  return add_result_of_step(graph, node);
}

}  // namespace

Status fold_if_constant(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const bool computes = node.kind == NodeKind::Step || node.kind == NodeKind::Concatenate;
  if (computes && std::all_of(node.inputs.begin(), node.inputs.end(), [&](const View& input) {
        return !input.present() || graph.is_constant(input);
      })) {
    graph.rewrite("fold_constants", id, add_result(graph, node));
  }
  return ok();
}

Status fold_constants(Graph& graph) {
  return visit_in_order(graph, fold_if_constant);
}

}  // namespace actuon::compiler
