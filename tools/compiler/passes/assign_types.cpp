#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/overflow.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/precision.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

bool has_epilogue(const Node& node) {
  return node.kind == NodeKind::Step && epilogue_of(node.op) != nullptr;
}

bool overflows_float16(float value) {
  // Halfway from the largest float16 to the next power of two.
  return std::isfinite(value) && std::fabs(value) >= 65520;
}

/// Whether the step looks up rows of a table so long that it weighs like a model's matrices. The
/// exporter's yardstick rounds the same tables.
bool reads_vocabulary(const Graph& graph, const Node& node) {
  constexpr std::int64_t kLeastRows = 1024;
  if (node.as<Gather>() == nullptr) {
    return false;
  }
  const View& table = node.inputs[Gather::kData];
  return graph.is_constant(table) && table.shape[1] >= kLeastRows && table.shape[2] > 1 &&
         node.inputs[Gather::kIndices].strides[2] == 0;
}

/// By node: whether its users are best served by a 16-bit result.
std::vector<bool> wanted_narrow(const Graph& graph, const std::vector<bool>& exact) {
  std::vector<bool> wanted(graph.size());
  const std::vector<NodeId> order = graph.order();
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const std::vector<Use>& uses = graph[*id].uses;
    wanted[*id] = !exact[*id] && std::any_of(uses.begin(), uses.end(), [&](const Use& use) {
      const Node& user = graph[use.node];
      const Role role = role_of(user, use.slot);
      // A gate or a shortcut that serves one 16-bit result. A residual stream has other readers.
      const bool side_branch =
          uses.size() == 1 && has_epilogue(user) && use.slot >= Epilogue::kGate;
      return role == Role::Factor || (wanted[use.node] && (role == Role::Carried || side_branch));
    });
  }
  return wanted;
}

/// Whether the node's values only ever move: into products, or into the output `next`.
bool only_feeds_factors(const Graph& graph, NodeId id, NodeId next) {
  return std::ranges::all_of(graph[id].uses, [&](const Use& use) {
    const Node& user = graph[use.node];
    if (user.kind == NodeKind::Output) {
      return use.node == next;
    }
    const Role role = role_of(user, use.slot);
    return role == Role::Factor ||
           (role == Role::Carried && only_feeds_factors(graph, use.node, next));
  });
}

/// A cache of keys or values loses nothing in the type of the products that read it.
void narrow_variables(Graph& graph) {
  for (std::size_t index = 0; graph.loop() && index < graph.loop()->variables.size(); ++index) {
    const Loop::Variable& variable = graph.loop()->variables[index];
    if (graph[variable.next].type == DType::F32 && graph[variable.last].uses.empty() &&
        only_feeds_factors(graph, variable.current, variable.next)) {
      const std::array nodes{variable.initial, variable.current, variable.next};
      graph.retype_state("assign_types", nodes, graph.product_type());
    }
  }
  for (const auto& [current, next] : graph.residents()) {
    if (only_feeds_factors(graph, current, next)) {
      graph.retype_state("assign_types", std::array{current, next}, graph.product_type());
    }
  }
}

Operator with_result(Operator op, DType type) {
  if (Epilogue* epilogue = epilogue_of(op)) {
    epilogue->result = type;
  } else if (auto* expression = std::get_if<Pointwise>(&op)) {
    expression->result = type;
  } else if (auto* reduction = std::get_if<Reduce>(&op)) {
    reduction->result = type;
  }
  return op;
}

class Assignment {
 public:
  explicit Assignment(Graph& graph)
      : graph_(graph),
        narrow_(graph.product_type()),
        exact_(exact_results(graph)),
        wanted_(wanted_narrow(graph, exact_)) {}

  Status run() {
    for (const NodeId id : graph_.order()) {
      const Node& node = graph_[id];
      const bool computes = node.kind == NodeKind::Step || node.kind == NodeKind::Concatenate;
      if (computes && node.type == DType::F32) {
        ACTUON_TRY(retype(id));
      } else if (node.kind == NodeKind::Output && node.inputs[0].type != node.type) {
        ACTUON_ASSIGN(const View value, converted(node.inputs[0], node.type, node));
        graph_.convert_output(id, value);
      }
    }
    return ok();
  }

