#include <array>
#include <utility>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/passes/rotation.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

bool is_rotation(const Node& node) {
  const auto* expression = node.as<Pointwise>();
  return expression != nullptr && *expression == kRotation && node.shape.rank >= kRotationAxes;
}

/// The operands of one rotation of both steps' heads, if the second's follow the first's. Steps
/// that read the same nodes cannot depend on each other.
std::optional<std::vector<View>> joined_operands(const Node& first, const Node& second, int axis) {
  Dims shape = first.shape;
  shape[axis] = second.shape[axis];
  if (shape != second.shape) {
    return std::nullopt;
  }
  std::vector<View> operands;
  for (std::size_t slot = 0; slot < first.inputs.size(); ++slot) {
    const std::optional<View> both = joined(first.inputs[slot], second.inputs[slot], axis);
    if (!both) {
      return std::nullopt;
    }
    operands.push_back(*both);
  }
  return operands;
}

Status merge_with_next(Graph& graph, NodeId id) {
  const Node& first = graph[id];
  if (!is_rotation(first)) {
    return ok();
  }
  const int axis = first.shape.rank - kRotationAxes;
  for (const Use& use : graph.producer(first.inputs.front()).uses) {
    const Node& second = graph[use.node];
    if (use.slot != 0 || use.node == id || !is_rotation(second)) {
      continue;
    }
    std::optional<std::vector<View>> operands = joined_operands(first, second, axis);
    if (!operands) {
      continue;
    }
    const View both = dense_view(id, first.type, operands->front().shape);
    std::array<Replacement, 2> replacements{
        {{id, sliced(both, axis, 0, first.shape[axis])},
         {use.node, sliced(both, axis, first.shape[axis], second.shape[axis])}}};
    if (is_readable_in(graph, id, replacements[0].value) &&
        is_readable_in(graph, use.node, replacements[1].value)) {
      ACTUON_ASSIGN(const View result, graph.add_step(kRotation, std::move(*operands)));
      for (Replacement& replacement : replacements) {
        replacement.value.buffer = result.buffer;
      }
      graph.rewrite("merge_rotations", replacements);
      break;
    }
  }
  return ok();
}

}  // namespace

Status merge_rotations(Graph& graph) {
  return visit_in_order(graph, merge_with_next);
}

}  // namespace actuon::compiler
