#include "tools/compiler/lowering.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "tools/compiler/phases.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPromptMethod = "prompt";
constexpr const char* kChunkMethod = "chunk";
constexpr const char* kLoopMethod = "loop";
constexpr const char* kFinishMethod = "finish";

BufferKind buffer_kind(NodeKind kind) {
  if (kind == NodeKind::Constant) {
    return BufferKind::Constant;
  }
  return kind == NodeKind::Output ? BufferKind::Output : BufferKind::Activation;
}

class Lowering {
 public:
  Lowering(const Graph& graph, std::span<const NodeId> prompt)
      : graph_(graph),
        buffers_(graph.size(), kNoBuffer),
        lasting_(graph.size()),
        phases_(phases_of(graph)) {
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
    add_variables();
    add_residents();
    const std::vector<NodeId> order = graph_.order();
    for (const NodeId id : order) {
      const Node& node = graph_[id];
      if (!node.inputs.empty()) {
        lasting_[id] = lasts(node.inputs, node.storage);
      }
      if (const auto variable = variable_after_.find(id); variable != variable_after_.end()) {
        leave(node, variable->second, phases_[id] == Phase::During ? updates_ : last_updates_);
      } else if (node.only_copies()) {
        emit_copies(node);
      } else if (node.kind == NodeKind::Step) {
        emit(node, node.op, node.inputs, node.storage);
      }
    }
    lowered_.output = in_program(graph_[order.back()].storage);
    for (const NodeId output : graph_.carried()) {
      lowered_.carried.push_back(in_program(graph_[output].storage).buffer);
    }
    if (graph_.failures() != kNoBuffer) {
      lowered_.failures = in_program(graph_[graph_.failures()].storage).buffer;
    }
    end_loop();
    Emitted& last = graph_.loop() ? by_phase_.back() : by_phase_.front();
    last.insert(last.end(), last_updates_.begin(), last_updates_.end());
    join_methods();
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

  void add_variables() {
    if (!graph_.loop()) {
      return;
    }
    for (const Loop::Variable& variable : graph_.loop()->variables) {
      const Node& node = graph_[variable.next];
      buffers_[variable.initial] = buffers_[variable.current] = buffers_[variable.last] =
          lowered_.add_buffer(BufferKind::State, node.type, node.shape);
      variable_after_[variable.next] = variable.initial;
    }
  }

  void add_residents() {
    for (const auto& [current, next] : graph_.residents()) {
      buffers_[current] =
          lowered_.add_buffer(BufferKind::State, graph_[next].type, graph_[next].shape);
      lowered_.residents.push_back(buffers_[current]);
      variable_after_[next] = current;
    }
  }

  /// A variable changes only once every step of the run has read it, in another's next value too.
  /// So does a resident tensor, in its chunk. By then a shared buffer may hold something else.
  void leave(const Node& next, NodeId variable, Emitted& updates) {
    View value = stored(next.inputs[0]);
    if (const NodeKind kind = graph_.producer(value).kind;
        kind == NodeKind::Input || kind == NodeKind::Shared) {
      emit_copies(next);
      value = next.storage;
    }
    const View state = canonical(dense_view(buffers_[variable], next.type, next.shape));
    const LoweredStep copy{Copy{}, {in_program(value)}, state};
    updates.push_back({copy, origin_of(next, next.inputs)});
  }

  void end_loop() {
    if (const std::optional<Loop>& loop = graph_.loop()) {
      Emitted& run = by_phase_[static_cast<std::size_t>(Phase::During)];
      run.insert(run.end(), updates_.begin(), updates_.end());
      const std::size_t first = prompt_.size() + by_phase_.front().size();
      lowered_.loop = {first, first + run.size(), in_program(graph_[loop->done].storage).buffer,
                       loop->most_runs};
    }
  }

  /// A copy into an output waits until that output is due.
  Emitted& method_for(std::span<const View> inputs, const View& output) {
    if (lasts(inputs, output)) {
      return prompt_;
    }
    const bool is_output = graph_.producer(output).kind == NodeKind::Output;
    Phase phase = is_output ? phases_[output.buffer] : Phase::Before;
    for (const View& input : inputs) {
      phase = input.present() ? std::max(phase, phases_[input.buffer]) : phase;
    }
    return by_phase_[static_cast<std::size_t>(phase)];
  }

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
      const BufferKind kind =
          variable_after_.contains(view.buffer) ? BufferKind::Activation : buffer_kind(node.kind);
      buffer = lowered_.add_buffer(kind, node.type, node.shape, node.data);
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
    method_for(inputs, output).push_back({std::move(step), origin_of(node, inputs), taps_of(node)});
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

  /// An activation that two methods touch becomes state. That may be a concatenation, of which each
  /// writes its own parts.
  void join_methods() {
    const std::array methods{&prompt_, &by_phase_[0], &by_phase_[1], &by_phase_[2]};
    std::vector<const Emitted*> users(lowered_.buffers.size());
    for (const Emitted* method : methods) {
      const auto touch = [&](const View& view) {
        if (!view.present() || lowered_.buffers[view.buffer].kind != BufferKind::Activation) {
          return;
        }
        if (const Emitted* other = std::exchange(users[view.buffer], method);
            other != nullptr && other != method) {
          lowered_.buffers[view.buffer].kind = BufferKind::State;
        }
      };
      for (const auto& [step, origin, taps] : *method) {
        std::for_each(step.inputs.begin(), step.inputs.end(), touch);
        touch(step.output);
      }
    }
    lowered_.prompt_steps = prompt_.size();
    for (Emitted* method : methods) {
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
  std::vector<Phase> phases_;
  std::map<NodeId, NodeId> variable_after_;  ///< From a `next` to a node of its state buffer.
  Emitted prompt_;
  std::array<Emitted, kPhaseCount> by_phase_;
  Emitted updates_;       ///< The copies that end a run of the loop.
  Emitted last_updates_;  ///< Those that end a chunk.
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
  std::vector<Method> methods;
  if (prompt_steps != 0) {
    methods.push_back({kPromptMethod, all.first(prompt_steps)});
  }
  methods.push_back(
      {kChunkMethod, all.first(loop ? loop->first : all.size()).subspan(prompt_steps)});
  if (loop) {
    methods.push_back({kLoopMethod, all.first(loop->end).subspan(loop->first)});
    methods.push_back({kFinishMethod, all.subspan(loop->end)});
  }
  return methods;
}

std::vector<ScheduleEntry> Lowered::entries() const {
  std::vector<ScheduleEntry> entries;
  const auto add = [&](Trigger trigger, BufferId until = kNoBuffer, std::uint32_t most_runs = 1) {
    entries.push_back({trigger, static_cast<MethodId>(entries.size()), until, most_runs});
  };
  if (prompt_steps != 0) {
    add(Trigger::Prompt);
  }
  add(Trigger::Chunk);
  if (loop) {
    add(Trigger::Chunk, loop->done, loop->most_runs);
    add(Trigger::Chunk);
  }
  return entries;
}

const char* Lowered::method_of(std::size_t step) const {
  if (loop && step >= loop->first) {
    return step < loop->end ? kLoopMethod : kFinishMethod;
  }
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
