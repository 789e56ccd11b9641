#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

Status multiply(Graph& graph, NodeId id) {
  constexpr Pointwise kProduct{
      .code = {{{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Multiply, 0, 1}}}, .length = 3};
  const Node& node = graph[id];
  if (!is_bare_matmul(node) || node.inputs[Matmul::kLeft].shape[2] != 1) {
    return ok();
  }
  const View column = *expanded(node.inputs[Matmul::kLeft], node.shape);
  const View row = *expanded(permuted(node.inputs[Matmul::kRight], {0, 2, 1}), node.shape);
  ACTUON_ASSIGN(const View result, graph.add_step(kProduct, {column, row}));
  graph.rewrite("multiply_outer_products", id, result);
  return ok();
}

}  // namespace

Status multiply_outer_products(Graph& graph) {
  return visit_in_order(graph, multiply);
}

}  // namespace actuon::compiler
