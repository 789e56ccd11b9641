// Going backwards, each node learns which of its tokens are needed: an attention with a constant
// mask needs only the keys that its own needed queries see. Going forwards, each is then replaced
// by one that computes those tokens alone.
#include <algorithm>
#include <iterator>
#include <numeric>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "remove_hidden_tokens";

// Of an attention's operands.
constexpr int kTokenAxis = 2;
constexpr int kMaskKeyAxis = 3;

/// Beside a key that is not masked, one with a mask this low has a weight of exactly zero.
constexpr float kHidden = -1e30F;
/// Each run of tokens may take a copy, where a producer has to keep them all.
constexpr std::size_t kMostRuns = 8;

using Indices = std::vector<std::int64_t>;

/// Some indices along one axis, ascending; or everything.
struct Selection {
  static constexpr int kEverything = -1;
  int axis = kEverything;
  Indices indices;

  bool is_partial() const { return axis != kEverything; }
  bool is_empty() const { return is_partial() && indices.empty(); }
};

Indices all_below(std::int64_t count) {
  Indices indices(static_cast<std::size_t>(count));
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

/// The start and count of each run of consecutive indices.
std::vector<std::pair<std::int64_t, std::int64_t>> runs_of(const Indices& indices) {
  std::vector<std::pair<std::int64_t, std::int64_t>> runs;
  for (const std::int64_t index : indices) {
    if (runs.empty() || runs.back().first + runs.back().second != index) {
      runs.emplace_back(index, 0);
    }
    ++runs.back().second;
  }
  return runs;
}

/// What a constant mask does for some queries.
struct Sight {
  Selection keys;
  bool needs_mask = true;
};

Sight sight_of(const Graph& graph, const Node& attention, const Selection& queries) {
  const View& mask = attention.inputs[Attention::kMask];
  if (!graph.is_constant(mask)) {
    return {};
  }
  const std::int64_t keys = mask.shape[kMaskKeyAxis];
  View distinct = without_broadcast(mask);
  distinct.shape[kMaskKeyAxis] = keys;
  const std::int64_t rows = distinct.shape[kTokenAxis];
  const std::vector<float> values = floats_of(graph, distinct);
  const Indices needed = queries.is_partial() && rows > 1 ? queries.indices : all_below(rows);

  std::vector<bool> seen(keys);
  std::vector<bool> altered(keys);
  for (std::int64_t first = 0; first < std::ssize(values); first += rows * keys) {
    for (const std::int64_t query : needed) {
      const std::span row = std::span(values).subspan(first + query * keys, keys);
      // A row that is wholly masked weighs all its keys alike.
      if (std::none_of(row.begin(), row.end(), [](float value) { return value > kMasked; })) {
        return {};
      }
      for (std::size_t key = 0; key < row.size(); ++key) {
        seen[key] = seen[key] || !(row[key] <= kHidden);
        altered[key] = altered[key] || row[key] != 0;
      }
    }
  }
  Indices visible = all_below(keys);
  std::erase_if(visible, [&](std::int64_t key) { return !seen[key]; });
  if (runs_of(visible).size() > kMostRuns) {
    return {};
  }
  const bool needs_mask =
      std::any_of(visible.begin(), visible.end(), [&](std::int64_t key) { return altered[key]; });
  return {std::ssize(visible) < keys ? Selection{kTokenAxis, visible} : Selection{}, needs_mask};
}

/// Whether the node can compute some indices of `axis` without the others.
bool is_separable(const Node& node, int axis) {
  if (node.as<Matmul>() != nullptr || node.as<Norm>() != nullptr) {
    return axis == 1;
  }
  if (node.as<Attention>() != nullptr) {
    return axis == kTokenAxis;
  }
  return node.kind == NodeKind::Concatenate || node.as<Copy>() != nullptr ||
         node.as<Pointwise>() != nullptr;
}

/// What the node reads of each operand, in order to give `result`.
std::vector<Selection> operands_for(const Node& node, const Selection& result, const Sight& sight) {
  std::vector<Selection> operands(node.inputs.size(), result);
  if (node.as<Attention>() != nullptr) {
    operands[Attention::kKey] = operands[Attention::kValue] = sight.keys;
  } else if (node.as<Matmul>() != nullptr || node.as<Norm>() != nullptr) {
    operands[Matmul::kRight] = operands[Epilogue::kBias] = {};
  } else if (node.kind == NodeKind::Concatenate && node.axis == result.axis) {
    std::int64_t start = 0;
    for (std::size_t slot = 0; slot < operands.size(); ++slot) {
      const std::int64_t stop = start + node.inputs[slot].shape[node.axis];
      Indices& indices = operands[slot].indices;
      std::erase_if(indices, [&](std::int64_t index) { return index < start || index >= stop; });
      for (std::int64_t& index : indices) {
        index -= start;
      }
      start = stop;
    }
  }
  return operands;
}

/// The same selection of the node that `operand` reads, if the axis is all of one of that node's
/// and runs along no other, as a diagonal does.
Selection in_producer(const Graph& graph, const View& operand, Selection selection) {
  const Dims& shape = graph.producer(operand).shape;
  for (int axis = 0; selection.is_partial() && axis < shape.rank; ++axis) {
    if (shape[axis] == operand.shape[selection.axis] &&
        operand.strides[selection.axis] == graph.result_of(operand.buffer).strides[axis] &&
        indices_along(operand, shape, axis) == own_indices(operand.shape, selection.axis)) {
      return {axis, std::move(selection.indices)};
    }
  }
  return {};
}

Selection either(const Selection& left, const Selection& right) {
  Selection both{left.axis};
  std::set_union(left.indices.begin(), left.indices.end(), right.indices.begin(),
                 right.indices.end(), std::back_inserter(both.indices));
  return left.axis == right.axis ? both : Selection{};
}

class Removal {
 public:
  explicit Removal(Graph& graph) : graph_(graph), needs_(graph.size()), sights_(graph.size()) {}

  Status run() {
    const std::vector<NodeId> order = graph_.order();
    for (auto id = order.rbegin(); id != order.rend(); ++id) {
      pass_needs_back(*id);
    }
    for (const NodeId id : order) {
      if (needs_[id] &&
          (needs_[id]->is_partial() || sights_[id].keys.is_partial() || !sights_[id].needs_mask)) {
        ACTUON_TRY(shorten(id));
      }
    }
    return ok();
  }

 private:
  void pass_needs_back(NodeId id) {
    const Node& node = graph_[id];
    std::optional<Selection>& need = needs_[id];
    if (node.kind == NodeKind::Output) {
      need = Selection{};
    }
    if (!need) {
      return;
    }
    if (need->is_partial() &&
        (!is_separable(node, need->axis) || std::ssize(need->indices) == node.shape[need->axis])) {
      need = Selection{};
    }
    if (node.as<Attention>() != nullptr) {
      sights_[id] = sight_of(graph_, node, *need);
    }
    const std::vector<Selection> operands = operands_for(node, *need, sights_[id]);
    for (std::size_t slot = 0; slot < operands.size(); ++slot) {
      const View& operand = node.inputs[slot];
      if (operand.present() && !operands[slot].is_empty()) {
        const Selection more = in_producer(graph_, operand, operands[slot]);
        std::optional<Selection>& earlier = needs_[operand.buffer];
        earlier = earlier ? either(*earlier, more) : more;
      }
    }
  }

  Status shorten(NodeId id) {
    const Node& node = graph_[id];
    const Selection need = needs_[id].value_or(Selection{});
    const Sight& sight = sights_[id];
    const std::vector<Selection> selections = operands_for(node, need, sight);
    std::vector<View> inputs;
    for (std::size_t slot = 0; slot < selections.size(); ++slot) {
      if (!selections[slot].is_empty()) {
        inputs.push_back(select(node.inputs[slot], selections[slot]));
      }
    }
    if (!sight.needs_mask) {
      inputs[Attention::kMask] = {};
    } else if (sight.keys.is_partial()) {
      inputs[Attention::kMask] =
          select(inputs[Attention::kMask], {kMaskKeyAxis, sight.keys.indices});
    }
    View result;
    if (node.kind == NodeKind::Concatenate) {
      result = graph_.add_concatenation(std::move(inputs), node.axis);
    } else {
      ACTUON_ASSIGN(result, graph_.add_step(node.op, std::move(inputs)));
    }
    needs_.resize(graph_.size());
    needs_[result.buffer] = need;
    // The readers' operands run past the new node's end until they are shortened in their turn.
    graph_.rewrite(kPass, id,
                   {result.buffer, result.type, 0, node.shape, dense_strides(result.shape)});
    return ok();
  }

  /// The selected elements of an operand, whose producer may have been shortened.
  View select(const View& operand, Selection selection) {
    if (!operand.present() || !selection.is_partial()) {
      return operand;
    }
    needs_.resize(graph_.size());
    if (const std::optional<Selection>& kept = needs_[operand.buffer]; kept && kept->is_partial()) {
      for (std::int64_t& index : selection.indices) {
        index = std::lower_bound(kept->indices.begin(), kept->indices.end(), index) -
                kept->indices.begin();
      }
    }
    const int axis = selection.axis;
    const auto runs = runs_of(selection.indices);
    if (runs.size() == 1 || operand.strides[axis] == 0) {
      return sliced(operand, axis, runs.front().first, std::ssize(selection.indices));
    }
    std::vector<View> parts;
    parts.reserve(runs.size());
    for (const auto& [start, count] : runs) {
      parts.push_back(sliced(without_broadcast(operand), axis, start, count));
    }
    Dims shape = operand.shape;
    shape[axis] = std::ssize(selection.indices);
    return *expanded(graph_.add_concatenation(std::move(parts), axis), shape);
  }

  Graph& graph_;
  /// By node. Nothing for one that no needed token depends on. A new node has what it holds.
  std::vector<std::optional<Selection>> needs_;
  std::vector<Sight> sights_;  ///< By node, of those that the pass found.
};

}  // namespace

Status remove_hidden_tokens(Graph& graph) {
  const std::size_t nodes = graph.size();
  ACTUON_TRY(Removal(graph).run());
  return graph.size() == nodes ? ok() : fold_new_constants(graph);
}

}  // namespace actuon::compiler
