#include "backends/reference/elements.h"
#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {
namespace {

using Results = std::array<float, Pointwise::kMaxInstructions>;

double execute(const Instruction& instruction, const Results& results, const Call& call,
               const Dims& index) {
  const int arity = arity_of(instruction.opcode);
  const double left = arity >= 1 ? results[instruction.left] : 0;
  const double right = arity >= 2 ? results[instruction.right] : 0;
  switch (instruction.opcode) {
    case Opcode::Input: {
      const View& view = call.step.inputs[instruction.left];
      return load_element(view.type, call.input_buffers[instruction.left], place_of(view, index));
    }
    case Opcode::Constant:
      break;
    case Opcode::Add:
      return left + right;
    case Opcode::Subtract:
      return left - right;
    case Opcode::Multiply:
      return left * right;
    case Opcode::Divide:
      return left / right;
    case Opcode::Maximum:
      return maximum(left, right);
    case Opcode::Minimum:
      return minimum(left, right);
    case Opcode::Negate:
      return -left;
    case Opcode::Abs:
      return std::abs(left);
    case Opcode::Exp:
      return std::exp(left);
    case Opcode::Log:
      return std::log(left);
    case Opcode::Sqrt:
      return std::sqrt(left);
    case Opcode::Tanh:
      return std::tanh(left);
    case Opcode::Sigmoid:
      return sigmoid(left);
    case Opcode::Relu:
      return activate(Activation::Relu, left);
    case Opcode::Gelu:
      return activate(Activation::Gelu, left);
    case Opcode::GeluTanh:
      return activate(Activation::GeluTanh, left);
    case Opcode::Silu:
      return activate(Activation::Silu, left);
  }
  return instruction.constant;
}

}  // namespace

void compute(const Pointwise& pointwise, const Call& call) {
  Results results{};
  for_each_index(call.output_shape(), [&](const Dims& index) {
    for (int line = 0; line < pointwise.length; ++line) {
      results[line] = static_cast<float>(execute(pointwise.code[line], results, call, index));
    }
    store_element(pointwise.result, call.output_buffer, place_of(call.step.output, index),
                  results[pointwise.length - 1]);
  });
}

}  // namespace actuon::reference
