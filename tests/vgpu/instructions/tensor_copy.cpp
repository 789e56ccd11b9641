// The copy engine: `cp.async.bulk.tensor`, and the `mbarrier` and `fence` that go with it.

#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/machine/access.h"
#include "tests/vgpu/machine/tensor_map.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;
using std::uint64_t;

uint64_t value_of(Warp& warp, Operand operand, int lane) {
  warp.require_defined(operand, kLaneBits[lane], "an operand");
  return operand.bytes == 8 ? warp.values<uint64_t>(operand)[lane]
                            : warp.values<uint32_t>(operand)[lane];
}

/// Of the mbarrier that is the instruction's last address.
uint32_t barrier_at(Warp& warp, const Instruction& instruction, int operand, int lane) {
  return value_of(warp, instruction.operands[operand], lane) + instruction.offset;
}

TensorMap read_map(Warp& warp, int lane, uint64_t address) {
  constexpr uint32_t kAlignment = 64;
  static_assert(sizeof(TensorMap) == kAlignment);
  TensorMap map;
  std::memcpy(&map, locate_read(warp, lane, Space::Generic, address, kAlignment), sizeof map);
  if (map.magic != TensorMap::kMagic) {
    warp.fault(lane, CUDA_ERROR_ILLEGAL_INSTRUCTION, "expected a tensor map that the driver made");
  }
  return map;
}

/// What lies outside the tensor becomes zeros. A negative coordinate has wrapped, and so does.
void copy_box(Warp& warp, int lane, const TensorMap& map,
              const std::array<uint32_t, TensorMap::kRank>& corner, uint32_t destination) {
  std::byte* shared = warp.block().shared.data();
  std::memset(shared + destination, 0, map.box_rows * kSwizzledRowBytes);
  const uint64_t first_byte = uint64_t{corner[0]} * TensorMap::kElementBytes;
  const uint64_t row_bytes = map.sizes[0] * TensorMap::kElementBytes;
  for (uint32_t line = 0; line < map.box_rows && corner[2] < map.sizes[2]; ++line) {
    const uint32_t row = corner[1] + line;
    const uint64_t source = map.address + row * map.strides[0] + corner[2] * map.strides[1];
    for (uint32_t byte = 0;
         row < map.sizes[1] && byte < kSwizzledRowBytes && first_byte + byte < row_bytes;) {
      const uint32_t bytes =
          first_byte + byte + kChunkBytes <= row_bytes ? kChunkBytes : TensorMap::kElementBytes;
      std::memcpy(shared + swizzled(destination + line * kSwizzledRowBytes + byte),
                  locate_read(warp, lane, Space::Global, source + first_byte + byte, bytes), bytes);
      byte += bytes;
    }
  }
}

/// The operands are: destination, map, three coordinates, mbarrier. `target` is the first's offset.
void copy_tensor(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for (const int lane : EachLane{lanes}) {
    const auto word = [&](int index) {
      return static_cast<uint32_t>(value_of(warp, instruction.operands[index], lane));
    };
    const uint32_t destination = word(0) + instruction.target;
    if (destination % kSwizzleBytes != 0) {
      warp.fault(lane, CUDA_ERROR_MISALIGNED_ADDRESS,
                 format("expected a swizzled box at a multiple of %u bytes, got 0x%x",
                        kSwizzleBytes, destination));
    }
    const TensorMap map = read_map(warp, lane, value_of(warp, instruction.operands[1], lane));
    warp.block().proxy.begin_copy(warp, lane, destination, map.box_rows * kSwizzledRowBytes,
                                  barrier_at(warp, instruction, 5, lane));
    copy_box(warp, lane, map, {word(2), word(3), word(4)}, destination);
  }
}

void initialise(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for (const int lane : EachLane{lanes}) {
    warp.block().proxy.initialise(warp, lane, barrier_at(warp, instruction, 0, lane),
                                  value_of(warp, instruction.operands[1], lane));
  }
}

/// The state that it returns stays undefined.
void arrive(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for (const int lane : EachLane{lanes}) {
    warp.block().proxy.arrive(warp, lane, barrier_at(warp, instruction, 1, lane),
                              value_of(warp, instruction.operands[2], lane));
  }
  warp.mark(instruction.operands[0], lanes, kAllLanes);
}

void wait(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  for (const int lane : EachLane{lanes}) {
    warp.block().proxy.wait(warp, lane, barrier_at(warp, instruction, 1, lane),
                            value_of(warp, instruction.operands[2], lane));
  }
  warp.write_predicate(instruction.operands[0], kAllLanes, lanes);
  warp.mark(instruction.operands[0], lanes, 0);
}

Handler decode_barrier(Decoder& decoder) {
  decoder.require_target(90);
  decoder.take_one({"shared", "shared::cta"});
  decoder.take_one({"b64"});
  const int kind = decoder.take_one({"init", "arrive", "try_wait"});
  if (kind != 0) {
    decoder.take_one({kind == 1 ? "expect_tx" : "parity"});
    decoder.output(kind == 1 ? kU64 : kPredicate);
  }
  decoder.address();
  decoder.input(kU32);
  uint32_t& smallest = decoder.kernel().smallest_shared_access;
  smallest = std::min<uint32_t>(smallest, kU64.bytes);
  return std::array<Handler, 3>{initialise, arrive, wait}[kind];
}

void fence(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  warp.block().proxy.fence(warp, lanes);
}

Handler decode_fence(Decoder& decoder) {
  decoder.require_target(90);
  for (const char* modifier : {"proxy", "async", "shared::cta"}) {
    decoder.take_one({modifier});
  }
  return fence;
}

}  // namespace

Handler decode_tensor_copy(Decoder& decoder) {
  decoder.require_target(90);
  for (const char* modifier :
       {"tensor", "3d", "shared::cluster", "global", "mbarrier::complete_tx::bytes"}) {
    decoder.take_one({modifier});
  }
  decoder.address();
  decoder.instruction().target = static_cast<uint32_t>(decoder.instruction().offset);
  decoder.tensor_address(TensorMap::kRank);
  decoder.address();
  return copy_tensor;
}

std::span<const Opcode> tensor_copy_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"fence", Serves::Any, decode_fence},
      {"mbarrier", Serves::Any, decode_barrier},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
