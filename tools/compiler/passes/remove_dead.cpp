#include "tools/compiler/passes/passes.h"

namespace actuon::compiler {

Status remove_dead(Graph& graph) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.uses.empty() && node.kind != NodeKind::Output && node.kind != NodeKind::Removed) {
      graph.rewrite("remove_dead", id, View{});
    }
  }
  return ok();
}

}  // namespace actuon::compiler
