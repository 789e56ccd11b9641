#include <algorithm>
#include <unordered_map>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/phases.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

using Group = std::vector<NodeId>;

/// By node. No step depends on another of its level, and that still holds after any of them are
/// merged.
using Levels = std::vector<std::size_t>;

/// By the longest path from an input.
Levels earliest_levels(const Graph& graph, std::span<const NodeId> order) {
  Levels levels(graph.size());
  for (const NodeId id : order) {
    for (const View& input : graph[id].inputs) {
      levels[id] = input.present() ? std::max(levels[id], levels[input.buffer] + 1) : levels[id];
    }
  }
  return levels;
}

/// By the longest path to an output, which lines up cameras whose frames are prepared differently.
Levels latest_levels(const Graph& graph, std::span<const NodeId> order) {
  Levels levels(graph.size(), order.size());
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    for (const View& input : graph[*id].inputs) {
      if (input.present()) {
        levels[input.buffer] = std::min(levels[input.buffer], levels[*id] - 1);
      }
    }
  }
  return levels;
}

std::vector<Group> steps_by_level(const Graph& graph,
                                  Levels (*find_levels)(const Graph&, std::span<const NodeId>)) {
  const std::vector<NodeId> order = graph.order();
  const Levels levels = find_levels(graph, order);
  const std::vector<Phase> phases = phases_of(graph);
  std::vector<Group> steps;
  for (const NodeId id : order) {
    const Node& node = graph[id];
    if (node.kind == NodeKind::Step && node.shape.rank > 0) {
      const std::size_t level = levels[id] * kPhaseCount + static_cast<std::size_t>(phases[id]);
      steps.resize(std::max(steps.size(), level + 1));
      steps[level].push_back(id);
    }
  }
  std::erase_if(steps, [](const Group& level) { return level.size() < 2; });
  return steps;
}

/// The axis along which the output and every operand but the weights grow.
int batch_axis(const Node& node) {
  const bool by_rows =
      node.as<Matmul>() != nullptr || node.as<Norm>() != nullptr || node.as<Softmax>() != nullptr;
  return by_rows ? 1 : 0;
}

/// Whether the slot holds a weight, scale, bias or tap table, which serves the whole batch.
bool is_shared_slot(const Node& node, std::size_t slot) {
  static_assert(+Matmul::kRight == +Convolution::kWeight && +Matmul::kRight == +Norm::kScale);
  if (node.as<Resize>() != nullptr) {
    return slot != Resize::kInput;
  }
  return epilogue_of(node.op) != nullptr && (slot == Matmul::kRight || slot == Epilogue::kBias);
}

/// Whether the step is a product of one row, whose constant bias could be its residual instead.
bool can_keep_own_bias(const Graph& graph, const Node& node) {
  return node.as<Matmul>() != nullptr && element_count(node.shape) == node.shape[2] &&
         has_plain_epilogue(node) && graph.is_constant(node.inputs[Epilogue::kBias]);
}

std::vector<View> operands_of(const Graph& graph, const Group& group, std::size_t slot) {
  std::vector<View> operands;
  operands.reserve(group.size());
  for (const NodeId id : group) {
    operands.push_back(graph[id].inputs[slot]);
  }
  return operands;
}

/// The steps that may have their operands gathered for a batch.
enum class Gathering { ForProducts, ForConvolutions };

/// Reading a weight once repays gathering the operands. A step without one, such as the pool
/// between two convolutions, joins a batch only where its operands already lie side by side.
bool gathers(const Node& node, Gathering gathering) {
  return node.as<Convolution>() != nullptr ||
         (node.as<Matmul>() != nullptr && gathering == Gathering::ForProducts);
}

/// The same for all steps that can be in one batch.
std::size_t batch_key(const Node& node, Gathering gathering) {
  std::size_t key = node.op.index();
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const View& input = node.inputs[slot];
    if (!is_shared_slot(node, slot)) {
      key = mixed(key, gathers(node, gathering) ? element_count(input.shape) : input.buffer);
    } else if (slot != Epilogue::kBias) {
      key = mixed(key, ViewHash()(input));
    }
  }
  return key;
}

struct Batch {
  Group steps;
  /// By slot: the steps' operands as one view, where they are not to be gathered.
  std::vector<View> operands;
};

