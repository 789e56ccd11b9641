#include "tools/compiler/lowering.h"

#include <algorithm>
#include <utility>

#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPromptMethod = "prompt";
constexpr const char* kChunkMethod = "chunk";

BufferKind buffer_kind(NodeKind kind) {
  if (kind == NodeKind::Constant) {
    return BufferKind::Constant;
  }
  return kind == NodeKind::Output ? BufferKind::Output : BufferKind::Activation;
}

class Lowering {
 public:
  Lowering(const Graph& graph, std::span<const NodeId> prompt)
      : graph_(graph), buffers_(graph.size(), kNoBuffer), lasting_(graph.size()) {
    for (const NodeId input : prompt) {
      lasting_[input] = true;
    }
    for (NodeId id = 0; !prompt.empty() && id < graph.size(); ++id) {
      lasting_[id] = lasting_[id] || graph[id].kind == NodeKind::Constant;
    }
  }

  Lowered run() {
    for (const NodeId input : graph_.inputs()) {
      buffers_[input] =
          lowered_.add_buffer(BufferKind::Input, graph_[input].type, graph_[input].shape);
    }
    const std::vector<NodeId> order = graph_.order();
    for (const NodeId id : order) {
      const Node& node = graph_[id];
      if (!node.inputs.empty()) {
        lasting_[id] = lasts(node.inputs, node.storage);
      }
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
    put_prompt_first();
    settle_sources();
    return std::move(lowered_);
  }

 private:
  struct EmittedStep {
    LoweredStep step;
    Origin origin;
    std::vector<Tap> taps;
  };
  using Emitted = std::vector<EmittedStep>;

  /// Where an operand's elements are kept. Placing a node checks that this exists for each use.
  View stored(const View& operand) const {
    return *composed(operand, graph_.producer(operand).storage);
  }

  /// Whether what is computed from `inputs` into `output` stays good until the prompt changes.
  bool lasts(std::span<const View> inputs, const View& output) const {
    const NodeKind kind = graph_.producer(output).kind;
    return kind != NodeKind::Output && kind != NodeKind::Shared &&
           std::all_of(inputs.begin(), inputs.end(), [&](const View& input) {
             return !input.present() || lasting_[input.buffer];
           });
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
    (lasts(inputs, output) ? prompt_ : chunk_)
        .push_back({std::move(step), origin_of(node, inputs), taps_of(node)});
  }

  /// A concatenation has none, as no one step computes it.
  std::vector<Tap> taps_of(const Node& node) {
    std::vector<Tap> taps;
    for (const Tap& tap : node.taps) {
      const std::optional<View> value = composed(tap.value, node.storage);
      if (value && node.kind == NodeKind::Step) {
        taps.push_back({tap.number, in_program(*value)});
      }
    }
    return taps;
  }

  /// A buffer that both methods touch becomes state. That may be a concatenation, of which each
  /// writes its own parts.
  void put_prompt_first() {
    std::vector<bool> from_prompt(lowered_.buffers.size());
    for (const auto& [step, origin, taps] : prompt_) {
      from_prompt[step.output.buffer] = true;
    }
    const auto share = [&](const View& view) {
      if (view.present() && from_prompt[view.buffer]) {
        lowered_.buffers[view.buffer].kind = BufferKind::State;
      }
    };
    for (const auto& [step, origin, taps] : chunk_) {
      std::for_each(step.inputs.begin(), step.inputs.end(), share);
      share(step.output);
    }
    lowered_.prompt_steps = prompt_.size();
    for (Emitted* method : {&prompt_, &chunk_}) {
      for (auto& [step, origin, taps] : *method) {
        for (const Tap& tap : taps) {
          lowered_.taps.push_back({tap, lowered_.steps.size()});
        }
        lowered_.steps.push_back(std::move(step));
        lowered_.provenance.steps.push_back(std::move(origin));
      }
    }
  }

  Origin origin_of(const Node& node, std::span<const View> inputs) const {
    // A concatenation that a pass made has no source but the step that it serves.
    const Node* served = &node;
    while (served->origin.sources.empty() && !served->uses.empty()) {
      served = &graph_[served->uses.front().node];
    }
    Lineage origin = served->origin;
    // An input is not a step, so its readers list it.
    for (const View& input : inputs) {
      if (input.present() && graph_.producer(input).kind == NodeKind::Input) {
        origin.absorb(graph_.producer(input).origin);
      }
    }
    return origin.settled();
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
  std::vector<bool> lasting_;  ///< By node: whether it is whole once the prompt's method has run.
  Emitted prompt_;
  Emitted chunk_;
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

std::vector<Method> Lowered::methods(std::span<const Step> all) const {
  const Method chunk{kChunkMethod, all.subspan(prompt_steps)};
  if (prompt_steps == 0) {
    return {chunk};
  }
  return {{kPromptMethod, all.first(prompt_steps)}, chunk};
}

const char* Lowered::method_of(std::size_t step) const {
  return step < prompt_steps ? kPromptMethod : kChunkMethod;
}

Lowered lower(const Graph& graph, std::span<const NodeId> prompt) {
  return Lowering(graph, prompt).run();
}

Result<Program> verify_program(const Lowered& lowered, std::span<const Method> methods) {
  Bytes scratch(Program::scratch_bytes(lowered.buffers.size()) + Arena::kAlignment);
  return Program::verify(lowered.buffers, methods, Arena(scratch));
}

}  // namespace actuon::compiler
