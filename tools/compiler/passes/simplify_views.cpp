#include <algorithm>
#include <array>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "simplify_views";

void bypass_copy(Graph& graph, NodeId id) {
  const Node& copy = graph[id];
  const View source = copy.inputs.front();
  if (std::any_of(copy.uses.begin(), copy.uses.end(), [&](const Use& use) {
        return composed(graph[use.node].inputs[use.slot], source).has_value();
      })) {
    graph.rewrite(kPass, id, source);
  }
}

void join_parts(Graph& graph, NodeId id) {
  const Node& concatenation = graph[id];
  const int axis = concatenation.axis;
  // One of constants alone is for `fold_constants`, after its repeats have been removed.
  const bool has_variable = std::any_of(concatenation.inputs.begin(), concatenation.inputs.end(),
                                        [&](const View& part) { return !graph.is_constant(part); });
  std::vector<View> parts;
  for (const View& part : concatenation.inputs) {
    const std::optional<View> both =
        parts.empty() ? std::nullopt : joined(parts.back(), part, axis);
    if (both) {
      parts.back() = *both;
    } else if (has_variable && !parts.empty() && graph.is_constant(parts.back()) &&
               graph.is_constant(part)) {
      parts.back() = add_concatenated_constant(graph, std::array{parts.back(), part}, axis);
    } else {
      parts.push_back(part);
    }
  }
  if (parts.size() == 1) {
    graph.rewrite(kPass, id, parts.front());
  } else if (parts.size() < concatenation.inputs.size()) {
    graph.rewrite(kPass, id, graph.add_concatenation(std::move(parts), axis));
  }
}

Status simplify(Graph& graph, NodeId id) {
  if (graph[id].as<Copy>() != nullptr) {
    bypass_copy(graph, id);
  } else if (graph[id].kind == NodeKind::Concatenate) {
    join_parts(graph, id);
  }
  return ok();
}

}  // namespace

Status simplify_views(Graph& graph) {
  return visit_in_order(graph, simplify);
}

}  // namespace actuon::compiler
