#include "tools/compiler/graph.h"

#include <algorithm>
#include <utility>

#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kBuildPass = "build";

}  // namespace

bool Node::only_copies() const {
  return kind == NodeKind::Concatenate || kind == NodeKind::Output || as<Copy>() != nullptr;
}

std::vector<View> Node::destinations() const {
  if (kind != NodeKind::Concatenate) {
    return {storage};
  }
  std::vector<View> parts;
  std::int64_t start = 0;
  for (const View& input : inputs) {
    parts.push_back(sliced(storage, axis, start, input.shape[axis]));
    start += input.shape[axis];
  }
  return parts;
}

SourceId Graph::begin_source(Source source) {
  if (source.fate == Fate::Step) {
    // So it stays if it adds nothing but constants, as a clone or an idle dropout does.
    source.fate = Fate::Folded;
    source.removed_by = kBuildPass;
  }
  current_source_ = static_cast<SourceId>(sources_.size());
  sources_.push_back(std::move(source));
  return current_source_;
}

Status Graph::resume_source(SourceId source) {
  if (source >= sources_.size()) {
    return invalid_argument("there is no source %u of %zu", source, sources_.size());
  }
  current_source_ = source;
  return ok();
}

Lineage Graph::current_origin() const {
  return {{current_source_}, {{0, kBuildPass}}};
}

Turn Graph::turn_of(const char* pass) {
  if (turn_.pass != pass) {
    turn_ = {turn_.number + 1, pass};
  }
  return turn_;
}

View Graph::add(Node node) {
  const auto id = static_cast<NodeId>(nodes_.size());
  // Unrelated steps may share a constant, so it has no source to pass to them.
  if (outputs_.empty() && node.kind != NodeKind::Constant) {
    node.origin = current_origin();
    record_fate(node.origin, Fate::Step, "");
  }
  node.storage = canonical(dense_view(id, node.type, node.shape));
  node.use_places.resize(node.inputs.size());
  Node& added = nodes_.emplace_back(std::move(node));
  for (std::size_t slot = 0; slot < added.inputs.size(); ++slot) {
    if (added.inputs[slot].present()) {
      added.inputs[slot] = canonical(added.inputs[slot]);
      add_use({id, slot});
    }
  }
  return added.storage;
}

void Graph::add_use(const Use& use) {
  Node& user = nodes_[use.node];
  std::vector<Use>& uses = nodes_[user.inputs[use.slot].buffer].uses;
  user.use_places[use.slot] = static_cast<std::uint32_t>(uses.size());
  uses.push_back(use);
}

void Graph::remove_use(const Use& use) {
  const Node& user = nodes_[use.node];
  std::vector<Use>& uses = nodes_[user.inputs[use.slot].buffer].uses;
  const std::uint32_t place = user.use_places[use.slot];
  const Use moved = uses[place] = uses.back();
  nodes_[moved.node].use_places[moved.slot] = place;
  uses.pop_back();
}

View Graph::add_input(DType type, const Dims& shape) {
  const View value = add({.kind = NodeKind::Input, .type = type, .shape = shape});
  inputs_.push_back(value.buffer);
  return value;
}

View Graph::add_variable(DType type, const Dims& shape) {
  return add({.kind = NodeKind::Input, .type = type, .shape = shape});
}

View Graph::add_constant(DType type, const Dims& shape, Bytes data) {
  return add_constant(shape, stored_data(type, std::move(data)));
}

View Graph::add_constant(const Dims& shape, SharedData data) {
  Node node{.kind = NodeKind::Constant, .type = data->type(), .shape = shape};
  node.data = std::move(data);
  return add(std::move(node));
}

Result<View> Graph::add_step(const Operator& op, std::vector<View> inputs) {
  ACTUON_ASSIGN(const TensorType output, infer_output(op, inputs));
  return add({NodeKind::Step, output.type, output.shape, std::move(inputs), op});
}

View Graph::add_concatenation(std::vector<View> parts, int axis) {
  Node node{.kind = NodeKind::Concatenate, .type = parts[0].type, .shape = parts[0].shape};
  node.shape[axis] = 0;
  for (const View& part : parts) {
    node.shape[axis] += part.shape[axis];
  }
  node.inputs = std::move(parts);
  node.axis = axis;
  return add(std::move(node));
}

void Graph::add_tap(const Tap& tap) {
  nodes_[tap.value.buffer].taps.push_back({tap.number, canonical(tap.value)});
}

void Graph::finish(const View& result, DType product_type, const SideResults& side) {
  product_type_ = product_type;
  if (const LoopValues& values = side.loop; values.done.present()) {
    Loop loop{.most_runs = values.most_runs};
    for (std::size_t index = 0; index < values.initial.size(); ++index) {
      loop.variables.push_back({add_output(values.initial[index]), values.current[index].buffer,
                                add_output(values.next[index]), values.last[index].buffer});
    }
    loop.done = add_output(values.done);
    loop_ = std::move(loop);
  }
  for (const View& value : side.carried) {
    carried_.push_back(add_output(value));
  }
  for (const ResidentValues& values : side.residents) {
    residents_.push_back({values.current.buffer, add_output(values.next)});
  }
  failures_ = side.failures.present() ? add_output(side.failures) : kNoBuffer;
  add_output(result);
}

NodeId Graph::add_output(const View& value) {
  order_.clear();
  outputs_.push_back(static_cast<NodeId>(nodes_.size()));
  add({NodeKind::Output, value.type, value.shape, {value}});
  nodes_.back().origin = is_constant(value) ? current_origin() : producer(value).origin;
  return outputs_.back();
}

