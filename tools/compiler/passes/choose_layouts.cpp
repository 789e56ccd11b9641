#include <algorithm>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "choose_layouts";

/// The order of the first operand that is neither constant nor broadcast, unless it is the node's
/// own order or some user could not read the result in it.
std::optional<Dims> better_axis_order(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto leader = std::find_if(node.inputs.begin(), node.inputs.end(), [&](const View& input) {
    return !graph.is_constant(input) && without_broadcast(input) == input;
  });
  if (leader == node.inputs.end()) {
    return std::nullopt;
  }
  const Dims order = storage_order(*leader);
  const View reordered = permuted(graph.result_of(id), order);
  const View result =
      permuted(dense_view(id, node.type, reordered.shape), inverse_permutation(order));
  const bool readable = std::all_of(node.uses.begin(), node.uses.end(), [&](const Use& use) {
    return composed(graph[use.node].inputs[use.slot], result).has_value();
  });
  return readable && !reordered.dense() ? std::optional(order) : std::nullopt;
}

Status reorder_pointwise(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const std::optional<Dims> order =
      node.as<Pointwise>() != nullptr ? better_axis_order(graph, id) : std::nullopt;
  if (!order) {
    return ok();
  }
  std::vector<View> inputs = node.inputs;
  for (View& input : inputs) {
    input = permuted(input, *order);
  }
  ACTUON_ASSIGN(const View result, graph.add_step(node.op, std::move(inputs)));
  graph.rewrite(kPass, id, permuted(result, inverse_permutation(*order)));
  return ok();
}

/// Makes each constant operand the whole of a row-major constant, but for its broadcast axes.
Status repack_constants(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.kind != NodeKind::Step) {
    return ok();
  }
  std::vector<View> inputs = node.inputs;
  for (View& input : inputs) {
    const View distinct = without_broadcast(input);
    if (graph.is_constant(input) &&
        !(distinct.dense() && covers(distinct, element_count(graph.producer(input).shape)))) {
      input = *expanded(add_dense_constant(graph, distinct), input.shape);
    }
  }
  if (inputs != node.inputs) {
    ACTUON_ASSIGN(const View result, graph.add_step(node.op, std::move(inputs)));
    graph.rewrite(kPass, id, result);
  }
  return ok();
}

}  // namespace

Status choose_layouts(Graph& graph) {
  ACTUON_TRY(visit_in_order(graph, reorder_pointwise));
  return visit_in_order(graph, repack_constants);
}

}  // namespace actuon::compiler
