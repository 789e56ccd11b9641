// `cvt`. Integers pass through 64 bits and floats through double, which holds each exactly.

#include <algorithm>

#include "tests/vgpu/instructions/floats.h"
#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

using std::int64_t;
using std::uint64_t;

enum Modifier : std::uint32_t {
  kFlush = 1,
  kSaturate = 2,
  kRelu = 4,
  kToIntegral = 8,
  kFinite = 16
};

bool has(const Instruction& instruction, Modifier modifier) {
  return (instruction.variant & modifier) != 0;
}

uint64_t highest(Type type) {
  return UINT64_MAX >> (64 - 8 * type.bytes + (type.kind == Kind::Signed ? 1 : 0));
}

int64_t lowest(Type type) {
  return type.kind == Kind::Signed ? static_cast<int64_t>(~highest(type)) : 0;
}

uint64_t integer_to_integer(const Instruction& instruction, uint64_t value) {
  const Type type = instruction.type;
  if (has(instruction, kSaturate)) {
    const bool negative =
        instruction.source_type.kind == Kind::Signed && static_cast<int64_t>(value) < 0;
    return negative ? std::max(static_cast<int64_t>(value), lowest(type))
                    : std::min(value, highest(type));
  }
  const int excess = 64 - 8 * type.bytes;
  return type.kind == Kind::Signed ? static_cast<int64_t>(value << excess) >> excess
                                   : value << excess >> excess;
}

double decode_float(const Instruction& instruction, uint64_t bits) {
  const Type type = instruction.source_type;
  double value = std::bit_cast<double>(bits);
  if (type == kF32) {
    const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    value = has(instruction, kFlush) ? flush_subnormal(single) : single;
  } else if (type.is_half()) {
    value = widen(bits, type.kind);
  }
  return has(instruction, kToIntegral) ? std::nearbyint(value) : value;
}

uint64_t encode_float(const Instruction& instruction, double value) {
  value = has(instruction, kSaturate) ? saturate(value) : value;
  value = has(instruction, kRelu) && value <= 0 ? 0 : value;
  if (has(instruction, kFinite)) {
    const double largest = instruction.type.kind == Kind::Half ? 0x1.ffcp15 : 0x1.fep127;
    value = std::clamp(value, -largest, largest);
  }
  if (instruction.type == kF32) {
    const auto single = static_cast<float>(value);
    return std::bit_cast<std::uint32_t>(has(instruction, kFlush) ? flush_subnormal(single)
                                                                 : single);
  }
  return instruction.type == kF64 ? std::bit_cast<uint64_t>(value)
                                  : narrow(value, instruction.type.kind, instruction.rounding);
}

uint64_t float_to_float(const Instruction& instruction, uint64_t bits) {
  return encode_float(instruction, decode_float(instruction, bits));
}

uint64_t float_to_integer(const Instruction& instruction, uint64_t bits) {
  const Type type = instruction.type;
  const double value = decode_float(instruction, bits);
  if (std::isnan(value)) {
    const bool gives_top_bit = type.bytes == 8 || instruction.source_type == kF64;
    return gives_top_bit ? uint64_t{1} << (8 * type.bytes - 1) : 0;
  }
  if (value <= static_cast<double>(lowest(type))) {
    return lowest(type);
  }
  if (value >= std::ldexp(1.0, std::popcount(highest(type)))) {
    return highest(type);
  }
  return value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value);
}

uint64_t integer_to_float(const Instruction& instruction, uint64_t value) {
  // A long double holds 64 bits exactly, so there is one rounding.
  const long double exact = instruction.source_type.kind == Kind::Signed
                                ? static_cast<long double>(static_cast<int64_t>(value))
                                : static_cast<long double>(value);
  return encode_float(instruction, instruction.type == kF32 ? static_cast<float>(exact)
                                                            : static_cast<double>(exact));
}

