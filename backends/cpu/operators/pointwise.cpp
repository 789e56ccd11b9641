// An interpreter whose registers are blocks of elements, so that choosing an instruction costs
// little beside carrying it out.
#include <algorithm>
#include <array>

#include "backends/cpu/operators/operators.h"
#include "platform/half.h"

namespace actuon::cpu {
namespace {

// A multiple of 3, so that the constants of an image's channels are the same in every block.
constexpr Index kBlock = 384;

/// An operand, counted through in the order in which the output lies in memory.
struct Operand {
  Operand() = default;
  Operand(const View& view, const View& output, const Context& context)
      : data(context.bytes(view)),
        type(view.type),
        layout(in_memory_order(view, output), 0, view.shape.rank) {}

  std::byte* data = nullptr;
  DType type = DType::F32;
  Layout layout;
};

template <typename Element, typename Convert>
void load_run(const Operand& operand, Layout::Run run, float* target, Convert convert) {
  const Element* source = reinterpret_cast<const Element*>(operand.data) + run.offset;
  const Index stride = operand.layout.stride();
  for (Index index = 0; index < run.count; ++index) {
    target[index] = convert(source[index * stride]);
  }
}

template <typename Element, typename Convert>
void store_run(const Operand& operand, Layout::Run run, const float* source, Convert convert) {
  Element* target = reinterpret_cast<Element*>(operand.data) + run.offset;
  const Index stride = operand.layout.stride();
  for (Index index = 0; index < run.count; ++index) {
    target[index * stride] = convert(source[index]);
  }
}

struct PointwiseJob {
  const Kernels& kernels;
  std::span<const Instruction> code;
  std::array<Operand, Pointwise::kMaxInputs> inputs;
  Operand output;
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
        result += kBlock;
      }
      store(result - kBlock, block);
    }
  }

  bool is_same_in_every_block(const Instruction& instruction) const {
    if (instruction.opcode == Opcode::Input) {
      return kBlock % inputs[instruction.left].layout.period() == 0;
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
      const Index right = arity_of(instruction.opcode) == 2 ? instruction.right : 0;
      kernels.evaluate(instruction.opcode, registers + instruction.left * kBlock,
                       registers + right * kBlock, result, block.count);
    }
  }

  void load(const Operand& input, Range block, float* values) const {
    const bool adjacent = input.layout.stride() == 1;
    input.layout.for_each_run(block, [&](Index done, Layout::Run run) {
      float* target = values + done;
      if (input.type == DType::F32) {
        const float* source = reinterpret_cast<const float*>(input.data) + run.offset;
        kernels.copy_rows({source, 0, input.layout.stride()}, {target, 0}, 1, run.count);
      } else if (input.type == DType::F16) {
        load_run<std::uint16_t>(input, run, target, f16_to_float);
      } else if (input.type == DType::BF16) {
        load_run<std::uint16_t>(input, run, target, bf16_to_float);
      } else if (adjacent) {
        const auto* source = reinterpret_cast<const std::uint8_t*>(input.data) + run.offset;
        kernels.widen_bytes(source, target, run.count);
      } else {
        load_run<std::uint8_t>(input, run, target, [](float byte) { return byte; });
      }
    });
  }

  void store(const float* values, Range block) const {
    const bool adjacent = output.layout.stride() == 1;
    output.layout.for_each_run(block, [&](Index done, Layout::Run run) {
      const float* source = values + done;
      if (output.type == DType::F16) {
        store_run<std::uint16_t>(output, run, source, float_to_f16);
      } else if (output.type == DType::BF16) {
        store_run<std::uint16_t>(output, run, source, float_to_bf16);
      } else if (adjacent) {
        float* target = reinterpret_cast<float*>(output.data) + run.offset;
        kernels.copy_rows({source, 0, 1}, {target, 0}, 1, run.count);
      } else {
        store_run<float>(output, run, source, [](float value) { return value; });
      }
    });
  }
};

}  // namespace

ScratchNeeds scratch_needs(const Pointwise& op, const Step& /*step*/, const Machine& /*machine*/) {
  return {.thread = op.length * kBlock};
}

Status run(const Pointwise& op, const Step& step, const Context& context) {
  PointwiseJob job{
      .kernels = context.machine.kernels,
      .code = op.instructions(),
      .output = Operand(step.output, step.output, context),
      .tasks = {element_count(step.output.shape), round_up(4 * kTaskElements, kBlock)}};
  for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
    job.inputs[slot] = Operand(step.inputs[slot], step.output, context);
  }
  return context.pool.run(job, job.tasks.count());
}

}  // namespace actuon::cpu
