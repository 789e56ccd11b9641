// Moves, selection, and conversion between address spaces.

#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/machine/access.h"

namespace actuon::vgpu {
namespace {

template <typename T>
struct Identity {
  static T apply(T a) { return a; }
};

void pack(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const int bits = 8 * instruction.source_type.bytes;
  Lanes<std::uint64_t> results{};
  for (int part = 0; part < instruction.vector_size; ++part) {
    const auto values = warp.read_extended(instruction.operands[1 + part], instruction.source_type);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      results[lane] |= values[lane] << (part * bits);
    }
  }
  warp.mark(instruction.operands[0], lanes, warp.undefined_inputs());
  warp.write_truncated(instruction.operands[0], results, lanes);
}

void unpack(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Operand whole = instruction.operands[instruction.vector_size];
  Lanes<std::uint64_t> values = warp.read_extended(whole, instruction.type);
  for (int part = 0; part < instruction.vector_size; ++part) {
    warp.mark(instruction.operands[part], lanes, warp.undefined(whole));
    warp.write_truncated(instruction.operands[part], values, lanes);
    for (std::uint64_t& value : values) {
      value >>= 8 * instruction.source_type.bytes;
    }
  }
}

/// Prepares for the parts in braces that come next, and returns the type of each.
Type begin_parts(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  instruction.vector_size = decoder.next_vector_size();
  const int bytes = instruction.type.bytes / instruction.vector_size;
  if (bytes * instruction.vector_size != instruction.type.bytes) {
    decoder.reject("the parts do not divide the type");
  }
  return instruction.source_type = {Kind::Bits, static_cast<std::uint8_t>(bytes)};
}

Handler decode_move(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (const int parts = decoder.next_vector_size(); parts > 1) {
    decoder.outputs(begin_parts(decoder), parts);
    decoder.input(type);
    return unpack;
  }
  decoder.outputs(type, 1);
  if (const int parts = decoder.next_vector_size(); parts > 1) {
    decoder.inputs(begin_parts(decoder), parts);
    return pack;
  }
  decoder.inputs(type, 1);
  return by_width<Identity>(type);
}

/// Only the chosen value needs to be defined.
template <typename T>
void select(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  const LaneMask first = warp.predicate(operands[3]);
  const T* a = warp.values<T>(operands[1]);
  const T* b = warp.values<T>(operands[2]);
  Lanes<T> results;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const T mask = (first & kLaneBits[lane]) != 0 ? ~T{0} : 0;
    results[lane] = (a[lane] & mask) | (b[lane] & ~mask);
  }
  warp.mark(operands[0], lanes,
            (warp.undefined(operands[1]) & first) | (warp.undefined(operands[2]) & ~first) |
                warp.undefined(operands[3]));
  warp.write(operands[0], results, lanes);
}

Handler decode_select(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.output_and_inputs(type, 2);
  decoder.input(kPredicate);
  return type.bytes == 8 ? vectorized<select<std::uint64_t>>()
                         : vectorized<select<std::uint32_t>>();
}

std::uint64_t move_window(std::uint64_t address, std::uint64_t distance) {
  return address + distance;
}

Handler decode_convert_address(Decoder& decoder) {
  const bool from_generic = decoder.take("to");
  const Space space = decoder.take_space();
  if (space == Space::Generic) {
    decoder.reject("unknown or missing state space");
  }
  decoder.take_one({"u64"});
  decoder.output_and_inputs(kU64, 1);
  decoder.implied_input(from_generic ? 0 - window_of(space) : window_of(space), kU64);
  return lanewise<move_window>();
}

}  // namespace

std::span<const Opcode> move_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"cvta", Serves::Any, decode_convert_address},
      {"mov", Serves::Floats, decode_move},
      {"mov", Serves::Integers, decode_move},
      {"selp", Serves::Any, decode_select},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