 private:
  /// The node's producers have their final types by now.
  Status retype(NodeId id) {
    const Node& node = graph_[id];
    const DType type = result_type(id);
    std::vector<View> inputs = node.inputs;
    for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
      if (inputs[slot].present() && is_float(inputs[slot].type)) {
        ACTUON_ASSIGN(inputs[slot], converted(inputs[slot], operand_type(node, slot, type), node));
      }
    }
    if (type == node.type && inputs == node.inputs) {
      return ok();
    }
    View result;
    if (node.kind == NodeKind::Concatenate) {
      result = graph_.add_concatenation(std::move(inputs), node.axis);
    } else {
      ACTUON_ASSIGN(result, graph_.add_step(with_result(node.op, type), std::move(inputs)));
    }
    // The output is no step that could be given a converted operand.
    if (std::ranges::any_of(node.uses, [&](const Use& use) {
          return graph_[use.node].kind == NodeKind::Output && graph_[use.node].type == DType::F32;
        })) {
      ACTUON_ASSIGN(result, converted(result, DType::F32, node));
    }
    graph_.rewrite("assign_types", id, result);
    return ok();
  }

  DType result_type(NodeId id) const {
    const Node& node = graph_[id];
    if (node.as<Attention>() != nullptr) {
      return narrow_;
    }
    if (exact_[id] || node.as<Softmax>() != nullptr || node.as<Random>() != nullptr) {
      return DType::F32;
    }
    return wanted_[id] || continues_narrow(node) || reads_vocabulary(graph_, node) ? narrow_
                                                                                   : DType::F32;
  }

  /// Whether all that the node carries, or the residual that it adds to, is 16-bit already.
  /// Libraries want a residual and its sum in one type; a sum that goes on as a stream is spared.
  bool continues_narrow(const Node& node) const {
    if (has_epilogue(node)) {
      return node.uses.size() == 1 && node.inputs[Epilogue::kResidual].type == narrow_;
    }
    bool carries = false;
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      if (role_of(node, slot) == Role::Carried) {
        if (node.inputs[slot].type != narrow_) {
          return false;
        }
        carries = true;
      }
    }
    return carries;
  }

  DType operand_type(const Node& node, std::size_t slot, DType result) const {
    switch (role_of(node, slot)) {
      case Role::Factor:
        return narrow_;
      case Role::Carried:
        return result;
      case Role::AnyFloat:
        return node.inputs[slot].type;
      case Role::Exact:
        break;
    }
    return DType::F32;
  }

  /// The same view of a copy of its node in `type`, which all who need that type share.
  Result<View> converted(View operand, DType type, const Node& user) {
    if (operand.type == type) {
      return operand;
    }
    twins_.resize(graph_.size(), kNoBuffer);
    NodeId& twin = twins_[operand.buffer];
    if (twin == kNoBuffer) {
      const View whole = graph_.result_of(operand.buffer);
      const Pointwise cast{.code = {{{Opcode::Input, 0}}}, .length = 1, .result = type};
      ACTUON_ASSIGN(const View copy, graph_.is_constant(whole) ? add_rounded_constant(whole, user)
                                                               : graph_.add_step(cast, {whole}));
      twin = copy.buffer;
    }
    operand.type = type;
    return in_buffer(operand, twin);
  }

  Result<View> add_rounded_constant(const View& whole, const Node& user) {
    const SharedData data = data_of(graph_, whole);
    if (narrow_ == DType::F16) {
      if (const std::optional<float> value = find_element(*data, overflows_float16)) {
        return constant_overflow(*value, user.origin.settled(), graph_.sources());
      }
    }
    return graph_.add_constant(whole.shape, rounded_data(data, narrow_));
  }

  Graph& graph_;
  DType narrow_;
  // These two describe the nodes that the pass found, not those that it adds.
  std::vector<bool> exact_;
  std::vector<bool> wanted_;
  std::vector<NodeId> twins_;  ///< By node: its copy in the other type, if one was made.
};

}  // namespace

Status assign_types(Graph& graph) {
  if (graph.product_type() == DType::F32) {
    return ok();
  }
  narrow_variables(graph);
  return Assignment(graph).run();
}

}  // namespace actuon::compiler
