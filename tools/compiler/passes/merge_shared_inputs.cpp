#include <algorithm>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/side_by_side.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// A set of siblings, by its place among all sets.
struct OpenSet {
  std::size_t index = 0;
  std::int64_t columns = 0;
};

/// Both steps have the same left side.
bool can_merge(const Node& first, std::int64_t columns, const Node& node) {
  const Dims& left = first.inputs[Matmul::kLeft].shape;
  return node.op == first.op &&
         columns + node.shape[2] <= kMaxElements / std::max(left[1], left[2]);
}

/// In the order of their sources, which keeps the members of an ensemble together.
std::vector<NodeId> projections_of(const Graph& graph, NodeId input, bool sharing_weights) {
  std::vector<NodeId> projections;
  for (const Use& use : graph[input].uses) {
    if (use.slot == Matmul::kLeft && graph[use.node].as<Matmul>() != nullptr &&
        can_stand_side_by_side(graph, use.node) &&
        (sharing_weights || owns_weight(graph, use.node))) {
      projections.push_back(use.node);
    }
  }
  std::stable_sort(projections.begin(), projections.end(), [&](NodeId left, NodeId right) {
    return graph[left].origin.sources < graph[right].origin.sources;
  });
  return projections;
}

std::vector<Siblings> find_siblings(const Graph& graph, bool sharing_weights) {
  std::vector<Siblings> sets;
  for (const NodeId input : graph.order()) {
    ViewMap<std::vector<OpenSet>> by_left;
    for (const NodeId id : projections_of(graph, input, sharing_weights)) {
      const Node& node = graph[id];
      std::vector<OpenSet>& open = by_left[node.inputs[Matmul::kLeft]];
      auto set = std::find_if(open.begin(), open.end(), [&](const OpenSet& each) {
        return can_merge(graph[sets[each.index].front()], each.columns, node);
      });
      if (set == open.end()) {
        set = open.insert(set, {sets.size()});
        sets.emplace_back();
      }
      sets[set->index].push_back(id);
      set->columns += node.shape[2];
    }
  }
  std::erase_if(sets, [](const Siblings& set) { return set.size() < 2; });
  return sets;
}

Result<View> merge(Graph& graph, const Siblings& siblings, const JoinedConstants& constants) {
  const Node& first = graph[siblings.front()];
  return graph.add_step(first.op,
                        {first.inputs[Matmul::kLeft], constants.weight, constants.bias, {}, {}});
}

}  // namespace

Status merge_shared_inputs(Graph& graph) {
  // Where a shared weight keeps a whole set from merging, the rest of the set still can.
  for (const bool sharing_weights : {true, false}) {
    const std::vector<Siblings> sets = find_siblings(graph, sharing_weights);
    ACTUON_TRY(join_siblings(graph, "merge_shared_inputs", sets, merge).status());
  }
  return ok();
}

}  // namespace actuon::compiler
