#include <algorithm>
#include <bit>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// Writes out a pointwise node anew, with its scalars and one of its producers inlined, and each
/// distinct input and instruction once.
class Fusion {
 public:
  /// `inlined` may be `kNoBuffer`.
  Fusion(const Graph& graph, const Node& node, NodeId inlined) : graph_(graph), inlined_(inlined) {
    expression_.result = node.type;
    append_expression(*node.as<Pointwise>(), node.inputs);
  }

  /// Whether every view composed, and the result is within the operator's limits.
  bool succeeded() const {
    return !failed_ && !inputs_.empty() && inputs_.size() <= Pointwise::kMaxInputs;
  }
  const Pointwise& expression() const { return expression_; }
  const std::vector<View>& inputs() const { return inputs_; }

 private:
  // Each gives the number of the instruction that holds the result.

  std::uint8_t append_expression(const Pointwise& expression, std::span<const View> operands) {
    std::vector<std::uint8_t> numbers;
    for (Instruction instruction : expression.instructions()) {
      if (instruction.opcode == Opcode::Input) {
        numbers.push_back(append_operand(operands[instruction.left]));
        continue;
      }
      const int arity = arity_of(instruction.opcode);
      instruction.left = arity >= 1 ? numbers[instruction.left] : 0;
      instruction.right = arity >= 2 ? numbers[instruction.right] : 0;
      instruction.condition = arity == 3 ? numbers[instruction.condition] : 0;
      numbers.push_back(append_instruction(instruction));
    }
    return numbers.back();
  }

  std::uint8_t append_operand(const View& operand) {
    if (operand.buffer == inlined_) {
      return append_producer(operand);
    }
    if (const std::optional<float> scalar = scalar_of(graph_, operand)) {
      return append_instruction({.opcode = Opcode::Constant, .constant = *scalar});
    }
    const auto slot = std::find(inputs_.begin(), inputs_.end(), operand) - inputs_.begin();
    if (slot == std::ssize(inputs_)) {
      inputs_.push_back(operand);
    }
    return append_instruction({Opcode::Input, static_cast<std::uint8_t>(slot)});
  }

  std::uint8_t append_producer(const View& operand) {
    const Node& producer = graph_.producer(operand);
    std::vector<View> operands;
    for (const View& input : producer.inputs) {
      const std::optional<View> view = composed(operand, input);
      if (!view) {
        failed_ = true;
        return 0;
      }
      operands.push_back(*view);
    }
    return append_expression(*producer.as<Pointwise>(), operands);
  }

  std::uint8_t append_instruction(const Instruction& instruction) {
    for (int number = 0; number < expression_.length; ++number) {
      // By bits, since zero and minus zero compare equal.
      if (std::bit_cast<std::uint32_t>(expression_.code[number].constant) ==
              std::bit_cast<std::uint32_t>(instruction.constant) &&
          expression_.code[number] == instruction) {
        return static_cast<std::uint8_t>(number);
      }
    }
    if (expression_.length == Pointwise::kMaxInstructions) {
      failed_ = true;
      return 0;
    }
    expression_.code[expression_.length] = instruction;
    return static_cast<std::uint8_t>(expression_.length++);
  }

  const Graph& graph_;
  NodeId inlined_;
  Pointwise expression_;
  std::vector<View> inputs_;
  bool failed_ = false;
};

/// Computing a scalar again for each of this many elements costs less than a launch.
constexpr std::int64_t kMostScalarRepeats = 4096;

/// Whether inlining the producer removes it, and computes none of its elements more often, unless
/// it has only one.
bool is_worth_inlining(const Graph& graph, NodeId user, const View& operand) {
  const Node& producer = graph.producer(operand);
  const std::int64_t elements = element_count(producer.shape);
  return producer.as<Pointwise>() != nullptr && producer.type == DType::F32 &&
         element_count(operand.shape) <= (elements == 1 ? kMostScalarRepeats : elements) &&
         std::all_of(producer.uses.begin(), producer.uses.end(),
                     [&](const Use& use) { return use.node == user; });
}

/// A fusion that inlines one producer or, failing that, some scalars.
std::optional<Fusion> next_fusion(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  for (const View& input : node.inputs) {
    if (is_worth_inlining(graph, id, input)) {
      if (Fusion fusion(graph, node, input.buffer); fusion.succeeded()) {
        return fusion;
      }
    }
  }
  if (Fusion fusion(graph, node, kNoBuffer);
      fusion.succeeded() && fusion.inputs().size() < node.inputs.size()) {
    return fusion;
  }
  return std::nullopt;
}

Status fuse(Graph& graph, NodeId id) {
  while (graph[id].as<Pointwise>() != nullptr) {
    const std::optional<Fusion> fusion = next_fusion(graph, id);
    if (!fusion) {
      break;
    }
    ACTUON_ASSIGN(const View result, graph.add_step(fusion->expression(), fusion->inputs()));
    graph.rewrite("fuse_pointwise", id, result);
    id = result.buffer;
  }
  return ok();
}

}  // namespace

Status fuse_pointwise(Graph& graph) {
  return visit_in_order(graph, fuse);
}

}  // namespace actuon::compiler