/// Adds the step, if it fits.
bool join(const Graph& graph, Batch& batch, NodeId id, Gathering gathering) {
  const Node& first = graph[batch.steps.front()];
  const Node& node = graph[id];
  const std::int64_t limit = kMaxElements / (std::ssize(batch.steps) + 1);
  if (!(node.op == first.op) || node.inputs.size() != first.inputs.size() ||
      element_count(node.shape) > limit) {
    return false;
  }
  std::vector<View> operands = batch.steps.size() == 1 ? first.inputs : batch.operands;
  for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
    const View& input = node.inputs[slot];
    const View& model = first.inputs[slot];
    if (!input.present() || is_shared_slot(node, slot)) {
      const bool may_differ = slot == Epilogue::kBias && can_keep_own_bias(graph, node) &&
                              can_keep_own_bias(graph, first);
      if (input != model && !may_differ) {
        return false;
      }
    } else if (!model.present() || input.shape != model.shape || input.type != model.type ||
               element_count(input.shape) > limit) {
      return false;
    } else if (!gathers(node, gathering)) {
      const std::optional<View> all = joined(operands[slot], input, batch_axis(node));
      if (!all) {
        return false;
      }
      operands[slot] = *all;
    }
  }
  batch.steps.push_back(id);
  batch.operands = std::move(operands);
  return true;
}

std::vector<Batch> batches_of(const Graph& graph, const Group& level, Gathering gathering) {
  // A step tries only the latest batches of its key, which keeps a wide level linear.
  constexpr std::ptrdiff_t kMostTried = 64;
  std::vector<Batch> batches;
  std::unordered_map<std::size_t, std::vector<std::size_t>> by_key;
  for (const NodeId id : level) {
    std::vector<std::size_t>& known = by_key[batch_key(graph[id], gathering)];
    auto candidate = known.end() - std::min(kMostTried, std::ssize(known));
    while (candidate != known.end() && !join(graph, batches[*candidate], id, gathering)) {
      ++candidate;
    }
    if (candidate == known.end()) {
      known.push_back(batches.size());
      batches.push_back({{id}});
    }
  }
  return batches;
}

View gather(Graph& graph, std::vector<View> operands, int axis) {
  if (const std::optional<View> view = joined(operands, axis)) {
    return *view;
  }
  if (std::all_of(operands.begin(), operands.end(),
                  [&](const View& operand) { return graph.is_constant(operand); })) {
    return add_concatenated_constant(graph, operands, axis);
  }
  return graph.add_concatenation(std::move(operands), axis);
}

/// Makes the biases the rows of the batch's residual, if they differ.
void keep_own_biases(Graph& graph, const Group& group, std::span<View> inputs) {
  std::vector<View> biases = operands_of(graph, group, Epilogue::kBias);
  if (std::count(biases.begin(), biases.end(), biases.front()) < std::ssize(biases)) {
    for (View& bias : biases) {
      bias = *reshaped(bias, graph[group.front()].shape);
    }
    inputs[Epilogue::kBias] = {};
    inputs[Epilogue::kResidual] = gather(graph, std::move(biases), 1);
  }
}

Status run_as_batch(Graph& graph, const Group& group) {
  const Node& first = graph[group.front()];
  const int axis = batch_axis(first);
  std::vector<View> inputs = first.inputs;
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot].present() && !is_shared_slot(first, slot)) {
      inputs[slot] = gather(graph, operands_of(graph, group, slot), axis);
    }
  }
  if (can_keep_own_bias(graph, first)) {
    keep_own_biases(graph, group, inputs);
  }
  ACTUON_ASSIGN(const View batch, graph.add_step(first.op, std::move(inputs)));
  const std::int64_t size = first.shape[axis];
  std::vector<Replacement> replacements;
  for (const NodeId id : group) {
    replacements.push_back({id, sliced(batch, axis, std::ssize(replacements) * size, size)});
  }
  graph.rewrite("batch_shared_weights", replacements);
  return ok();
}

Status batch_each_level(Graph& graph, const std::vector<Group>& levels, Gathering gathering) {
  for (const Group& level : levels) {
    for (const Batch& batch : batches_of(graph, level, gathering)) {
      if (batch.steps.size() > 1) {
        ACTUON_TRY(run_as_batch(graph, batch.steps));
      }
    }
  }
  return ok();
}

}  // namespace

Status batch_shared_weights(Graph& graph) {
  ACTUON_TRY(
      batch_each_level(graph, steps_by_level(graph, earliest_levels), Gathering::ForProducts));
  // A camera's network starts with a convolution. Other products that merely end together, as a
  // planner's values do, gain more from `group_ensembles`.
  return batch_each_level(graph, steps_by_level(graph, latest_levels), Gathering::ForConvolutions);
}

}  // namespace actuon::compiler
