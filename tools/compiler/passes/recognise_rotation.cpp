// However a rotary embedding is spelled, each half of a head comes out as a sum of two products, of
// the head's own two halves and a table each. That sum is what this pass looks for.
#include <array>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/passes/rotation.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// Halves are joined from few parts. Searching a long stack for each of its readers is quadratic.
constexpr std::size_t kMostParts = 16;

struct Signed {
  View view;
  bool negative = false;
};

/// A product, which is negative if one of its factors is.
using Term = std::array<Signed, 2>;
using Sum = std::array<Term, 2>;

/// The same elements in the part of a concatenation that holds them all, if one does.
std::optional<View> in_one_part(const Node& whole, const View& view) {
  const std::optional<View> places = indices_along(view, whole.shape, whole.axis);
  std::int64_t start = 0;
  for (View part : whole.inputs) {
    const std::int64_t stop = start + part.shape[whole.axis];
    if (places && places->offset >= start && places->end() <= stop) {
      part.offset -= start * part.strides[whole.axis];
      part.shape = whole.shape;
      return composed(view, part);
    }
    start = stop;
  }
  return std::nullopt;
}

/// Where the elements come from, before any concatenation and negation.
Signed origin_of(const Graph& graph, Signed value) {
  while (true) {
    const Node& node = graph.producer(value.view);
    const std::optional<Operation> operation = as_operation(node, 0);
    const bool negates = operation && operation->opcode == Opcode::Negate;
    std::optional<View> earlier;
    if (negates) {
      earlier = composed(value.view, operation->operand);
    } else if (node.kind == NodeKind::Concatenate && node.inputs.size() <= kMostParts) {
      earlier = in_one_part(node, value.view);
    }
    if (!earlier) {
      return value;
    }
    value = {*earlier, value.negative != negates};
  }
}

/// The two operands behind the elements, if they come from an operation of that kind. A difference
/// is a sum whose second operand is negative.
std::optional<std::array<Signed, 2>> operands_behind(const Graph& graph, const Signed& value,
                                                     Opcode opcode) {
  const std::optional<Operation> operation = as_operation(graph.producer(value.view), 0);
  const bool subtracts = operation && operation->opcode == Opcode::Subtract;
  if (!operation || (subtracts ? Opcode::Add : operation->opcode) != opcode) {
    return std::nullopt;
  }
  const std::optional<View> left = composed(value.view, operation->operand);
  const std::optional<View> right = composed(value.view, operation->other);
  if (!left || !right) {
    return std::nullopt;
  }
  const bool right_negative = opcode == Opcode::Add && value.negative != subtracts;
  return std::array{origin_of(graph, {*left, value.negative}),
                    origin_of(graph, {*right, right_negative})};
}

/// Nothing if a step on the way has another reader, which would need it computed as before.
std::optional<Sum> sum_behind(const Graph& graph, const View& half) {
  const Signed total = origin_of(graph, {half});
  const auto terms = operands_behind(graph, total, Opcode::Add);
  if (!terms || (total.view.buffer != half.buffer && graph.producer(total.view).uses.size() != 1)) {
    return std::nullopt;
  }
  Sum sum;
  for (std::size_t index = 0; index < sum.size(); ++index) {
    const Signed& term = (*terms)[index];
    const std::optional<Term> factors = operands_behind(graph, term, Opcode::Multiply);
    if (!factors || graph.producer(term.view).uses.size() != 1) {
      return std::nullopt;
    }
    sum[index] = *factors;
  }
  return sum;
}

/// What the term multiplies `half` by.
std::optional<Signed> cofactor_of(const Term& term, const View& half) {
  if (term[0].view != half && term[1].view != half) {
    return std::nullopt;
  }
  return Signed{term[term[0].view == half ? 1 : 0].view, term[0].negative != term[1].negative};
}

struct Rotation {
  std::array<View, 2> halves;
  /// By the half that it multiplies, and then by the half of the result.
  std::array<std::array<Signed, 2>, 2> tables;
};

std::optional<Rotation> rotation_of(const std::array<Sum, 2>& sums, const View& first) {
  const int last = first.shape.rank - 1;
  Rotation rotation{{first, first}};
  rotation.halves[1].offset += first.shape[last] * first.strides[last];
  for (std::size_t result = 0; result < sums.size(); ++result) {
    const Sum& sum = sums[result];
    const std::size_t leading = cofactor_of(sum[0], first) ? 0 : 1;
    const std::optional<Signed> of_first = cofactor_of(sum[leading], first);
    const std::optional<Signed> of_second = cofactor_of(sum[1 - leading], rotation.halves[1]);
    if (!of_first || !of_second) {
      return std::nullopt;
    }
    rotation.tables[0][result] = *of_first;
    rotation.tables[1][result] = *of_second;
  }
  return rotation;
}

