#include "tools/compiler/phases.h"

#include <algorithm>

namespace actuon::compiler {

std::vector<Phase> phases_of(const Graph& graph) {
  std::vector<Phase> phases(graph.size());
  if (!graph.loop()) {
    return phases;
  }
  for (const NodeId output : graph.outputs()) {
    phases[output] = Phase::After;
  }
  phases[graph.loop()->done] = Phase::During;
  for (const Loop::Variable& variable : graph.loop()->variables) {
    phases[variable.initial] = Phase::Before;
    phases[variable.current] = phases[variable.next] = Phase::During;
    phases[variable.last] = Phase::After;
  }
  for (const NodeId id : graph.order()) {
    for (const View& input : graph[id].inputs) {
      if (input.present() && graph[id].kind != NodeKind::Output) {
        phases[id] = std::max(phases[id], phases[input.buffer]);
      }
    }
  }
  return phases;
}

Status check_phases(const Graph& graph) {
  const std::vector<Phase> phases = phases_of(graph);
  for (const NodeId id : graph.order()) {
    for (const View& input : graph[id].inputs) {
      if (input.present() && phases[input.buffer] > phases[id]) {
        return invalid_argument("loop: expected a variable to follow from earlier values only");
      }
      if (input.present() && phases[input.buffer] == Phase::During && phases[id] == Phase::After) {
        return invalid_argument("loop: expected only its variables to be read after it");
      }
    }
  }
  return ok();
}

}  // namespace actuon::compiler
