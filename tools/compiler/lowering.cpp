#include "tools/compiler/lowering.h"

#include <utility>

#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

BufferKind buffer_kind(NodeKind kind) {
  if (kind == NodeKind::Constant) {
    return BufferKind::Constant;
  }
  return kind == NodeKind::Output ? BufferKind::Output : BufferKind::Activation;
}

class Lowering {
 public:
  explicit Lowering(const Graph& graph) : graph_(graph), buffers_(graph.size(), kNoBuffer) {}

  Lowered run() {
    for (const NodeId input : graph_.inputs()) {
      buffers_[input] =
          lowered_.add_buffer(BufferKind::Input, graph_[input].type, graph_[input].shape);
    }
    const std::vector<NodeId> order = graph_.order();
    for (const NodeId id : order) {
      const Node& node = graph_[id];
      if (node.only_copies()) {
        emit_copies(node);
      } else if (node.kind == NodeKind::Step) {
        emit(node, node.op, node.inputs, node.storage);
      }
    }
    lowered_.output = in_program(graph_[order.back()].storage);
    for (const NodeId output : std::span(graph_.outputs()).first(graph_.outputs().size() - 1)) {
      lowered_.carried.push_back(in_program(graph_[output].storage).buffer);
    }
    settle_sources();
    return std::move(lowered_);
  }

 private:
  /// Where an operand's elements are kept. Placing a node checks that this exists for each use.
  View stored(const View& operand) const {
    return *composed(operand, graph_.producer(operand).storage);
  }

  /// The view in the buffer of its node, which is made at its first mention.
  View in_program(View view) {
    const Node& node = graph_.producer(view);
    BufferId& buffer = buffers_[view.buffer];
    if (buffer == kNoBuffer) {
      buffer = lowered_.add_buffer(buffer_kind(node.kind), node.type, node.shape, node.data);
    }
    view.buffer = buffer;
    return view;
  }

  void emit_copies(const Node& node) {
    const std::vector<View> destinations = node.destinations();
    for (std::size_t slot = 0; slot < destinations.size(); ++slot) {
      if (stored(node.inputs[slot]) != destinations[slot]) {
        emit(node, Copy{}, std::span(&node.inputs[slot], 1), destinations[slot]);
      }
    }
  }

  void emit(const Node& node, const Operator& op, std::span<const View> inputs,
            const View& output) {
    LoweredStep step{op};
    for (const View& input : inputs) {
      step.inputs.push_back(input.present() ? in_program(stored(input)) : View{});
    }
    step.output = in_program(output);
    lowered_.steps.push_back(std::move(step));
    lowered_.provenance.steps.push_back(origin_of(node, inputs));
  }

  Origin origin_of(const Node& node, std::span<const View> inputs) const {
    // A concatenation that a pass made has no source but the step that it serves.
    const Node* served = &node;
    while (served->origin.sources.empty() && !served->uses.empty()) {
      served = &graph_[served->uses.front().node];
    }
    Origin origin = served->origin;
    // An input is not a step, so its readers list it.
    for (const View& input : inputs) {
      if (input.present() && graph_.producer(input).kind == NodeKind::Input) {
        origin.absorb(graph_.producer(input).origin);
      }
    }
    origin.sort_sources();
    return origin;
  }

  /// A source of which only a part was folded or dead is in a step.
  void settle_sources() {
    Provenance& provenance = lowered_.provenance;
    provenance.sources = graph_.sources();
    for (const Origin& origin : provenance.steps) {
      for (const SourceId source : origin.sources) {
        provenance.sources[source].fate = Fate::Step;
        provenance.sources[source].removed_by.clear();
      }
    }
  }

  const Graph& graph_;
  std::vector<BufferId> buffers_;  ///< By node.
  Lowered lowered_;
};

}  // namespace

BufferId Lowered::add_buffer(BufferKind kind, DType type, const Dims& shape, SharedData data) {
  buffers.push_back({kind, type, element_count(shape)});
  constants.push_back(std::move(data));
  return static_cast<BufferId>(buffers.size() - 1);
}

std::vector<Step> Lowered::method_steps() const {
  std::vector<Step> result;
  result.reserve(steps.size());
  for (const LoweredStep& step : steps) {
    result.push_back({step.op, step.inputs, step.output});
  }
  return result;
}

Lowered lower(const Graph& graph) {
  return Lowering(graph).run();
}

Result<Program> verify_program(const Lowered& lowered, const Method& method) {
  Bytes scratch(Program::scratch_bytes(lowered.buffers.size()) + Arena::kAlignment);
  return Program::verify(lowered.buffers, std::span(&method, 1), Arena(scratch));
}

}  // namespace actuon::compiler