void Graph::retype_state(const char* pass, std::span<const NodeId> nodes, DType type) {
  for (const NodeId id : nodes) {
    nodes_[id].type = nodes_[id].storage.type = type;
    nodes_[id].origin.add(turn_of(pass));
    nodes_[id].taps.clear();
    for (const Use& use : nodes_[id].uses) {
      nodes_[use.node].inputs[use.slot].type = type;
    }
  }
}

void Graph::convert_output(NodeId output, const View& value) {
  order_.clear();
  remove_use({output, 0});
  nodes_[output].inputs[0] = value;
  add_use({output, 0});
}

void Graph::rewrite(const char* pass, std::span<const Replacement> replacements) {
  order_.clear();
  std::vector<std::vector<NodeId>> heirs(replacements.size());
  for (std::size_t index = 0; index < replacements.size(); ++index) {
    if (replacements[index].value.present()) {
      heirs[index] = redirect_uses(replacements[index]);
      move_taps(replacements[index]);
    }
  }
  for (std::size_t index = 0; index < replacements.size(); ++index) {
    Lineage removed;
    remove_unused(replacements[index].node, removed);
    removed.add(turn_of(pass));
    if (heirs[index].empty()) {
      record_fate(removed, Fate::Dead, pass);
    }
    for (const NodeId heir : heirs[index]) {
      if (nodes_[heir].kind == NodeKind::Constant) {
        record_fate(removed, Fate::Folded, pass);
      } else {
        nodes_[heir].origin.absorb(removed);
      }
    }
  }
}

void Graph::rewrite(const char* pass, NodeId node, const View& value) {
  const Replacement replacement{node, value};
  rewrite(pass, std::span(&replacement, 1));
}

/// Gives the nodes that inherit the replaced one's sources.
std::vector<NodeId> Graph::redirect_uses(const Replacement& replacement) {
  const View& value = replacement.value;
  Node& node = nodes_[replacement.node];
  // Many steps list what an input or a concatenation does, so each would list all its views.
  const NodeKind kind = producer(value).kind;
  const bool users_inherit =
      kind == NodeKind::Input || (kind == NodeKind::Concatenate && node.as<Copy>() != nullptr);
  std::vector<NodeId> heirs;
  if (!users_inherit) {
    heirs.push_back(value.buffer);
  }
  View copy;
  for (const Use& use : std::exchange(node.uses, {})) {
    View& operand = nodes_[use.node].inputs[use.slot];
    const std::optional<View> direct = composed(operand, value);
    if (!direct && !copy.present()) {
      copy = add({NodeKind::Step, value.type, value.shape, {value}, Copy{}});
      heirs.push_back(copy.buffer);
    } else if (direct && users_inherit) {
      heirs.push_back(use.node);
    }
    operand = direct ? *direct : in_buffer(operand, copy.buffer);
    add_use(use);
  }
  return heirs;
}

void Graph::move_taps(const Replacement& replacement) {
  Node& node = nodes_[replacement.node];
  Node& heir = nodes_[replacement.value.buffer];
  const bool is_shortened = replacement.value.end() > element_count(heir.shape);
  const bool adds_nothing = node.as<Copy>() != nullptr && !heir.taps.empty();
  for (const Tap& tap : std::exchange(node.taps, {})) {
    const std::optional<View> value =
        is_shortened || adds_nothing ? std::nullopt : composed(tap.value, replacement.value);
    if (value) {
      heir.taps.push_back({tap.number, *value});
    }
  }
}

void Graph::remove_unused(NodeId first, Lineage& removed) {
  std::vector<NodeId> pending{first};
  while (!pending.empty()) {
    const NodeId id = pending.back();
    pending.pop_back();
    Node& node = nodes_[id];
    if (!node.uses.empty() || node.kind == NodeKind::Removed) {
      continue;
    }
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (node.inputs[slot].present()) {
        remove_use({id, slot});
        pending.push_back(node.inputs[slot].buffer);
      }
    }
    removed.absorb(node.origin);
    node = {.kind = NodeKind::Removed, .type = node.type, .shape = node.shape};
  }
}

void Graph::record_fate(const Lineage& origin, Fate fate, const char* pass) {
  for (const SourceId source : origin.sources) {
    sources_[source].fate = fate;
    sources_[source].removed_by = pass;
  }
}

void Graph::place(const char* pass, NodeId node, NodeId owner, const View& storage) {
  nodes_[node].storage = storage;
  nodes_[node].origin.absorb(nodes_[owner].origin);
  nodes_[node].origin.add(turn_of(pass));
}

NodeId Graph::add_shared_buffer(DType type, const Dims& shape) {
  return add({.kind = NodeKind::Shared, .type = type, .shape = shape}).buffer;
}

bool Graph::is_constant(const View& operand) const {
  return operand.present() && producer(operand).kind == NodeKind::Constant;
}

View Graph::result_of(NodeId node) const {
  return canonical(dense_view(node, nodes_[node].type, nodes_[node].shape));
}

std::vector<NodeId> Graph::order() const {
  if (order_.empty()) {
    order_ = find_order();
  }
  return order_;
}

std::vector<NodeId> Graph::find_order() const {
  std::vector<NodeId> order;
  std::vector<bool> seen(nodes_.size());
  std::vector<Use> path;
  for (auto output = outputs_.rbegin(); output != outputs_.rend(); ++output) {
    path.push_back({*output, 0});
  }
  while (!path.empty()) {
    const auto [id, slot] = path.back();
    if (slot == nodes_[id].inputs.size()) {
      order.push_back(id);
      path.pop_back();
      continue;
    }
    ++path.back().slot;
    const View& input = nodes_[id].inputs[slot];
    if (input.present() && !seen[input.buffer]) {
      seen[input.buffer] = true;
      path.push_back({input.buffer, 0});
    }
  }
  return order;
}

}  // namespace actuon::compiler
