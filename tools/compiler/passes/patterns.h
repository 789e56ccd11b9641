// What several passes look for.
#pragma once

#include <optional>

#include "tools/compiler/graph.h"

namespace actuon::compiler {

/// Calls `visit` on each node of the present order, but for those that an earlier call removed.
Status visit_in_order(Graph& graph, Status (*visit)(Graph&, NodeId));

/// Whether `operand` is the only use of a step, and reaches each element of it once.
bool consumes_step(const Graph& graph, const View& operand);

/// A pointwise step of one operation on float32 operands, seen from one of them.
struct Operation {
  Opcode opcode = Opcode::Add;
  View operand;
  View other;  ///< Absent for a unary operation.
};

/// Seen from operand `slot`. Nothing if the operation does not commute and that is the second.
std::optional<Operation> as_operation(const Node& node, std::size_t slot);

/// Whether the epilogue of a matmul, convolution or norm adds at most a bias.
bool has_plain_epilogue(const Node& node);

}  // namespace actuon::compiler
