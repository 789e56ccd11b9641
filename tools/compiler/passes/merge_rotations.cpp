#include <algorithm>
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

Status merge_if_adjacent(Graph& graph, NodeId first_id, NodeId second_id) {
  const Node& first = graph[first_id];
  const Node& second = graph[second_id];
  if (!is_rotation(first) || !is_rotation(second)) {
    return ok();
  }
  const int axis = first.shape.rank - kRotationAxes;
  std::optional<std::vector<View>> operands = joined_operands(first, second, axis);
  if (!operands) {
    return ok();
  }
  const View both = dense_view(first_id, first.type, operands->front().shape);
  std::array<Replacement, 2> replacements{
      {{first_id, sliced(both, axis, 0, first.shape[axis])},
       {second_id, sliced(both, axis, first.shape[axis], second.shape[axis])}}};
  if (is_readable_in(graph, first_id, replacements[0].value) &&
      is_readable_in(graph, second_id, replacements[1].value)) {
    ACTUON_ASSIGN(const View result, graph.add_step(kRotation, std::move(*operands)));
    for (Replacement& replacement : replacements) {
      replacement.value.buffer = result.buffer;
    }
    graph.rewrite("merge_rotations", replacements);
  }
  return ok();
}

}  // namespace

Status merge_rotations(Graph& graph) {
  // Rotations with other tables may start between two that belong together.
  constexpr std::size_t kMostTried = 8;
  std::vector<NodeId> rotations = graph.order();
  std::erase_if(rotations, [&](NodeId id) { return !is_rotation(graph[id]); });
  const auto start_of = [&](NodeId id) {
    return std::pair(graph[id].inputs.front().buffer, graph[id].inputs.front().offset);
  };
  std::stable_sort(rotations.begin(), rotations.end(),
                   [&](NodeId left, NodeId right) { return start_of(left) < start_of(right); });
  for (std::size_t first = 0; first < rotations.size(); ++first) {
    const std::size_t end = std::min(first + 1 + kMostTried, rotations.size());
    for (std::size_t second = first + 1; second < end; ++second) {
      ACTUON_TRY(merge_if_adjacent(graph, rotations[first], rotations[second]));
    }
  }
  return ok();
}

}  // namespace actuon::compiler
