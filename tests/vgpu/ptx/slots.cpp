// PTX has a fresh register for nearly every value, which would spread a warp over megabytes.
// Temporaries therefore share slots. A temporary is a register that is used between one label and
// the next only, and is first written there without a guard. It can never be read before it is
// written, so sharing hides no read of an undefined register.

#include "tests/vgpu/ptx/body.h"

namespace actuon::vgpu {
namespace {

constexpr std::uint32_t kUnset = UINT32_MAX;

struct Usage {
  std::uint32_t region = kUnset;
  std::uint32_t last_instruction = 0;
  std::uint32_t slot = kUnset;
  bool temporary = false;
};

/// Visits the operands that are read, then those that are written.
template <typename Visit>
void for_each_operand(Instruction& instruction, Visit visit) {
  if (instruction.guarded) {
    visit(instruction.guard, false);
  }
  for (Operand& accumulator : instruction.accumulators) {
    visit(accumulator, false);
  }
  for (const bool written : {false, true}) {
    for (int index = 0; index < instruction.operand_count; ++index) {
      if (instruction.writes(index) == written) {
        visit(instruction.operands[index], written);
      }
    }
  }
}

std::vector<Usage> find_usages(Kernel& kernel, std::uint32_t register_count) {
  std::vector<bool> labelled(kernel.code.size());
  for (const std::uint32_t target : kernel.targets) {
    labelled[target] = true;
  }
  std::vector<Usage> usages(register_count);
  std::uint32_t region = 0;
  for (std::uint32_t index = 0; index < kernel.code.size(); ++index) {
    region += labelled[index] ? 1 : 0;
    for_each_operand(kernel.code[index], [&](const Operand& operand, bool written) {
      Usage& usage = usages[operand.slot];
      if (usage.region == kUnset) {
        usage.region = region;
        usage.temporary = written && !kernel.code[index].guarded;
      }
      usage.temporary = usage.temporary && usage.region == region;
      usage.last_instruction = index;
    });
  }
  return usages;
}

}  // namespace

void assign_slots(Kernel& kernel, std::uint32_t register_count) {
  std::vector<Usage> usages = find_usages(kernel, register_count);
  std::vector<std::uint32_t> free_slots[2];  // For narrow and for 64-bit registers.
  kernel.slot_count = kScratchSlots;

  const auto assign = [&](Operand& operand) -> Usage& {
    Usage& usage = usages[operand.slot];
    std::vector<std::uint32_t>& pool = free_slots[operand.bytes / 8];
    if (usage.slot == kUnset && usage.temporary && !pool.empty()) {
      usage.slot = pool.back();
      pool.pop_back();
    } else if (usage.slot == kUnset) {
      usage.slot = kernel.slot_count;
      kernel.slot_count += 1 + operand.bytes / 8;
    }
    operand.slot = usage.slot;
    return usage;
  };

  for (Preset& preset : kernel.presets) {
    assign(preset.operand);
  }
  std::vector<Operand> ended;
  for (std::uint32_t index = 0; index < kernel.code.size(); ++index) {
    for_each_operand(kernel.code[index], [&](Operand& operand, bool /*written*/) {
      Usage& usage = assign(operand);
      if (usage.temporary && usage.last_instruction == index) {
        usage.temporary = false;
        ended.push_back(operand);
      }
    });
    for (const Operand operand : ended) {
      free_slots[operand.bytes / 8].push_back(operand.slot);
    }
    ended.clear();
  }
}

}  // namespace actuon::vgpu
