// Branches and barriers.

#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/machine/block.h"

namespace actuon::vgpu {
namespace {

void branch(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.jump(lanes, instruction.target);
}

Handler decode_branch(Decoder& decoder) {
  decoder.take("uni");
  decoder.targets();
  return branch;
}

void branch_by_index(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.require_defined(instruction.operands[0], lanes, "the branch index");
  const std::uint32_t* indices = warp.values<std::uint32_t>(instruction.operands[0]);
  while (lanes != 0) {
    const std::uint32_t index = indices[first_lane(lanes)];
    if (index >= instruction.variant) {
      warp.fault(first_lane(lanes), CUDA_ERROR_INVALID_PC,
                 format("expected a branch index below %u, got %u", instruction.variant, index));
    }
    LaneMask same = 0;
    for (const int lane : EachLane{lanes}) {
      same |= indices[lane] == index ? kLaneBits[lane] : 0;
    }
    warp.jump(same, instruction.target + index);
    lanes &= ~same;
  }
}

Handler decode_branch_by_index(Decoder& decoder) {
  decoder.take_one({"idx"});
  decoder.take("uni");
  decoder.input(kU32);
  decoder.targets();
  return branch_by_index;
}

Handler decode_exit(Decoder& /*decoder*/) {
  return exit_lanes;
}

Handler decode_return(Decoder& decoder) {
  decoder.take("uni");
  return decoder.target_return() ? branch : exit_lanes;
}

void trap(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  warp.fault(first_lane(lanes), CUDA_ERROR_LAUNCH_FAILED, "the kernel executed a trap");
}

Handler decode_trap(Decoder& /*decoder*/) {
  return trap;
}

void wait(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  warp.wait_at_barrier(lanes);
}

void vote_and_wait(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.require_defined(instruction.operands[1], lanes, "the vote");
  warp.block().votes += std::popcount(warp.predicate(instruction.operands[1]) & lanes);
  warp.wait_at_barrier(lanes);
}

enum Reduction { kCount, kAll, kAny };

void deliver_votes(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Block& block = warp.block();
  const Operand output = instruction.operands[0];
  warp.mark(output, lanes, 0);
  if (instruction.variant == kCount) {
    Lanes<std::uint32_t> counts;
    counts.fill(block.votes);
    warp.write(output, counts, lanes);
  } else {
    const std::uint64_t needed = instruction.variant == kAll ? volume(block.launch.block) : 1;
    warp.write_predicate(output, block.votes >= needed ? kAllLanes : 0, lanes);
  }
}

void synchronize_warp(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.synchronize(instruction.operands[0], lanes);
}

Handler decode_barrier(Decoder& decoder) {
  if (decoder.take("warp")) {
    decoder.take_one({"sync"});
    decoder.input(kU32);
    return synchronize_warp;
  }
  decoder.take("cta");
  decoder.take("aligned");
  const bool reduces = decoder.take_one({"sync", "red"}) == 1;
  if (reduces) {
    decoder.instruction().variant = decoder.take_one({"popc", "and", "or"});
    decoder.instruction().inner = deliver_votes;
    decoder.output(decoder.take_type());
  }
  // The barrier's number makes no difference when every thread must reach the same instruction.
  decoder.immediate();
  if (reduces) {
    decoder.input(kPredicate);
  }
  if (decoder.has_more_operands()) {
    decoder.reject("a barrier for part of a block is not implemented");
  }
  return reduces ? vote_and_wait : wait;
}

}  // namespace

void exit_lanes(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  warp.exit(lanes);
}

std::span<const Opcode> control_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"bar", Serves::Any, decode_barrier}, {"barrier", Serves::Any, decode_barrier},
      {"bra", Serves::Any, decode_branch},  {"brx", Serves::Any, decode_branch_by_index},
      {"exit", Serves::Any, decode_exit},   {"ret", Serves::Any, decode_return},
      {"trap", Serves::Any, decode_trap},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
