#include <algorithm>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/phases.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// A step may not read the buffer that it writes.
bool reads_from(const Graph& graph, const Node& node, NodeId buffer) {
  return std::any_of(node.inputs.begin(), node.inputs.end(), [&](const View& input) {
    return input.present() && graph.producer(input).storage.buffer == buffer;
  });
}

/// Only the host reads the output buffer, which a device may reach slowly.
bool can_read(const Graph& graph, const Use& use, const View& storage) {
  const Node& user = graph[use.node];
  return graph.producer(storage).kind != NodeKind::Output &&
         user.storage.buffer != storage.buffer && composed(user.inputs[use.slot], storage);
}

/// The storage that puts the producer of `part` in `destination`, if it can be kept there.
std::optional<View> storage_for(const Graph& graph, const Use& part, const View& destination) {
  const View& operand = graph[part.node].inputs[part.slot];
  const Node& node = graph.producer(operand);
  const bool movable = (node.kind == NodeKind::Step || node.kind == NodeKind::Concatenate) &&
                       node.storage.buffer == operand.buffer;
  if (!movable || !covers(operand, element_count(node.shape))) {
    return std::nullopt;
  }
  const std::optional<View> storage = aligned(destination, operand, node.shape);
  if (!storage || composed(operand, *storage) != destination || !writes_well(node, *storage) ||
      reads_from(graph, node, storage->buffer)) {
    return std::nullopt;
  }
  const bool readable = std::all_of(node.uses.begin(), node.uses.end(), [&](const Use& use) {
    return use == part || can_read(graph, use, *storage);
  });
  return readable ? storage : std::nullopt;
}

}  // namespace

Status place_results(Graph& graph) {
  // Backwards, so that a node's own place is settled before its parts are put in it.
  const std::vector<NodeId> order = graph.order();
  const std::vector<Phase> phases = phases_of(graph);
  for (auto owner = order.rbegin(); owner != order.rend(); ++owner) {
    const Node& node = graph[*owner];
    if (!node.only_copies()) {
      continue;
    }
    const std::vector<View> destinations = node.destinations();
    for (std::size_t slot = 0; slot < destinations.size(); ++slot) {
      // So a state buffer is whole before anything reads it, which a recording relies on.
      if (phases[node.inputs[slot].buffer] != phases[*owner]) {
        continue;
      }
      if (const auto storage = storage_for(graph, {*owner, slot}, destinations[slot])) {
        graph.place("place_results", node.inputs[slot].buffer, *owner, *storage);
      }
    }
  }
  return ok();
}

}  // namespace actuon::compiler
