#include <utility>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// Of the product of the two weights, which is computed now by the reference operator.
constexpr std::int64_t kMostMultiplications = std::int64_t{1} << 27;

bool is_layer(const Graph& graph, const Node& node) {
  if (node.as<Matmul>() == nullptr || node.shape[0] != 1) {
    return false;
  }
  const View& bias = node.inputs[Epilogue::kBias];
  return graph.is_constant(node.inputs[Matmul::kRight]) &&
         (!bias.present() || graph.is_constant(bias));
}

/// The layer whose result is the step's input and nothing else, if one weight for both is smaller.
const Node* layer_before(const Graph& graph, const Node& second) {
  if (!is_layer(graph, second)) {
    return nullptr;
  }
  const View& between = second.inputs[Matmul::kLeft];
  const Node* first = step_behind(graph, between);
  if (first == nullptr || !is_layer(graph, *first) || !has_plain_epilogue(*first) ||
      first->shape != between.shape) {
    return nullptr;
  }
  const std::int64_t depth = first->inputs[Matmul::kLeft].shape[2];
  const std::int64_t middle = between.shape[2];
  const std::int64_t columns = second.inputs[Matmul::kRight].shape[1];
  const bool pays = depth * columns < middle * (depth + columns) &&
                    depth * columns <= kMostMultiplications / middle;
  return pays ? first : nullptr;
}

Status merge(Graph& graph, NodeId id) {
  const Node& second = graph[id];
  const Node* first = layer_before(graph, second);
  if (first == nullptr) {
    return ok();
  }
  const View& weight = second.inputs[Matmul::kRight];
  std::vector<View> inputs = second.inputs;
  inputs[Matmul::kLeft] = first->inputs[Matmul::kLeft];
  const View transposed = permuted(first->inputs[Matmul::kRight], {0, 2, 1});
  ACTUON_ASSIGN(inputs[Matmul::kRight], graph.add_step(Matmul{}, {weight, transposed, {}, {}, {}}));
  if (const View& inner_bias = first->inputs[Epilogue::kBias]; inner_bias.present()) {
    View& bias = inputs[Epilogue::kBias];
    const View row = *reshaped(inner_bias, {1, 1, weight.shape[2]});
    ACTUON_ASSIGN(const View sum, graph.add_step(Matmul{}, {row, weight, bias, {}, {}}));
    bias = *reshaped(sum, {weight.shape[1]});
  }
  ACTUON_ASSIGN(const View result, graph.add_step(second.op, std::move(inputs)));
  graph.rewrite("merge_chained_layers", id, result);
  return ok();
}

}  // namespace

Status merge_chained_layers(Graph& graph) {
  if (graph.weight_format() == WeightFormat::Int8) {
    return ok();
  }
  const std::size_t nodes = graph.size();
  ACTUON_TRY(visit_in_order(graph, merge));
  return graph.size() == nodes ? ok() : fold_new_constants(graph);
}

}  // namespace actuon::compiler
