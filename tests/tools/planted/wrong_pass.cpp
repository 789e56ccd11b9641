// merge_chained_layers, which then loses the bias of the decoder's second feed-forward layer.
#include <algorithm>

#include "tools/compiler/graph.h"

namespace actuon::compiler {

Status real_pass(Graph& graph) asm("__real_" ACTUON_PLANTED_SYMBOL);
Status wrong_pass(Graph& graph) asm("__wrap_" ACTUON_PLANTED_SYMBOL);

Status wrong_pass(Graph& graph) {
  ACTUON_TRY(real_pass(graph));
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    const std::vector<SourceId> sources = node.origin.settled().sources;
    const bool is_victim = std::ranges::any_of(sources, [&](SourceId source) {
      return graph.sources()[source].module.ends_with("decoder.layers.0.linear2");
    });
    if (is_victim && node.as<Matmul>() != nullptr) {
      std::vector<View> inputs = node.inputs;
      inputs[Epilogue::kBias] = {};
      ACTUON_ASSIGN(const View result, graph.add_step(node.op, std::move(inputs)));
      graph.rewrite("merge_chained_layers", id, result);
    }
  }
  return ok();
}

}  // namespace actuon::compiler
