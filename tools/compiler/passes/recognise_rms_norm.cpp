#include <cmath>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// The operation that gives `operand` and nothing else, seen from its operand `slot`.
std::optional<Operation> operation_behind(const Graph& graph, const View& operand, Opcode opcode,
                                          std::size_t slot = 0) {
  const Node* node = step_behind(graph, operand);
  const std::optional<Operation> operation =
      node != nullptr ? as_operation(*node, slot) : std::nullopt;
  return operation && operation->opcode == opcode ? operation : std::nullopt;
}

/// Whether `operand` is the mean square of each row of `rows`.
bool is_mean_square(const Graph& graph, const View& operand, const View& rows) {
  const Node* mean = step_behind(graph, operand);
  if (mean == nullptr || mean->op != Operator(Reduce{ReduceKind::Mean})) {
    return false;
  }
  const View& lines = mean->inputs.front();
  const std::optional<Operation> square = operation_behind(graph, lines, Opcode::Multiply);
  return square && square->operand == square->other &&
         lines.shape == Dims{rows.shape[1], rows.shape[2], 1} &&
         reshaped(square->operand, rows.shape) == rows;
}

/// The epsilon, if `operand` is `sqrt(mean square + epsilon)` of each row of `rows`.
std::optional<float> epsilon_under_root(const Graph& graph, const View& operand, const View& rows) {
  const std::optional<Operation> root = operation_behind(graph, operand, Opcode::Sqrt);
  for (std::size_t slot = 0; root && slot < 2; ++slot) {
    const std::optional<Operation> sum = operation_behind(graph, root->operand, Opcode::Add, slot);
    const std::optional<float> epsilon = sum ? scalar_of(graph, sum->other) : std::nullopt;
    if (epsilon && std::isfinite(*epsilon) && *epsilon >= 0 &&
        is_mean_square(graph, sum->operand, rows)) {
      return epsilon;
    }
  }
  return std::nullopt;
}

/// The epsilon, if the operation divides each row of `rows` by its root mean square.
std::optional<float> epsilon_of(const Graph& graph, const Operation& scaling, const View& rows) {
  const std::optional<View> factors = reshaped(scaling.other, rows.shape);
  if (!factors || factors->strides[2] != 0) {
    return std::nullopt;
  }
  const View by_row = sliced(*factors, 2, 0, 1);
  if (scaling.opcode == Opcode::Divide) {
    return epsilon_under_root(graph, by_row, rows);
  }
  const std::optional<Operation> inverse = operation_behind(graph, by_row, Opcode::Divide);
  return scaling.opcode == Opcode::Multiply && inverse && scalar_of(graph, inverse->operand) == 1.0F
             ? epsilon_under_root(graph, inverse->other, rows)
             : std::nullopt;
}

Status recognise(Graph& graph, NodeId id) {
  const Dims shape = graph[id].shape;
  for (std::size_t slot = 0; shape.rank > 0 && slot < 2; ++slot) {
    const std::optional<Operation> scaling = as_operation(graph[id], slot);
    if (!scaling || !scaling->other.present()) {
      continue;
    }
    const std::int64_t channels = shape[shape.rank - 1];
    const std::optional<View> rows =
        reshaped(scaling->operand, {1, element_count(shape) / channels, channels});
    if (const auto epsilon = rows ? epsilon_of(graph, *scaling, *rows) : std::nullopt) {
      ACTUON_ASSIGN(const View result,
                    graph.add_step(Norm{NormKind::Rms, *epsilon}, {*rows, {}, {}, {}, {}}));
      graph.rewrite("recognise_rms_norm", id, *reshaped(result, shape));
      break;
    }
  }
  return ok();
}

}  // namespace

Status recognise_rms_norm(Graph& graph) {
  return visit_in_order(graph, recognise);
}

}  // namespace actuon::compiler
