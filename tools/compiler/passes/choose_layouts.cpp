#include <algorithm>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "choose_layouts";

/// The node's result as it would lie with its axes stored in `order`.
View result_in_order(const Graph& graph, NodeId id, const Dims& order) {
  const Dims shape = permuted(graph.result_of(id), order).shape;
  return permuted(dense_view(id, graph[id].type, shape), inverse_permutation(order));
}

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
  const View result = result_in_order(graph, id, order);
  return is_readable_in(graph, id, result) && !result.dense() ? std::optional(order) : std::nullopt;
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

/// Channels-last parts stay so where their readers want them so: a skip connection, or cameras that
/// are joined into a batch.
Status reorder_concatenation(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const std::optional<Dims> order = better_axis_order(graph, id);
  if (!order) {
    return ok();
  }
  const View result = result_in_order(graph, id, *order);
  for (const Use& use : node.uses) {
    const View read = *composed(graph[use.node].inputs[use.slot], result);
    if (read.shape.rank == 0 || read.strides[read.shape.rank - 1] != 1) {
      return ok();
    }
  }
  std::vector<View> parts = node.inputs;
  for (View& part : parts) {
    part = permuted(part, *order);
  }
  const Dims places = inverse_permutation(*order);
  const View joined =
      graph.add_concatenation(std::move(parts), static_cast<int>(places[node.axis]));
  graph.rewrite(kPass, id, permuted(joined, places));
  return ok();
}

Status reorder(Graph& graph, NodeId id) {
  return graph[id].kind == NodeKind::Concatenate ? reorder_concatenation(graph, id)
                                                 : reorder_pointwise(graph, id);
}

/// Row-major copies of views of constants. All who read one view share one copy.
using DenseCopies = ViewMap<View>;

/// Makes each constant operand the whole of a row-major constant, but for its broadcast axes.
Status repack_constants(Graph& graph, NodeId id, DenseCopies& copies) {
  const Node& node = graph[id];
  if (node.kind != NodeKind::Step) {
    return ok();
  }
  std::vector<View> inputs = node.inputs;
  for (View& input : inputs) {
    const View distinct = without_broadcast(input);
    if (graph.is_constant(input) &&
        !(distinct.dense() && covers(distinct, element_count(graph.producer(input).shape)))) {
      View& copy = copies[distinct];
      if (!copy.present()) {
        copy = add_dense_constant(graph, distinct);
      }
      input = *expanded(copy, input.shape);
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
  ACTUON_TRY(visit_in_order(graph, reorder));
  DenseCopies copies;
  for (const NodeId id : graph.order()) {
    ACTUON_TRY(repack_constants(graph, id, copies));
  }
  return ok();
}

}  // namespace actuon::compiler
