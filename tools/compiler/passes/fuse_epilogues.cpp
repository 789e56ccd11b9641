#include <utility>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// The stages of an epilogue, in the order in which they apply.
enum class Stage { None, Bias, First, Gate, Residual, Last };

Stage last_stage(const Epilogue& epilogue, std::span<const View> inputs) {
  if (epilogue.last != Activation::None) {
    return Stage::Last;
  }
  if (inputs[Epilogue::kResidual].present()) {
    return Stage::Residual;
  }
  if (inputs[Epilogue::kGate].present()) {
    return Stage::Gate;
  }
  if (epilogue.first != Activation::None) {
    return Stage::First;
  }
  return inputs[Epilogue::kBias].present() ? Stage::Bias : Stage::None;
}

Activation activation_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::Relu:
      return Activation::Relu;
    case Opcode::Gelu:
      return Activation::Gelu;
    case Opcode::GeluTanh:
      return Activation::GeluTanh;
    case Opcode::Silu:
      return Activation::Silu;
    case Opcode::Mish:
      return Activation::Mish;
    case Opcode::Elu:
      return Activation::Elu;
    case Opcode::Tanh:
      return Activation::Tanh;
    case Opcode::Sigmoid:
      return Activation::Sigmoid;
    default:
      return Activation::None;
  }
}

/// Puts the operation in the first stage after all those in use, if one can hold it. `other` has
/// the step's own shape.
bool append(Opcode opcode, const View& other, bool may_be_bias, Epilogue& epilogue,
            std::span<View> inputs) {
  const Stage stage = last_stage(epilogue, inputs);
  const Activation activation = activation_of(opcode);
  if (activation != Activation::None && stage < Stage::Last) {
    (stage < Stage::First ? epilogue.first : epilogue.last) = activation;
  } else if (opcode == Opcode::Add && stage < Stage::Bias && may_be_bias && per_channel(other)) {
    inputs[Epilogue::kBias] = *per_channel(other);
  } else if (opcode == Opcode::Multiply && stage == Stage::None &&
             !inputs[Norm::kScale].present() && per_channel(other)) {
    // Only a norm can have that slot empty.
    inputs[Norm::kScale] = *per_channel(other);
  } else if (opcode == Opcode::Multiply && stage < Stage::Gate) {
    inputs[Epilogue::kGate] = other;
  } else if (opcode == Opcode::Add && stage < Stage::Residual) {
    inputs[Epilogue::kResidual] = other;
  } else {
    return false;
  }
  return true;
}

Status fuse(Graph& graph, NodeId id) {
  for (std::size_t slot = 0; slot < 2; ++slot) {
    const std::optional<Operation> operation = as_operation(graph[id], slot);
    if (!operation || !consumes_step(graph, operation->operand)) {
      continue;
    }
    const Node& layer = graph.producer(operation->operand);
    Operator op = layer.op;
    std::vector<View> inputs = layer.inputs;
    Epilogue* epilogue = epilogue_of(op);
    const std::optional<View> other =
        operation->other.present() ? aligned(operation->other, operation->operand, layer.shape)
                                   : View{};
    if (epilogue == nullptr || !other) {
      continue;
    }
    // A decoder's stream has one row. As a bias it would be exact, and its vocabulary float32.
    const bool may_be_bias = !graph.loop() || graph.is_constant(operation->other) ||
                             element_count(layer.shape) > layer.shape[layer.shape.rank - 1];
    if (append(operation->opcode, *other, may_be_bias, *epilogue, inputs)) {
      ACTUON_ASSIGN(const View result, graph.add_step(op, std::move(inputs)));
      graph.rewrite("fuse_epilogues", id, in_buffer(operation->operand, result.buffer));
      break;
    }
  }
  return ok();
}

}  // namespace

Status fuse_epilogues(Graph& graph) {
  return visit_in_order(graph, fuse);
}

}  // namespace actuon::compiler
