// Logic, shifts and bit fields.

#include <algorithm>

#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;
using std::uint64_t;

template <typename T>
constexpr uint32_t kBits = 8 * sizeof(T);

uint64_t low_bits(uint32_t count) {
  return count >= 64 ? UINT64_MAX : (uint64_t{1} << count) - 1;
}

template <typename T>
struct And {
  static T apply(T a, T b) { return a & b; }
};

template <typename T>
struct Or {
  static T apply(T a, T b) { return a | b; }
};

template <typename T>
struct Xor {
  static T apply(T a, T b) { return a ^ b; }
};

template <typename T>
struct Not {
  static T apply(T a) { return ~a; }
};

template <typename T>
struct ShiftLeft {
  static T apply(T a, uint32_t count) { return count < kBits<T> ? a << count : 0; }
};

template <typename T>
struct ShiftRight {
  static T apply(T a, uint32_t count) {
    return std::is_signed_v<T> || count < kBits<T> ? a >> std::min(count, kBits<T> - 1) : 0;
  }
};

template <typename T>
struct CountOnes {
  static uint32_t apply(T a) { return std::popcount(a); }
};

template <typename T>
struct CountLeadingZeros {
  static uint32_t apply(T a) { return std::countl_zero(a); }
};

template <typename T>
struct FindHighestBit {
  static uint32_t apply(T a) { return kBits<T> - 1 - std::countl_zero(a); }
};

template <typename T>
struct FindNormalizingShift {
  static uint32_t apply(T a) { return a == 0 ? UINT32_MAX : std::countl_zero(a); }
};

template <typename T>
struct Reverse {
  static T apply(T a) {
    T reversed = 0;
    for (uint32_t bit = 0; bit < kBits<T>; ++bit) {
      reversed = reversed << 1 | (a >> bit & 1);
    }
    return reversed;
  }
};

template <typename T>
struct ExtractField {
  static T apply(T a, uint32_t position, uint32_t length) {
    length &= 0xFF;
    const T shifted = ShiftRight<T>::apply(a, position & 0xFF);
    const uint32_t excess = kBits<T> - std::min(length, kBits<T>);
    return length == 0 ? 0 : static_cast<T>(shifted << excess) >> excess;
  }
};

template <typename T>
struct InsertField {
  static T apply(T field, T base, uint32_t position, uint32_t length) {
    const T mask = ShiftLeft<T>::apply(low_bits(length & 0xFF), position & 0xFF);
    return (base & ~mask) | (ShiftLeft<T>::apply(field, position & 0xFF) & mask);
  }
};

template <bool left, bool clamp>
uint32_t funnel_shift(uint32_t low, uint32_t high, uint32_t count) {
  count = clamp ? std::min(count, 32U) : count % 32;
  const uint64_t both = uint64_t{high} << 32 | low;
  return left ? both << count >> 32 : both >> count;
}

uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
  const uint64_t both = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int index = 0; index < 4; ++index) {
    const uint32_t selector = selectors >> (4 * index);
    const uint32_t byte = both >> (8 * (selector & 7)) & 0xFF;
    const bool spread_sign = (selector & 8) != 0;
    result |= (spread_sign ? (byte >> 7) * 0xFF : byte) << (8 * index);
  }
  return result;
}

uint32_t look_up_logic(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (int row = 0; row < 8; ++row) {
    const uint32_t matches =
        ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
    result |= (table >> row & 1) != 0 ? matches : 0;
  }
  return result;
}

/// Operands of the instruction's type, then 32-bit counts or positions.
Type take_operands(Decoder& decoder, int typed_inputs, int counts) {
  const Type type = decoder.take_type();
  decoder.output_and_inputs(type, typed_inputs);
  for (int index = 0; index < counts; ++index) {
    decoder.input(kU32);
  }
  return type;
}

Handler decode_shift_left(Decoder& decoder) {
  return by_width<ShiftLeft>(take_operands(decoder, 1, 1));
}

Handler decode_shift_right(Decoder& decoder) {
  return by_integer_type<ShiftRight>(take_operands(decoder, 1, 1));
}

Handler decode_extract(Decoder& decoder) {
  return by_integer_type<ExtractField>(take_operands(decoder, 1, 2));
}

Handler decode_insert(Decoder& decoder) {
  return by_width<InsertField>(take_operands(decoder, 2, 2));
}

template <template <typename> typename Operation>
Handler decode_count(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.output(kU32);
  decoder.input(type);
  return type.kind == Kind::Signed ? nullptr : by_width<Operation>(type);
}

Handler decode_find(Decoder& decoder) {
  return decoder.take("shiftamt") ? decode_count<FindNormalizingShift>(decoder)
                                  : decode_count<FindHighestBit>(decoder);
}

template <auto function>
Handler decode_words(Decoder& decoder) {
  decoder.take_one({"b32"});
  decoder.output_and_inputs(kU32, Lanewise<function>::kInputCount);
  return lanewise<function>();
}

Handler decode_funnel_shift(Decoder& decoder) {
  const bool left = decoder.take_one({"l", "r"}) == 0;
  if (decoder.take_one({"clamp", "wrap"}) == 0) {
    return left ? decode_words<funnel_shift<true, true>>(decoder)
                : decode_words<funnel_shift<false, true>>(decoder);
  }
  return left ? decode_words<funnel_shift<true, false>>(decoder)
              : decode_words<funnel_shift<false, false>>(decoder);
}

}  // namespace

std::span<const Opcode> bit_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"and", Serves::Integers, decode_by_width<And>},
      {"bfe", Serves::Integers, decode_extract},
      {"bfi", Serves::Integers, decode_insert},
      {"bfind", Serves::Integers, decode_find},
      {"brev", Serves::Integers, decode_by_width<Reverse>},
      {"clz", Serves::Integers, decode_count<CountLeadingZeros>},
      {"lop3", Serves::Integers, decode_words<look_up_logic>},
      {"not", Serves::Integers, decode_by_width<Not>},
      {"or", Serves::Integers, decode_by_width<Or>},
      {"popc", Serves::Integers, decode_count<CountOnes>},
      {"prmt", Serves::Integers, decode_words<permute_bytes>},
      {"shf", Serves::Integers, decode_funnel_shift},
      {"shl", Serves::Integers, decode_shift_left},
      {"shr", Serves::Integers, decode_shift_right},
      {"xor", Serves::Integers, decode_by_width<Xor>},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
