#include <utility>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// The weight as [1, columns, depth], if the step applies that one matrix to every row.
std::optional<View> sole_matrix(const Node& node) {
  if (node.as<Matmul>() != nullptr) {
    const View& right = node.inputs[Matmul::kRight];
    if (right.shape[0] > 1 && right.strides[0] == 0) {
      return sliced(right, 0, 0, 1);
    }
  } else if (const auto* convolution = node.as<Convolution>()) {
    const View& weight = node.inputs[Convolution::kWeight];
    const Dims matrix{1, weight.shape[0], weight.shape[4]};
    if (convolution->groups == 1 && convolution->window == Window{} &&
        element_count(weight.shape) == element_count(matrix)) {
      return reshaped(weight, matrix);
    }
  }
  return std::nullopt;
}

std::optional<View> as_rows(const View& view) {
  const std::int64_t columns = view.shape[view.shape.rank - 1];
  return reshaped(view, {1, element_count(view.shape) / columns, columns});
}

Status flatten(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const std::optional<View> matrix = sole_matrix(node);
  if (!matrix) {
    return ok();
  }
  std::vector<View> inputs = node.inputs;
  inputs[Matmul::kRight] = *matrix;
  for (const int slot : {+Matmul::kLeft, +Epilogue::kGate, +Epilogue::kResidual}) {
    const std::optional<View> rows = inputs[slot].present() ? as_rows(inputs[slot]) : View{};
    if (!rows) {
      return ok();
    }
    inputs[slot] = *rows;
  }
  ACTUON_ASSIGN(const View product,
                graph.add_step(Matmul{*epilogue_of(node.op)}, std::move(inputs)));
  graph.rewrite("flatten_to_matmul", id, *reshaped(product, node.shape));
  return ok();
}

}  // namespace

Status flatten_to_matmul(Graph& graph) {
  return visit_in_order(graph, flatten);
}

}  // namespace actuon::compiler
