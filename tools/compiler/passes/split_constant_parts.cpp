#include <algorithm>
#include <tuple>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "split_constant_parts";

/// The parts of a concatenation, as the constants at its two ends and all that lies between them.
struct Ends {
  std::span<const View> before;
  std::span<const View> middle;
  std::span<const View> after;
};

/// Nothing unless the node is a concatenation with a constant at an end, and a part that is none.
std::optional<Ends> ends_of(const Graph& graph, const Node& node) {
  const std::span<const View> parts = node.inputs;
  const auto is_constant = [&](const View& part) { return graph.is_constant(part); };
  const auto first = std::find_if_not(parts.begin(), parts.end(), is_constant);
  const auto last = std::find_if_not(parts.rbegin(), parts.rend(), is_constant).base();
  if (node.kind != NodeKind::Concatenate || first >= last || last - first == std::ssize(parts)) {
    return std::nullopt;
  }
  return Ends{{parts.begin(), first}, {first, last}, {last, parts.end()}};
}

View side_by_side(Graph& graph, std::span<const View> parts, int axis) {
  return parts.size() == 1 ? parts.front()
                           : graph.add_concatenation({parts.begin(), parts.end()}, axis);
}

Status split_pointwise(Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const auto is_scalar = [&](const View& input) { return scalar_of(graph, input).has_value(); };
  if (node.as<Pointwise>() == nullptr ||
      !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_scalar)) {
    return ok();
  }
  const NodeId operand = node.inputs.front().buffer;
  const Node& whole = graph[operand];
  const std::optional<Ends> ends = ends_of(graph, whole);
  if (!ends || whole.uses.size() != 1 || node.inputs.front() != graph.result_of(operand)) {
    return ok();
  }
  const auto first_new = static_cast<NodeId>(graph.size());
  std::vector<View> results;
  for (const std::span<const View> parts : {ends->before, ends->middle, ends->after}) {
    if (!parts.empty()) {
      std::vector<View> inputs = node.inputs;
      inputs.front() = side_by_side(graph, parts, whole.axis);
      for (View& scalar : std::span(inputs).subspan(1)) {
        scalar.shape = inputs.front().shape;
      }
      ACTUON_ASSIGN(results.emplace_back(), graph.add_step(node.op, std::move(inputs)));
    }
  }
  graph.rewrite(kPass, id, graph.add_concatenation(std::move(results), whole.axis));
  // At once, so that the next function finds constant ends too.
  const std::size_t end = graph.size();
  for (NodeId added = first_new; added < end; ++added) {
    ACTUON_TRY(fold_if_constant(graph, added));
  }
  return ok();
}

/// A part of a concatenation along its last axis, as [1, rows, its length].
std::optional<View> as_rows(const View& part, std::int64_t rows) {
  return reshaped(part, {1, rows, element_count(part.shape) / rows});
}

bool has_equal_rows(const Graph& graph, std::span<const View> constants, std::int64_t rows) {
  return rows == 1 || std::all_of(constants.begin(), constants.end(), [&](const View& part) {
           const std::vector<float> values = floats_of(graph, part);
           return std::equal(values.begin() + std::ssize(values) / rows, values.end(),
                             values.begin());
         });
}

