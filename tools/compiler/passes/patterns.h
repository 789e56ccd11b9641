// What several passes look for.
#pragma once

#include <optional>

#include "tools/compiler/graph.h"

namespace actuon::compiler {

/// Calls `visit` on each node of the present order, but for those that an earlier call removed.
Status visit_in_order(Graph& graph, Status (*visit)(Graph&, NodeId));

/// What `fold_constants` does for one node.
Status fold_if_constant(Graph& graph, NodeId id);

/// Folds the constants that a pass has described by steps. What the iterations of a loop describe
/// alike is computed once.
Status fold_new_constants(Graph& graph);

/// Whether `operand` is the only use of a step, and reaches each element of it once.
bool consumes_step(const Graph& graph, const View& operand);

/// The step behind `operand`, if nothing else uses it and `operand` reads it in its own order.
const Node* step_behind(const Graph& graph, const View& operand);

/// Whether every user of the node could read its result from `layout`, a view of the node's shape.
bool is_readable_in(const Graph& graph, NodeId id, const View& layout);

/// Matmul and its like are fast only where they write each row in one piece.
bool writes_well(const Node& node, const View& storage);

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

/// Whether the node is a matmul with no epilogue at all.
bool is_bare_matmul(const Node& node);

/// A score or mask of this or less is how a model says that a query is not to see a key.
constexpr float kMasked = -1e9F;

}  // namespace actuon::compiler
