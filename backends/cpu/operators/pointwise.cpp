// An interpreter whose registers are blocks of elements, so that choosing an instruction costs
// little beside carrying it out.
#include <algorithm>
#include <array>

#include "backends/cpu/operators/elements.h"
#include "backends/cpu/operators/operators.h"

namespace actuon::cpu {
namespace {

// A multiple of 3, so that the constants of an image's channels are the same in every block.
constexpr Index kBlock = 384;
// Runs are loaded and stored in whole vectors.
constexpr Index kRegisterFloats = kBlock + kMaxLanes;

/// An operand, counted through in the order in which the output lies in memory.
struct Operand {
  Operand() = default;
  Operand(const View& view, const View& output, const Context& context)
      : data(context.bytes(view)),
        type(view.type),
        layout(in_memory_order(view, output), 0, view.shape.rank),
        repeats(kBlock % layout.period() == 0) {}

  Floats floats() const { return {data, type}; }

  std::byte* data = nullptr;
  DType type = DType::F32;
  Layout layout;
  bool repeats = false;  ///< Whether it is the same in every block.
};

struct PointwiseJob {
  const Kernels& kernels;
  std::span<const Instruction> code;
  std::array<Operand, Pointwise::kMaxInputs> inputs;
  Results output;
  Layout output_layout;
  Blocks tasks;

  void run(Index task, float* registers) const {
    const Range share = tasks[task];
    for (Index first = share.first; first < share.end(); first += kBlock) {
      const Range block{first, std::min(kBlock, share.end() - first)};
      float* result = registers;
      for (const Instruction& instruction : code) {
        if (first == share.first || !is_same_in_every_block(instruction)) {
          execute(instruction, block, registers, result);
        }
        result += kRegisterFloats;
      }
      store(result - kRegisterFloats, block);
    }
  }

  bool is_same_in_every_block(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::Input) {
      return inputs[instruction.left].repeats;
    }
    return instruction.opcode == Opcode::Constant;
  }

  void execute(const Instruction& instruction, Range block, const float* registers,
               float* result) const {
    if (instruction.opcode == Opcode::Input) {
      load(inputs[instruction.left], block, result);
    } else if (instruction.opcode == Opcode::Constant) {
      std::fill_n(result, padded(block.count), instruction.constant);
    } else {
      const int arity = arity_of(instruction.opcode);
      const Index right = arity >= 2 ? instruction.right : 0;
      const Index condition = arity == 3 ? instruction.condition : 0;
      kernels.evaluate(instruction.opcode, registers + instruction.left * kRegisterFloats,
                       registers + right * kRegisterFloats, registers + condition * kRegisterFloats,
                       result, block.count);
    }
  }

  void load(const Operand& input, Range block, float* values) const {
    const Index distinct =
        input.repeats ? std::min(input.layout.period(), block.count) : block.count;
    load_runs(input, {block.first, distinct}, values);
    for (Index done = distinct; done < block.count; done *= 2) {
      std::copy_n(values, std::min(done, block.count - done), values + done);
    }
  }

  void load_runs(const Operand& input, Range block, float* values) const {
    if (input.type != DType::I32) {
      input.layout.for_each_batch(block, [&](Index done, const Runs& runs) {
        kernels.read_runs(input.floats(), runs, values + done);
      });
      return;
    }
    input.layout.for_each_run(block, [&](Index done, Layout::Run run) {
      const auto* source = reinterpret_cast<const std::int32_t*>(input.data) + run.offset;
      for (Index index = 0; index < run.count; ++index) {
        values[done + index] = float_of_integer(source[index * input.layout.stride()]);
      }
    });
  }

  void store(const float* values, Range block) const {
    if (output.type != DType::I32) {
      output_layout.for_each_batch(block, [&](Index done, const Runs& runs) {
        kernels.write_runs(values + done, {output.data, output.type}, runs);
      });
      return;
    }
    output_layout.for_each_run(block, [&](Index done, Layout::Run run) {
      output.write(values + done, run.offset, output_layout.stride(), run.count, kernels);
    });
  }
};

/// A large step has longer tasks, since each loads the inputs that repeat.
Blocks tasks_of(Index elements) {
  return {elements, round_up(std::clamp(elements / 8, kTaskElements, 4 * kTaskElements), kBlock)};
}

}  // namespace

ScratchNeeds scratch_needs(const Pointwise& op, const Step& /*step*/, const Machine& /*machine*/) {
  return {.thread = op.length * kRegisterFloats};
}

Status run(const Pointwise& op, const Step& step, const Context& context) {
  PointwiseJob job{.kernels = context.machine.kernels,
                   .code = op.instructions(),
                   .output = Results(step.output, context),
                   .output_layout = Operand(step.output, step.output, context).layout,
                   .tasks = tasks_of(element_count(step.output.shape))};
  for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
    job.inputs[slot] = Operand(step.inputs[slot], step.output, context);
  }
  return context.pool.run(job, job.tasks.count());
}

}  // namespace actuon::cpu
