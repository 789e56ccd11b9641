// Instructions that let work overlap: `cp.async`, `prefetch` and `griddepcontrol`.

#include <cinttypes>

#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/machine/access.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;

// The operands of a copy are: destination, source, and the source's size or whether to ignore it.
// `variant` is the copy's size, `target` the destination's offset and `offset` the source's.

Lanes<uint32_t> source_sizes(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Operand operand = instruction.operands[2];
  warp.require_defined(operand, lanes, "the source's size");
  Lanes<uint32_t> sizes{};
  for (const int lane : EachLane{lanes}) {
    if (operand.bytes != 0) {
      sizes[lane] = warp.values<uint32_t>(operand)[lane];
    } else if ((warp.predicate(operand) & kLaneBits[lane]) == 0) {
      sizes[lane] = instruction.variant;
    }
    if (sizes[lane] > instruction.variant) {
      warp.fault(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                 format("expected a source of at most %u bytes, got %u", instruction.variant,
                        sizes[lane]));
    }
  }
  return sizes;
}

/// Copies `bytes` bytes, from `position` on, for each of `lanes`.
void copy_part(Warp& warp, const Instruction& instruction, LaneMask lanes, uint32_t position,
               uint32_t bytes, const Access& destination) {
  Access source;
  locate(warp,
         {Space::Global, instruction.operands[1], instruction.offset + position, bytes, false},
         lanes, source);
  for (const int lane : EachLane{lanes}) {
    std::memcpy(destination.pointers[lane] + position, source.pointers[lane], bytes);
  }
}

void copy_short_source(Warp& warp, const Instruction& instruction, int lane, uint32_t bytes,
                       const Access& destination) {
  for (uint32_t position = 0; position < bytes; ++position) {
    copy_part(warp, instruction, kLaneBits[lane], position, 1, destination);
  }
  const std::uint64_t address =
      warp.read_extended(instruction.operands[1], kU64)[lane] + instruction.offset;
  if (address % instruction.variant != 0) {
    warp.fault(lane, CUDA_ERROR_MISALIGNED_ADDRESS,
               format("misaligned source of a copy of %u bytes at global address 0x%" PRIx64,
                      instruction.variant, address));
  }
}

/// The bytes move at once, but shared memory lets nobody touch them until their wait.
void begin_copy(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const uint32_t bytes = instruction.variant;
  const Lanes<uint32_t> sizes = source_sizes(warp, instruction, lanes);
  Access destination;
  const auto offset = static_cast<std::int32_t>(instruction.target);
  locate(warp, {Space::Shared, instruction.operands[0], offset, bytes, true}, lanes, destination);

  LaneMask whole = 0;
  for (const int lane : EachLane{lanes}) {
    if (sizes[lane] == bytes) {
      whole |= kLaneBits[lane];
      continue;
    }
    std::memset(destination.pointers[lane], 0, bytes);
    if (sizes[lane] != 0) {
      copy_short_source(warp, instruction, lane, sizes[lane], destination);
    }
  }
  if (whole != 0) {
    copy_part(warp, instruction, whole, 0, bytes, destination);
  }
  warp.block().shared.begin_copies(warp, destination.pointers, bytes, lanes);
}

void commit_copies(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  warp.block().shared.commit_copies(warp, lanes);
}

void wait_for_groups(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.block().shared.finish_copies(warp, lanes, instruction.variant);
}

void wait_for_all(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  commit_copies(warp, instruction, lanes);
  warp.block().shared.finish_copies(warp, lanes, 0);
}

Handler decode_copy(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  decoder.take_one({"async"});
  if (decoder.take("bulk")) {
    return decode_tensor_copy(decoder);
  }
  if (decoder.take("commit_group")) {
    return commit_copies;
  }
  if (decoder.take("wait_all")) {
    return wait_for_all;
  }
  if (decoder.take("wait_group")) {
    instruction.variant = decoder.immediate();
    return wait_for_groups;
  }
  const bool bypasses_l1 = decoder.take_one({"ca", "cg"}) == 1;
  decoder.take_one({"shared", "shared::cta"});
  decoder.take_one({"global"});
  decoder.take_any({"L2::64B", "L2::128B", "L2::256B"});
  decoder.address();
  instruction.target = static_cast<uint32_t>(instruction.offset);
  decoder.address();
  const uint32_t bytes = instruction.variant = decoder.immediate();
  if (bytes != 16 && (bypasses_l1 || (bytes != 4 && bytes != 8))) {
    decoder.reject(format("expected %s bytes, got %u", bypasses_l1 ? "16" : "4, 8 or 16", bytes));
  }
  if (decoder.has_more_operands()) {
    decoder.input(decoder.next_is_predicate() ? kPredicate : kU32);
  } else {
    decoder.implied_input(bytes, kU32);
  }
  uint32_t& smallest = decoder.kernel().smallest_shared_access;
  smallest = std::min(smallest, bytes);
  return begin_copy;
}

/// A hint reads nothing, and may name any address.
void prefetch(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  warp.require_defined(instruction.operands[0], lanes, "the address");
}

Handler decode_prefetch(Decoder& decoder) {
  decoder.take_any({"global", "local"});
  decoder.take_one({"L1", "L2", "L2::evict_last", "L2::evict_normal", "tensormap"});
  decoder.address();
  return prefetch;
}

void wait_for_predecessors(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  warp.block().waited[warp.index()] |= lanes;
}

void launch_dependents(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  Block& block = warp.block();
  block.released_early = block.released_early || (lanes & ~block.waited[warp.index()]) != 0;
}

Handler decode_grid_dependency(Decoder& decoder) {
  decoder.require_target(90);
  return decoder.take_one({"wait", "launch_dependents"}) == 0 ? wait_for_predecessors
                                                              : launch_dependents;
}

}  // namespace

std::span<const Opcode> overlap_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"cp", Serves::Any, decode_copy},
      {"griddepcontrol", Serves::Any, decode_grid_dependency},
      {"prefetch", Serves::Any, decode_prefetch},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
