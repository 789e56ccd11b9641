#include <algorithm>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/side_by_side.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr std::size_t kInput = Matmul::kLeft;
static_assert(kInput == Norm::kInput);

bool has_grouped_form(const Graph& graph, NodeId id) {
  const auto* norm = graph[id].as<Norm>();
  return can_stand_side_by_side(graph, id) && (norm == nullptr || norm->kind == NormKind::Layer);
}

std::vector<View> inputs_of(const Graph& graph, const Siblings& siblings) {
  std::vector<View> inputs;
  inputs.reserve(siblings.size());
  for (const NodeId id : siblings) {
    inputs.push_back(graph[id].inputs[kInput]);
  }
  return inputs;
}

std::optional<View> if_adjacent(const std::optional<View>& columns) {
  return columns && columns->strides[2] == 1 ? columns : std::nullopt;
}

/// What they read together, if the step is like the siblings and reads the columns that follow
/// theirs, which are `columns`.
std::optional<View> continued(const Graph& graph, const Siblings& siblings, const View& columns,
                              const Node& node) {
  const Node& first = graph[siblings.front()];
  const std::int64_t largest =
      std::max(element_count(node.shape), element_count(node.inputs[Matmul::kRight].shape));
  if (!(node.op == first.op) || node.shape != first.shape ||
      node.inputs[kInput].shape != first.inputs[kInput].shape ||
      largest > kMaxElements / (std::ssize(siblings) + 1)) {
    return std::nullopt;
  }
  return if_adjacent(joined(columns, node.inputs[kInput], 2));
}

/// Among the readers of each of `inputs`.
std::vector<Siblings> find_siblings(const Graph& graph, std::span<const NodeId> inputs) {
  std::vector<Siblings> sets;
  for (const NodeId input : inputs) {
    std::vector<NodeId> readers;
    for (const Use& use : graph[input].uses) {
      if (use.slot == kInput && has_grouped_form(graph, use.node)) {
        readers.push_back(use.node);
      }
    }
    std::stable_sort(readers.begin(), readers.end(), [&](NodeId left, NodeId right) {
      return graph[left].inputs[kInput].offset < graph[right].inputs[kInput].offset;
    });
    std::optional<View> columns;
    for (const NodeId id : readers) {
      columns = columns ? continued(graph, sets.back(), *columns, graph[id]) : std::nullopt;
      if (!columns) {
        sets.emplace_back();
        columns = graph[id].inputs[kInput];
      }
      sets.back().push_back(id);
    }
  }
  std::erase_if(sets, [](const Siblings& set) { return set.size() < 2; });
  return sets;
}

Result<View> add_grouped_step(Graph& graph, const Node& member, std::int32_t groups,
                              const View& input, const JoinedConstants& constants) {
  const std::int64_t rows = input.shape[1];
  const std::int64_t channels = input.shape[2];
  if (const auto* norm = member.as<Norm>()) {
    const View lines = *reshaped(input, {rows, 1, channels});
    return graph.add_step(GroupNorm{groups, norm->epsilon, norm->epilogue},
                          {lines, constants.weight, constants.bias, {}, {}});
  }
  const View pixels = *reshaped(input, {1, 1, 1, rows, channels});
  const Dims& matrix = constants.weight.shape;
  const View filters = *reshaped(constants.weight, {matrix[1], 1, 1, 1, matrix[2]});
  return graph.add_step(Convolution{.groups = groups, .epilogue = *epilogue_of(member.op)},
                        {pixels, filters, constants.bias, {}, {}});
}

Result<View> group(Graph& graph, const Siblings& siblings, const JoinedConstants& constants) {
  const Node& first = graph[siblings.front()];
  const auto groups = static_cast<std::int32_t>(siblings.size());
  std::optional<View> input = if_adjacent(joined(inputs_of(graph, siblings), 2));
  if (!input) {
    // Their producer has been grouped in this round, which put gaps between its rows.
    input = graph.add_concatenation(inputs_of(graph, siblings), 2);
  }
  ACTUON_ASSIGN(const View result, add_grouped_step(graph, first, groups, *input, constants));
  return *reshaped(result, {1, first.shape[1], groups * first.shape[2]});
}

}  // namespace

Status group_ensembles(Graph& graph) {
  // Each round puts the results of one more layer side by side. The next need look only at those,
  // and at the sets that were left for want of another with their constants.
  std::vector<NodeId> inputs = graph.order();
  for (bool grouped = true; grouped;) {
    const std::vector<Siblings> sets = find_siblings(graph, inputs);
    inputs.clear();
    for (const Siblings& set : sets) {
      inputs.push_back(graph[set.front()].inputs[kInput].buffer);
    }
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    const auto first_new = static_cast<NodeId>(graph.size());
    ACTUON_ASSIGN(grouped, join_siblings(graph, "group_ensembles", sets, group));
    for (NodeId id = first_new; id < graph.size(); ++id) {
      inputs.push_back(id);
    }
  }
  return ok();
}

}  // namespace actuon::compiler
