// Integer arithmetic. The library is built with -fwrapv, so signed overflow wraps as in PTX.

#include <algorithm>

#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

template <typename T>
using Wide = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 2, std::int32_t,
                       std::conditional_t<sizeof(T) == 4, std::int64_t, __int128_t>>,
    std::conditional_t<sizeof(T) == 2, std::uint32_t,
                       std::conditional_t<sizeof(T) == 4, std::uint64_t, __uint128_t>>>;

template <typename T>
struct Add {
  static T apply(T a, T b) { return a + b; }
};

template <typename T>
struct Subtract {
  static T apply(T a, T b) { return a - b; }
};

template <typename T>
struct Negate {
  static T apply(T a) { return 0 - a; }
};

template <typename T>
struct Absolute {
  static T apply(T a) { return static_cast<std::make_signed_t<T>>(a) < 0 ? 0 - a : a; }
};

template <typename T>
struct Minimum {
  static T apply(T a, T b) { return std::min(a, b); }
};

template <typename T>
struct Maximum {
  static T apply(T a, T b) { return std::max(a, b); }
};

template <typename T>
struct AddDistance {
  static T apply(T a, T b, T c) { return c + (a < b ? b - a : a - b); }
};

// PTX leaves the result of a division by zero to the machine.
template <typename T>
struct Divide {
  static T apply(T a, T b) {
    if (b == 0) {
      return static_cast<T>(-1);
    }
    return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 - a : a / b;
  }
};

template <typename T>
struct Remainder {
  static T apply(T a, T b) { return a - Divide<T>::apply(a, b) * b; }
};

template <typename T>
struct MultiplyAddLow {
  static T apply(T a, T b, T c) { return a * b + c; }
};

template <typename T>
struct MultiplyAddHigh {
  static T apply(T a, T b, T c) {
    return static_cast<T>(static_cast<Wide<T>>(a) * b >> (8 * sizeof(T))) + c;
  }
};

template <typename T>
Wide<T> multiply_add_wide(T a, T b, Wide<T> c) {
  return static_cast<Wide<T>>(a) * b + c;
}

Handler wide_handler(Type type) {
  const bool is_signed = type.kind == Kind::Signed;
  if (type.bytes == 2) {
    return is_signed ? lanewise<multiply_add_wide<std::int16_t>>()
                     : lanewise<multiply_add_wide<std::uint16_t>>();
  }
  if (type.bytes == 4) {
    return is_signed ? lanewise<multiply_add_wide<std::int32_t>>()
                     : lanewise<multiply_add_wide<std::uint32_t>>();
  }
  return nullptr;
}

enum Chain : std::uint32_t { kSum, kDifference, kLowProduct, kHighProduct };

// The operands are: result, the inputs, carry in, and with `.cc` carry out.
void execute_with_carry(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  const int bits = 8 * instruction.type.bytes;
  const bool multiplies = instruction.variant >= kLowProduct;
  const int last_input = multiplies ? 3 : 2;
  const auto a = warp.read_extended(operands[1], instruction.type);
  const auto b = warp.read_extended(operands[2], instruction.type);
  const auto addends =
      warp.read_extended(operands[last_input], {Kind::Bits, instruction.type.bytes});
  const LaneMask carry_in = warp.predicate(operands[last_input + 1]);
  const auto extend = [&](std::uint64_t value) -> __uint128_t {
    return instruction.type.kind == Kind::Signed ? __int128_t{static_cast<std::int64_t>(value)}
                                                 : value;
  };

  Lanes<std::uint64_t> results;
  LaneMask carry_out = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    __uint128_t first = multiplies ? extend(a[lane]) * extend(b[lane]) : a[lane];
    first =
        (instruction.variant == kHighProduct ? first >> bits : first) & UINT64_MAX >> (64 - bits);
    const __uint128_t second = __uint128_t{addends[lane]} + (carry_in >> lane & 1);
    const __uint128_t total = instruction.variant == kDifference ? first - second : first + second;
    results[lane] = total;
    carry_out |= total >> bits != 0 ? kLaneBits[lane] : 0;
  }
  const LaneMask undefined = warp.undefined_inputs();
  warp.mark(operands[0], lanes, undefined);
  warp.write_truncated(operands[0], results, lanes);
  if (instruction.writes(last_input + 2)) {
    warp.mark(operands[last_input + 2], lanes, undefined);
    warp.write_predicate(operands[last_input + 2], carry_out, lanes);
  }
}