std::optional<Rotation> match(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  const int last = node.shape.rank - 1;
  if (node.type != DType::F32 || last < 0 || last + kRotationAxes > kMaxRank ||
      node.shape[last] % 2 != 0 ||
      (node.kind == NodeKind::Concatenate ? node.axis != last : node.as<Pointwise>() == nullptr)) {
    return std::nullopt;
  }
  const std::int64_t half = node.shape[last] / 2;
  const std::optional<Sum> low = sum_behind(graph, sliced(graph.result_of(id), last, 0, half));
  const std::optional<Sum> high = sum_behind(graph, sliced(graph.result_of(id), last, half, half));
  if (!low || !high) {
    return std::nullopt;
  }
  for (const Term& term : *low) {
    for (const Signed& factor : term) {
      const View& view = factor.view;
      if (view.strides[last] == 1 && without_broadcast(view) == view) {
        if (std::optional<Rotation> rotation = rotation_of({*low, *high}, view)) {
          return rotation;
        }
      }
    }
  }
  return std::nullopt;
}

/// Brings each view to [..., heads, 1, half a head], with its axes in `order`. The heads are the
/// innermost axis that every table repeats along, so a lone head gets an axis like any others.
void arrange(Rotation& rotation, const Dims& order) {
  std::vector<View*> views;
  const int inner = order.rank - 2;
  bool has_heads = inner >= 0;
  for (std::size_t half = 0; half < 2; ++half) {
    views.push_back(&rotation.halves[half]);
    for (Signed& table : rotation.tables[half]) {
      views.push_back(&table.view);
      has_heads = has_heads && permuted(table.view, order).strides[inner] == 0;
    }
  }
  const Dims sizes = permuted(rotation.halves[0], order).shape;
  Dims shape;
  for (int axis = 0; axis <= inner; ++axis) {
    if (sizes[axis] > 1 || (has_heads && axis == inner)) {
      shape.push_back(sizes[axis]);
    }
  }
  if (!has_heads) {
    shape.push_back(1);
  }
  shape.push_back(1);
  shape.push_back(sizes[inner + 1]);
  for (View* view : views) {
    *view = *reshaped(permuted(*view, order), shape);
  }
}

/// The tables for the two halves of the result, one after the other. It repeats no element that it
/// need not, so all layers with the same positions build the same.
Result<View> add_table(Graph& graph, const std::array<Signed, 2>& tables) {
  Dims shape = tables[0].view.shape;
  for (int axis = 0; axis < shape.rank; ++axis) {
    if (tables[0].view.strides[axis] == 0 && tables[1].view.strides[axis] == 0) {
      shape[axis] = 1;
    }
  }
  shape[shape.rank - 2] = 2;

  Pointwise choice;
  const auto append = [&](const Instruction& instruction) {
    choice.code[choice.length] = instruction;
    return static_cast<std::uint8_t>(choice.length++);
  };
  std::vector<View> inputs;
  std::array<std::uint8_t, 2> halves{};
  for (std::size_t half = 0; half < tables.size(); ++half) {
    inputs.emplace_back(tables[half].view).shape = shape;
    const std::uint8_t read = append({Opcode::Input, static_cast<std::uint8_t>(half)});
    halves[half] = tables[half].negative ? append({Opcode::Negate, read}) : read;
  }
  inputs.push_back(*expanded(add_floats(graph, {2, 1}, std::array{1.0F, 0.0F}), shape));
  const std::uint8_t is_first = append({Opcode::Input, 2});
  append({.opcode = Opcode::Select, .left = halves[0], .right = halves[1], .condition = is_first});
  return graph.add_step(choice, std::move(inputs));
}

Status recognise(Graph& graph, NodeId id) {
  std::optional<Rotation> rotation = match(graph, id);
  if (!rotation) {
    return ok();
  }
  const Dims order = storage_order(rotation->halves[0]);
  if (order[order.rank - 1] != order.rank - 1) {
    return ok();
  }
  arrange(*rotation, order);
  std::vector<View> inputs{rotation->halves[0], rotation->halves[1]};
  for (const std::array<Signed, 2>& tables : rotation->tables) {
    ACTUON_ASSIGN(inputs.emplace_back(), add_table(graph, tables));
  }
  Dims shape = inputs.front().shape;
  shape[shape.rank - 2] = 2;
  for (View& input : inputs) {
    input = *expanded(input, shape);
  }
  ACTUON_ASSIGN(const View result, graph.add_step(kRotation, std::move(inputs)));
  const View in_order = *reshaped(result, permuted(graph.result_of(id), order).shape);
  graph.rewrite("recognise_rotation", id, permuted(in_order, inverse_permutation(order)));
  return ok();
}

}  // namespace

Status recognise_rotation(Graph& graph) {
  return visit_in_order(graph, recognise);
}

}  // namespace actuon::compiler
