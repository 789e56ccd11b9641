#include <algorithm>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// A matmul that depends on nothing but its left side, and whose weight nothing else reads: a
/// shared weight would be stored twice.
bool is_projection(const Graph& graph, const Node& node) {
  if (node.as<Matmul>() == nullptr) {
    return false;
  }
  const View& weight = node.inputs[Matmul::kRight];
  const View& bias = node.inputs[Epilogue::kBias];
  return weight.shape[0] == 1 && graph.is_constant(weight) &&
         graph.producer(weight).uses.size() == 1 && (!bias.present() || graph.is_constant(bias)) &&
         !node.inputs[Epilogue::kGate].present() && !node.inputs[Epilogue::kResidual].present();
}

/// Whether every user could read the result with gaps between its rows.
bool readable_as_columns(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const Dims wider{1, node.shape[1], node.shape[2] + 1};
  const View columns = sliced(dense_view(id, node.type, wider), 2, 0, node.shape[2]);
  return std::all_of(node.uses.begin(), node.uses.end(), [&](const Use& use) {
    return composed(graph[use.node].inputs[use.slot], columns).has_value();
  });
}

/// The projections that can merge with `first`, itself included.
std::vector<NodeId> siblings_of(const Graph& graph, const Node& first) {
  const View& left = first.inputs[Matmul::kLeft];
  const std::int64_t most_columns = kMaxElements / std::max(left.shape[1], left.shape[2]);
  std::int64_t columns = 0;
  std::vector<NodeId> siblings;
  for (const Use& use : graph.producer(left).uses) {
    const Node& node = graph[use.node];
    if (use.slot == Matmul::kLeft && is_projection(graph, node) && node.op == first.op &&
        node.inputs[Matmul::kLeft] == left && readable_as_columns(graph, use.node) &&
        columns + node.shape[2] <= most_columns) {
      columns += node.shape[2];
      siblings.push_back(use.node);
    }
  }
  return siblings;
}

std::vector<View> merged_inputs(Graph& graph, std::span<const NodeId> siblings) {
  std::vector<View> weights;
  std::vector<float> biases;
  bool biased = false;
  for (const NodeId id : siblings) {
    const View& bias = graph[id].inputs[Epilogue::kBias];
    const std::vector<float> values =
        bias.present() ? floats_of(graph, bias) : std::vector<float>(graph[id].shape[2]);
    weights.push_back(graph[id].inputs[Matmul::kRight]);
    biases.insert(biases.end(), values.begin(), values.end());
    biased = biased || bias.present();
  }
  std::vector<View> inputs = graph[siblings.front()].inputs;
  inputs[Matmul::kRight] = add_concatenated_constant(graph, weights, 1);
  inputs[Epilogue::kBias] = biased ? add_floats(graph, {std::ssize(biases)}, biases) : View{};
  return inputs;
}

Status merge(Graph& graph, NodeId first) {
  if (!is_projection(graph, graph[first])) {
    return ok();
  }
  const std::vector<NodeId> siblings = siblings_of(graph, graph[first]);
  if (siblings.size() < 2) {
    return ok();
  }
  ACTUON_ASSIGN(const View merged, graph.add_step(graph[first].op, merged_inputs(graph, siblings)));
  std::vector<Replacement> replacements;
  std::int64_t start = 0;
  for (const NodeId id : siblings) {
    replacements.push_back({id, sliced(merged, 2, start, graph[id].shape[2])});
    start += graph[id].shape[2];
  }
  graph.rewrite("merge_shared_inputs", replacements);
  return ok();
}

}  // namespace

Status merge_shared_inputs(Graph& graph) {
  return visit_in_order(graph, merge);
}

}  // namespace actuon::compiler
