#include <algorithm>
#include <unordered_map>

#include "tools/compiler/passes/passes.h"

namespace actuon::compiler {
namespace {

std::size_t hash_of(const Node& node) {
  if (node.kind == NodeKind::Constant) {
    return node.data->hash();
  }
  constexpr std::size_t kMultiplier = 1'000'003;
  std::size_t hash = node.op.index();
  for (const View& input : node.inputs) {
    hash = (hash * kMultiplier + input.buffer) * kMultiplier + input.offset;
  }
  return hash;
}

/// Constants may differ in shape, since operands address their elements.
bool same_result(const Node& left, const Node& right) {
  if (left.kind != right.kind || left.type != right.type) {
    return false;
  }
  if (left.kind == NodeKind::Constant) {
    return same_elements(*left.data, *right.data);
  }
  return left.op == right.op && left.axis == right.axis && left.inputs == right.inputs;
}

}  // namespace

Status remove_repeated(Graph& graph) {
  std::unordered_map<std::size_t, std::vector<NodeId>> seen;
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    if (node.kind == NodeKind::Input || node.kind == NodeKind::Output) {
      continue;
    }
    std::vector<NodeId>& candidates = seen[hash_of(node)];
    const auto twin = std::find_if(candidates.begin(), candidates.end(), [&](NodeId candidate) {
      return same_result(graph[candidate], node);
    });
    if (twin == candidates.end()) {
      candidates.push_back(id);
    } else {
      graph.rewrite("remove_repeated", id, dense_view(*twin, node.type, node.shape));
    }
  }
  return ok();
}

}  // namespace actuon::compiler
