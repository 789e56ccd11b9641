// Comparisons, and logic on predicates.

#include "tests/vgpu/instructions/floats.h"
#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : std::uint32_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

enum class Logic { And, Or, Xor };

/// In a comparison's `variant`, the `Logic` lies above the outcomes.
constexpr int kLogicShift = 4;

struct Truth {
  LaneMask value;
  LaneMask undefined;
};

Truth read_truth(Warp& warp, Operand operand) {
  return {warp.predicate(operand), warp.undefined(operand)};
}

void write_truth(Warp& warp, Operand operand, Truth truth, LaneMask lanes) {
  warp.mark(operand, lanes, truth.undefined);
  warp.write_predicate(operand, truth.value, lanes);
}

/// One defined side can decide `and` or `or`, as when a compiler flattens `valid && test(value)`.
Truth combine(Logic logic, Truth a, Truth b) {
  const LaneMask undefined = a.undefined | b.undefined;
  if (logic == Logic::And) {
    return {a.value & b.value, undefined & (a.value | a.undefined) & (b.value | b.undefined)};
  }
  if (logic == Logic::Or) {
    return {a.value | b.value, undefined & (~a.value | a.undefined) & (~b.value | b.undefined)};
  }
  return {a.value ^ b.value, undefined};
}

template <typename T>
LaneMask compare(const Stored<T>* a, const Stored<T>* b, std::uint32_t outcomes) {
  LaneMask less = 0;
  LaneMask equal = 0;
  LaneMask greater = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const auto left = static_cast<T>(a[lane]);
    const auto right = static_cast<T>(b[lane]);
    less |= kLaneBits[lane] & (0U - static_cast<LaneMask>(left < right));
    equal |= kLaneBits[lane] & (0U - static_cast<LaneMask>(left == right));
    greater |= kLaneBits[lane] & (0U - static_cast<LaneMask>(left > right));
  }
  return ((outcomes & kLess) != 0 ? less : 0) | ((outcomes & kEqual) != 0 ? equal : 0) |
         ((outcomes & kGreater) != 0 ? greater : 0) |
         ((outcomes & kUnordered) != 0 ? ~(less | equal | greater) : 0);
}

// The operands of `setp` are: result, second result, a, b, and the predicate to combine with.
void finish_comparison(Warp& warp, const Instruction& instruction, LaneMask first, LaneMask second,
                       LaneMask lanes) {
  const auto& operands = instruction.operands;
  const auto logic = static_cast<Logic>(instruction.variant >> kLogicShift);
  const LaneMask undefined = warp.undefined(operands[2]) | warp.undefined(operands[3]);
  const Truth other = read_truth(warp, operands[4]);
  write_truth(warp, operands[0], combine(logic, {first, undefined}, other), lanes);
  write_truth(warp, operands[1], combine(logic, {second, undefined}, other), lanes);
}

template <typename T>
void set_predicate(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const LaneMask holds =
      compare<T>(warp.values<Stored<T>>(instruction.operands[2]),
                 warp.values<Stored<T>>(instruction.operands[3]), instruction.variant);
  finish_comparison(warp, instruction, holds, ~holds, lanes);
}

LaneMask compare_halves(Warp& warp, const Instruction& instruction, Operand a, Operand b,
                        int shift) {
  Lanes<float> left;
  Lanes<float> right;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    left[lane] = widen(warp.values<std::uint32_t>(a)[lane] >> shift, instruction.source_type.kind);
    right[lane] = widen(warp.values<std::uint32_t>(b)[lane] >> shift, instruction.source_type.kind);
  }
  return compare<float>(left.data(), right.data(), instruction.variant);
}

void set_predicate_from_halves(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Operand a = instruction.operands[2];
  const Operand b = instruction.operands[3];
  const LaneMask low = compare_halves(warp, instruction, a, b, 0);
  const LaneMask second = a.bytes == 4 ? compare_halves(warp, instruction, a, b, 16) : ~low;
  finish_comparison(warp, instruction, low, second, lanes);
}

/// `set` on 16-bit floats gives 1.0 in a float result and all ones in an integer.
void set_value_from_halves(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  const bool pair = operands[1].bytes == 4;
  const std::uint32_t truth = instruction.type.is_half()
                                  ? narrow(1, instruction.type.kind, Rounding::Nearest)
                              : pair ? UINT16_MAX
                                     : UINT32_MAX;
  Lanes<std::uint32_t> results{};
  for (int shift = 0; shift <= (pair ? 16 : 0); shift += 16) {
    for (const int lane :
         EachLane{compare_halves(warp, instruction, operands[1], operands[2], shift)}) {
      results[lane] |= truth << shift;
    }
  }
  warp.mark(operands[0], lanes, warp.undefined_inputs());
  warp.write(operands[0], results, lanes);
}

