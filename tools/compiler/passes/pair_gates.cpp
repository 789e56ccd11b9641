#include <array>
#include <map>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// With more rows a launch no longer counts beside the product, and the half that has no epilogue
/// is worth leaving to a library.
constexpr std::int64_t kMostPairedRows = 256;

bool is_unbiased_layer(const Graph& graph, const Node& node) {
  const auto* matmul = node.as<Matmul>();
  return matmul != nullptr && !matmul->paired && node.shape[0] == 1 &&
         graph.is_constant(node.inputs[Matmul::kRight]) && !node.inputs[Epilogue::kBias].present();
}

/// The matmul that gives the step its gate and nothing else, from the same input.
const Node* gate_of(const Graph& graph, const Node& node) {
  if (!is_unbiased_layer(graph, node) || !node.inputs[Epilogue::kGate].present() ||
      node.shape[1] > kMostPairedRows ||
      element_count(node.inputs[Matmul::kRight].shape) > kMaxElements / 2) {
    return nullptr;
  }
  const Node* gate = step_behind(graph, node.inputs[Epilogue::kGate]);
  const bool pairs = gate != nullptr && is_unbiased_layer(graph, *gate) &&
                     has_plain_epilogue(*gate) && gate->shape == node.shape &&
                     gate->inputs[Matmul::kLeft] == node.inputs[Matmul::kLeft];
  return pairs ? gate : nullptr;
}

/// Gated steps with the same two weights, such as the iterations of a loop.
struct Family {
  std::array<View, 2> weights;
  std::vector<NodeId> steps;
};

std::vector<Family> find_families(const Graph& graph) {
  std::vector<Family> families;
  std::map<NodeId, std::size_t> by_weight;
  for (const NodeId id : graph.order()) {
    if (const Node* gate = gate_of(graph, graph[id])) {
      const std::array weights{graph[id].inputs[Matmul::kRight], gate->inputs[Matmul::kRight]};
      const auto [entry, is_new] = by_weight.try_emplace(weights[0].buffer, families.size());
      Family& family = is_new ? families.emplace_back(Family{weights}) : families[entry->second];
      if (family.weights == weights) {
        family.steps.push_back(id);
      }
    }
  }
  // A weight that another step reads would be stored twice.
  std::erase_if(families, [&](const Family& family) {
    return graph.producer(family.weights[0]).uses.size() != family.steps.size() ||
           graph.producer(family.weights[1]).uses.size() != family.steps.size();
  });
  return families;
}

View add_interleaved(Graph& graph, std::array<View, 2> weights) {
  const Dims shape = weights[0].shape;
  for (View& weight : weights) {
    weight = *reshaped(weight, {shape[1], 1, shape[2]});
  }
  return *reshaped(add_concatenated_constant(graph, weights, 1), {1, 2 * shape[1], shape[2]});
}

}  // namespace

Status pair_gates(Graph& graph) {
  for (const Family& family : find_families(graph)) {
    const View weight = add_interleaved(graph, family.weights);
    for (const NodeId id : family.steps) {
      const Matmul op{.epilogue = *epilogue_of(graph[id].op), .paired = true};
      std::vector<View> inputs = graph[id].inputs;
      inputs[Matmul::kRight] = weight;
      inputs[Epilogue::kGate] = {};
      ACTUON_ASSIGN(const View result, graph.add_step(op, std::move(inputs)));
      graph.rewrite("pair_gates", id, result);
    }
  }
  return ok();
}

}  // namespace actuon::compiler