/// `addc`, `subc` and `madc` read the carry. With `.cc` they, and their plain forms, write it.
template <Chain chain, bool reads_carry>
Handler decode_with_carry(Decoder& decoder) {
  const bool multiplies = chain == kLowProduct;
  decoder.instruction().variant = chain + (multiplies ? decoder.take_one({"lo", "hi"}) : 0);
  decoder.output_and_inputs(decoder.take_type(), multiplies ? 3 : 2);
  if (reads_carry) {
    decoder.carry_input();
  } else {
    decoder.implied_input(0, kPredicate);
  }
  if (!reads_carry || decoder.take("cc")) {
    decoder.carry_output();
  }
  return execute_with_carry;
}

template <Chain chain, Decode plain>
Handler decode_plain_or_with_carry(Decoder& decoder) {
  return decoder.take("cc") ? decode_with_carry<chain, false>(decoder) : plain(decoder);
}

/// `mul` is `mad` with an addend of zero.
template <bool has_addend>
Handler decode_multiply(Decoder& decoder) {
  enum { kLow, kHigh, kWide };
  const int part = decoder.take_one({"lo", "hi", "wide"});
  const Type type = decoder.take_type();
  const Type result{type.kind,
                    static_cast<std::uint8_t>(part == kWide ? 2 * type.bytes : type.bytes)};
  decoder.output(result);
  decoder.input(type);
  decoder.input(type);
  if (has_addend) {
    decoder.input(result);
  } else {
    decoder.implied_input(0, result);
  }
  return part == kLow    ? by_width<MultiplyAddLow>(type)
         : part == kHigh ? by_integer_type<MultiplyAddHigh>(type)
                         : wide_handler(type);
}

template <typename A, typename B>
std::uint32_t dot_bytes(std::uint32_t a, std::uint32_t b, std::uint32_t sum) {
  for (int shift = 0; shift < 32; shift += 8) {
    sum += static_cast<A>(a >> shift) * static_cast<B>(b >> shift);
  }
  return sum;
}

Handler decode_dot_product(Decoder& decoder) {
  const bool a_signed = decoder.take_type().kind == Kind::Signed;
  const bool b_signed = decoder.take_type().kind == Kind::Signed;
  decoder.output_and_inputs(kU32, 3);
  if (a_signed) {
    return b_signed ? lanewise<dot_bytes<std::int8_t, std::int8_t>>()
                    : lanewise<dot_bytes<std::int8_t, std::uint8_t>>();
  }
  return b_signed ? lanewise<dot_bytes<std::uint8_t, std::int8_t>>()
                  : lanewise<dot_bytes<std::uint8_t, std::uint8_t>>();
}

}  // namespace

std::span<const Opcode> integer_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"abs", Serves::Integers, decode_by_width<Absolute>},
      {"add", Serves::Integers, decode_plain_or_with_carry<kSum, decode_by_width<Add>>},
      {"addc", Serves::Integers, decode_with_carry<kSum, true>},
      {"div", Serves::Integers, decode_by_integer_type<Divide>},
      {"dp4a", Serves::Integers, decode_dot_product},
      {"mad", Serves::Integers, decode_plain_or_with_carry<kLowProduct, decode_multiply<true>>},
      {"madc", Serves::Integers, decode_with_carry<kLowProduct, true>},
      {"max", Serves::Integers, decode_by_integer_type<Maximum>},
      {"min", Serves::Integers, decode_by_integer_type<Minimum>},
      {"mul", Serves::Integers, decode_multiply<false>},
      {"neg", Serves::Integers, decode_by_width<Negate>},
      {"rem", Serves::Integers, decode_by_integer_type<Remainder>},
      {"sad", Serves::Integers, decode_by_integer_type<AddDistance>},
      {"sub", Serves::Integers, decode_plain_or_with_carry<kDifference, decode_by_width<Subtract>>},
      {"subc", Serves::Integers, decode_with_carry<kDifference, true>},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