/// The ends of each row of the step's left side, if it is multiplied by constants and its epilogue
/// has room for their share: the bias if that is the same in every row, and else the residual.
std::optional<Ends> ends_of_rows(const Graph& graph, const Node& node) {
  if (node.as<Matmul>() == nullptr || node.shape[0] != 1) {
    return std::nullopt;
  }
  const View& left = node.inputs[Matmul::kLeft];
  const View& bias = node.inputs[Epilogue::kBias];
  const Node& whole = graph.producer(left);
  const std::int64_t rows = left.shape[1];
  const std::optional<Ends> ends = ends_of(graph, whole);
  if (!ends || !left.dense() || !covers(left, element_count(whole.shape)) ||
      whole.shape[whole.axis] != left.shape[2] || dense_strides(whole.shape)[whole.axis] != 1 ||
      !graph.is_constant(node.inputs[Matmul::kRight]) ||
      (bias.present() && !graph.is_constant(bias)) ||
      !std::all_of(whole.inputs.begin(), whole.inputs.end(),
                   [&](const View& part) { return as_rows(part, rows).has_value(); })) {
    return std::nullopt;
  }
  const bool has_room = has_plain_epilogue(node) || (has_equal_rows(graph, ends->before, rows) &&
                                                     has_equal_rows(graph, ends->after, rows));
  return has_room ? ends : std::nullopt;
}

std::int64_t length_of(std::span<const View> parts, int axis) {
  std::int64_t length = 0;
  for (const View& part : parts) {
    length += part.shape[axis];
  }
  return length;
}

Status split_product(Graph& graph, NodeId id, const Ends& ends) {
  const Node& node = graph[id];
  const std::int64_t rows = node.shape[1];
  const int axis = graph.producer(node.inputs[Matmul::kLeft]).axis;
  const auto factors = [&](std::span<const View> parts, std::int64_t start) {
    return std::pair(*as_rows(side_by_side(graph, parts, axis), rows),
                     sliced(node.inputs[Matmul::kRight], 2, start, length_of(parts, axis)));
  };
  const std::int64_t start = length_of(ends.before, axis);
  const std::int64_t stop = start + length_of(ends.middle, axis);

  std::vector<View> inputs = node.inputs;
  View& bias = inputs[Epilogue::kBias];
  View& residual = inputs[Epilogue::kResidual];
  for (const auto& [parts, from] : {std::pair(ends.before, std::int64_t{0}), {ends.after, stop}}) {
    if (parts.empty()) {
      continue;
    }
    const auto [left, right] = factors(parts, from);
    if (has_equal_rows(graph, parts, rows)) {
      ACTUON_ASSIGN(const View sum,
                    graph.add_step(Matmul{}, {sliced(left, 1, 0, 1), right, bias, {}, {}}));
      bias = *reshaped(sum, {node.shape[2]});
    } else {
      ACTUON_ASSIGN(residual, graph.add_step(Matmul{}, {left, right, {}, {}, residual}));
    }
  }
  std::tie(inputs[Matmul::kLeft], inputs[Matmul::kRight]) = factors(ends.middle, start);
  ACTUON_ASSIGN(const View result, graph.add_step(node.op, std::move(inputs)));
  graph.rewrite(kPass, id, result);
  return ok();
}

/// Splits all readers of a weight or none, since the weight would otherwise be stored twice.
Status split_products(Graph& graph, NodeId weight) {
  if (graph[weight].kind != NodeKind::Constant) {
    return ok();
  }
  std::vector<std::pair<NodeId, Ends>> readers;
  std::pair<std::int64_t, std::int64_t> lengths;
  for (const Use& use : graph[weight].uses) {
    const std::optional<Ends> ends = ends_of_rows(graph, graph[use.node]);
    if (use.slot != Matmul::kRight || !ends) {
      return ok();
    }
    const int axis = graph.producer(graph[use.node].inputs[Matmul::kLeft]).axis;
    const std::pair own(length_of(ends->before, axis), length_of(ends->after, axis));
    if (std::exchange(lengths, own) != own && !readers.empty()) {
      return ok();
    }
    readers.emplace_back(use.node, *ends);
  }
  for (const auto& [id, ends] : readers) {
    ACTUON_TRY(split_product(graph, id, ends));
  }
  return ok();
}

}  // namespace

Status split_constant_parts(Graph& graph) {
  ACTUON_TRY(visit_in_order(graph, split_pointwise));
  ACTUON_TRY(visit_in_order(graph, split_products));
  return fold_constants(graph);
}

}  // namespace actuon::compiler
