#include <utility>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr int kHeadAxis = 1;

/// The first head of each run of `repeats`, if the others of the run are the same elements.
std::optional<View> without_repeats(const Graph& graph, const View& heads, std::int64_t repeats) {
  const Dims& shape = heads.shape;
  const Dims distinct{shape[0], shape[kHeadAxis] / repeats, shape[2], shape[3]};
  std::optional<View> runs = reshaped(heads, {shape[0], distinct[1], repeats, shape[2], shape[3]});
  // Strides cannot repeat each of several heads along one axis, so a copy does that.
  while (runs && runs->strides[2] != 0) {
    const Node& producer = graph.producer(*runs);
    runs = producer.as<Copy>() != nullptr ? composed(*runs, producer.inputs.front()) : std::nullopt;
  }
  return runs ? reshaped(sliced(*runs, 2, 0, 1), distinct) : std::nullopt;
}

Status group(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if (node.as<Attention>() == nullptr) {
    return ok();
  }
  std::vector<View> inputs = node.inputs;
  const std::int64_t heads = inputs[Attention::kKey].shape[kHeadAxis];
  for (std::int64_t repeats = heads; repeats > 1; --repeats) {
    if (heads % repeats != 0) {
      continue;
    }
    const std::optional<View> key = without_repeats(graph, inputs[Attention::kKey], repeats);
    const std::optional<View> value = without_repeats(graph, inputs[Attention::kValue], repeats);
    if (key && value) {
      inputs[Attention::kKey] = *key;
      inputs[Attention::kValue] = *value;
      ACTUON_ASSIGN(const View result, graph.add_step(node.op, std::move(inputs)));
      graph.rewrite("group_heads", id, result);
      break;
    }
  }
  return ok();
}

}  // namespace

Status group_heads(Graph& graph) {
  return visit_in_order(graph, group);
}

}  // namespace actuon::compiler