/// With two inputs, the first becomes the upper half of a pair.
template <uint64_t (*convert)(const Instruction&, uint64_t)>
void execute(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Lanes<uint64_t> results{};
  for (int index = 1; index < instruction.operand_count; ++index) {
    const Lanes<uint64_t> inputs =
        warp.read_extended(instruction.operands[index], instruction.source_type);
    for (int lane = 0; lane < kWarpSize; ++lane) {
      results[lane] = results[lane] << 16 | convert(instruction, inputs[lane]);
    }
  }
  warp.mark(instruction.operands[0], lanes, warp.undefined_inputs());
  warp.write_truncated(instruction.operands[0], results, lanes);
}

template <typename To, typename From>
To cast(From value) {
  return static_cast<To>(value);
}

/// The conversions of index arithmetic, which deserve a loop of their own.
Handler find_plain_cast(const Instruction& instruction) {
  const Type to = instruction.type;
  const Type from = instruction.source_type;
  if (instruction.variant != 0 || !from.is_integer() || instruction.operands[0].bytes != to.bytes ||
      instruction.operands[1].bytes != from.bytes) {
    return nullptr;
  }
  const bool is_signed = from.kind == Kind::Signed;
  if (from.bytes == 4 && to == kF32) {
    return is_signed ? lanewise<cast<float, std::int32_t>>()
                     : lanewise<cast<float, std::uint32_t>>();
  }
  if (from.bytes == 4 && to.is_integer() && to.bytes == 8) {
    return is_signed ? lanewise<cast<int64_t, std::int32_t>>()
                     : lanewise<cast<uint64_t, std::uint32_t>>();
  }
  if (from.bytes == 8 && to.is_integer() && to.bytes == 4) {
    return lanewise<cast<std::uint32_t, uint64_t>>();
  }
  return nullptr;
}

/// To the nearest number with ten fraction bits, and away from zero at a tie.
std::uint32_t round_to_tf32(std::uint32_t bits) {
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return (is_nan ? 0x7FFFFFFF : bits + 0x1000) & ~0x1FFFU;
}

Handler decode_convert_to_tf32(Decoder& decoder) {
  decoder.take_one({"rna"});
  decoder.take_one({"f32"});
  decoder.output_and_inputs(kF32, 1);
  return lanewise<round_to_tf32>();
}

Handler decode_convert(Decoder& decoder) {
  if (decoder.take("tf32")) {
    return decode_convert_to_tf32(decoder);
  }
  Instruction& instruction = decoder.instruction();
  const int integral = decoder.take_any({"rni", "rzi", "rmi", "rpi"});
  if (integral >= 0) {
    instruction.rounding = static_cast<Rounding>(integral);
  } else {
    decoder.take_rounding();
  }
  instruction.variant = (integral >= 0 ? kToIntegral : 0U) | (decoder.take("ftz") ? kFlush : 0U) |
                        (decoder.take("sat") ? kSaturate : 0U) |
                        (decoder.take("relu") ? kRelu : 0U);
  const Type to = decoder.take_type();
  const Type from = instruction.source_type = decoder.take_type();
  if (to == kPredicate || from == kPredicate || (from.is_half() && from.bytes == 4)) {
    decoder.reject("unknown conversion");
  }
  instruction.variant |= to.is_half() && decoder.take("satfinite") ? kFinite : 0U;
  decoder.output(to, Width::AtLeast);
  decoder.input(from, Width::AtLeast);
  if (to.is_half() && to.bytes == 4) {
    decoder.input(from);
  }

  Handler handler = find_plain_cast(instruction);
  if (handler == nullptr && from.is_integer()) {
    handler = to.is_integer() ? execute<integer_to_integer> : execute<integer_to_float>;
  } else if (handler == nullptr) {
    handler = to.is_integer() ? execute<float_to_integer> : execute<float_to_float>;
  }
  return with_float_modifiers(decoder, handler);
}

}  // namespace

std::span<const Opcode> convert_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"cvt", Serves::Any, decode_convert}};
  return kOpcodes;
}

}  // namespace actuon::vgpu