/// `set` on 32-bit values likewise.
template <typename T>
void set_value(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  const std::uint32_t truth =
      instruction.type == kF32 ? std::bit_cast<std::uint32_t>(1.0F) : UINT32_MAX;
  Lanes<std::uint32_t> results{};
  for (const int lane : EachLane{compare<T>(warp.values<T>(operands[1]),
                                            warp.values<T>(operands[2]), instruction.variant)}) {
    results[lane] = truth;
  }
  warp.mark(operands[0], lanes, warp.undefined_inputs());
  warp.write(operands[0], results, lanes);
}

std::uint32_t take_outcomes(Decoder& decoder) {
  // Unsigned comparisons have names of their own. The others are listed by their outcomes.
  constexpr std::uint32_t kUnsigned[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  if (const int choice = decoder.take_any({"lo", "ls", "hi", "hs"}); choice >= 0) {
    return kUnsigned[choice];
  }
  return 1 + decoder.take_one({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                               "leu", "gtu", "neu", "geu"});
}

template <typename T>
Handler integer_comparison(Type type) {
  return type.kind == Kind::Signed ? vectorized<set_predicate<std::make_signed_t<T>>>()
                                   : vectorized<set_predicate<T>>();
}

Handler decode_set_predicate(Decoder& decoder) {
  Instruction& instruction = decoder.instruction();
  const int logic = decoder.take_any({"and", "or", "xor"});
  instruction.variant = take_outcomes(decoder) | std::max(logic, 0) << kLogicShift;
  const Type type = instruction.source_type = decoder.take_type();
  decoder.output(kPredicate);
  decoder.second_output();
  decoder.input(type);
  decoder.input(type);
  if (logic >= 0) {
    decoder.input(kPredicate);
  } else {
    decoder.implied_input(1, kPredicate);
  }

  if (type == kF32) {
    instruction.flush = decoder.take("ftz");
    return with_float_modifiers(decoder, vectorized<set_predicate<float>>());
  }
  if (type == kF64) {
    return set_predicate<double>;
  }
  if (type.is_half()) {
    return set_predicate_from_halves;
  }
  return type.bytes == 2   ? integer_comparison<std::uint16_t>(type)
         : type.bytes == 4 ? integer_comparison<std::uint32_t>(type)
         : type.bytes == 8 ? integer_comparison<std::uint64_t>(type)
                           : nullptr;
}

Handler decode_set_value(Decoder& decoder) {
  decoder.instruction().variant = take_outcomes(decoder);
  const Type result = decoder.take_type();
  const Type type = decoder.instruction().source_type = decoder.take_type();
  decoder.output(result);
  decoder.input(type);
  decoder.input(type);
  if (type.is_half() && result.kind != Kind::Float && result.bytes <= 4) {
    return set_value_from_halves;
  }
  if (type.bytes != 4 || result.bytes != 4 || result.is_half()) {
    return nullptr;
  }
  return type == kF32                ? set_value<float>
         : type.kind == Kind::Signed ? set_value<std::int32_t>
                                     : set_value<std::uint32_t>;
}

template <Logic logic>
void execute_logic(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  write_truth(warp, operands[0],
              combine(logic, read_truth(warp, operands[1]), read_truth(warp, operands[2])), lanes);
}

template <Logic logic>
Handler decode_logic(Decoder& decoder) {
  decoder.output_and_inputs(decoder.take_type(), 2);
  return execute_logic<logic>;
}

template <bool inverts>
Handler decode_copy(Decoder& decoder) {
  decoder.output_and_inputs(decoder.take_type(), 1);
  decoder.implied_input(inverts ? 1 : 0, kPredicate);
  return execute_logic<Logic::Xor>;
}

}  // namespace

std::span<const Opcode> compare_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", Serves::Predicates, decode_logic<Logic::And>},
      {"mov", Serves::Predicates, decode_copy<false>},
      {"not", Serves::Predicates, decode_copy<true>},
      {"or", Serves::Predicates, decode_logic<Logic::Or>},
      {"set", Serves::Any, decode_set_value},
      {"setp", Serves::Any, decode_set_predicate},
      {"xor", Serves::Predicates, decode_logic<Logic::Xor>},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
