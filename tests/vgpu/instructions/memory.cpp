// Loads and stores. A load's operands are its values and then the address; a store's are the
// address and then its values.

#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/machine/access.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;
using std::uint64_t;

Request load_request(const Instruction& instruction) {
  return {instruction.space, instruction.operands[instruction.vector_size], instruction.offset,
          instruction.access_bytes(), false};
}

Request store_request(const Instruction& instruction) {
  return {instruction.space, instruction.operands[0], instruction.offset,
          instruction.access_bytes(), true};
}

/// The lanes whose element at `offset` is local memory that was never written.
LaneMask undefined_local(const Warp& warp, const Access& access, uint32_t offset, uint32_t bytes) {
  LaneMask undefined = 0;
  for (const int lane : EachLane{access.local}) {
    const std::byte* flags = access.pointers[lane] + warp.local_shadow_offset() + offset;
    undefined |= std::memchr(flags, 0, bytes) != nullptr ? kLaneBits[lane] : 0;
  }
  return undefined;
}

/// An undefined value may be spilled to local memory, but may go nowhere else.
void check_stored(const Warp& warp, const Instruction& instruction, const Access& access,
                  LaneMask lanes) {
  const uint32_t bytes = instruction.type.bytes;
  for (int part = 0; part < instruction.vector_size; ++part) {
    const Operand value = instruction.operands[1 + part];
    warp.require_defined(value, lanes & ~access.local, "the stored value");
    for (const int lane : EachLane{access.local}) {
      std::memset(access.pointers[lane] + warp.local_shadow_offset() + part * bytes,
                  (warp.undefined(value) & kLaneBits[lane]) == 0 ? 1 : 0, bytes);
    }
  }
}

/// Any load. `T` is the element, which is extended to fill its register.
template <typename T>
void load(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Access access;
  locate(warp, load_request(instruction), lanes, access);
  for (int part = 0; part < instruction.vector_size; ++part) {
    Lanes<uint64_t> values;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      T element;
      std::memcpy(&element, access.pointers[lane] + part * sizeof(T), sizeof(T));
      values[lane] = static_cast<uint64_t>(+element);
    }
    const Operand output = instruction.operands[part];
    warp.mark(output, lanes, undefined_local(warp, access, part * sizeof(T), sizeof(T)));
    warp.write_truncated(output, values, lanes);
  }
}

template <typename T>
void store(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Access access;
  locate(warp, store_request(instruction), lanes, access);
  check_stored(warp, instruction, access, lanes);
  for (int part = 0; part < instruction.vector_size; ++part) {
    const auto values = warp.read_extended(instruction.operands[1 + part], instruction.type);
    for (const int lane : EachLane{lanes}) {
      std::memcpy(access.pointers[lane] + part * sizeof(T), &values[lane], sizeof(T));
    }
  }
}

using FourWords = uint32_t __attribute__((vector_size(16)));

template <int count>
FourWords read_words(const std::byte* source) {
  if constexpr (count == 4) {
    FourWords words;
    std::memcpy(&words, source, sizeof words);
    return words;
  } else {
    uint32_t words[2] = {};
    std::memcpy(words, source, count * sizeof(uint32_t));
    return FourWords{words[0], words[1]};
  }
}

std::array<FourWords, 4> transpose(FourWords a, FourWords b, FourWords c, FourWords d) {
  const auto low = [](FourWords x, FourWords y) { return FourWords{x[0], y[0], x[1], y[1]}; };
  const auto high = [](FourWords x, FourWords y) { return FourWords{x[2], y[2], x[3], y[3]}; };
  return {low(low(a, c), low(b, d)), high(low(a, c), low(b, d)), low(high(a, c), high(b, d)),
          high(high(a, c), high(b, d))};
}

/// Loads `count` words a lane from `source(lane)`, and deals them out to as many registers.
template <int count, typename Source>
void gather_words(Warp& warp, const Instruction& instruction, LaneMask lanes, Source source) {
  Lanes<uint32_t> partial[count];
  uint32_t* columns[count];
  for (int part = 0; part < count; ++part) {
    const Operand output = instruction.operands[part];
    columns[part] = lanes == kAllLanes ? warp.values<uint32_t>(output) : partial[part].data();
    warp.mark(output, lanes, 0);
  }
  for (int lane = 0; lane < kWarpSize; lane += 4) {
    const auto words =
        transpose(read_words<count>(source(lane)), read_words<count>(source(lane + 1)),
                  read_words<count>(source(lane + 2)), read_words<count>(source(lane + 3)));
    for (int part = 0; part < count; ++part) {
      std::memcpy(columns[part] + lane, &words[part], sizeof(FourWords));
    }
  }
  for (int part = 0; part < count && lanes != kAllLanes; ++part) {
    warp.write(instruction.operands[part], partial[part], lanes);
  }
}

template <int count>
void load_shared_words(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  SharedAccess access;
  locate_shared(warp, load_request(instruction), lanes, access);
  const std::byte* data = warp.block().shared.data();
  gather_words<count>(warp, instruction, lanes,
                      [&](int lane) { return data + access.addresses[lane]; });
}

template <int count>
void load_global_words(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Access access;
  locate(warp, load_request(instruction), lanes, access);
  gather_words<count>(warp, instruction, lanes, [&](int lane) { return access.pointers[lane]; });
}

void store_shared_words(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  SharedAccess access;
  locate_shared(warp, store_request(instruction), lanes, access);
  for (int part = 0; part < instruction.vector_size; ++part) {
    warp.require_defined(instruction.operands[1 + part], lanes, "the stored value");
    const uint32_t* values = warp.values<uint32_t>(instruction.operands[1 + part]);
    std::byte* data = warp.block().shared.data() + part * sizeof(uint32_t);
    for (const int lane : EachLane{lanes}) {
      std::memcpy(data + access.addresses[lane], &values[lane], sizeof(uint32_t));
    }
  }
}

template <int count>
Handler word_load(Space space) {
  return space == Space::Shared ? vectorized<load_shared_words<count>>()
                                : vectorized<load_global_words<count>>();
}

/// Whether the access moves 32-bit registers to or from global or shared memory.
bool moves_words(const Instruction& instruction, int address_operand) {
  for (int index = 0; index < instruction.operand_count; ++index) {
    const bool global_address = index == address_operand && instruction.space == Space::Global;
    if (instruction.operands[index].bytes != 4 && !global_address) {
      return false;
    }
  }
  return instruction.type.bytes == 4 && instruction.vector_size <= 4 &&
         (instruction.space == Space::Shared || instruction.space == Space::Global);
}

/// Takes the modifiers of a load or a store. Those about caching change no value.
Type take_modifiers(Decoder& decoder) {
  decoder.take_space();
  decoder.take_any({"volatile", "weak"});
  decoder.take_any({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  decoder.take_any({"L1::evict_normal", "L1::evict_first", "L1::evict_last", "L1::no_allocate"});
  decoder.take_any({"L2::64B", "L2::128B", "L2::256B"});
  decoder.instruction().vector_size = 1 << (1 + decoder.take_any({"v2", "v4", "v8"}));
  const Type type = decoder.take_type();
  if (type == kPredicate || decoder.instruction().access_bytes() > 32) {
    decoder.reject("unknown access size");
  }
  return type;
}

void take_address(Decoder& decoder) {
  decoder.address();
  const Instruction& instruction = decoder.instruction();
  if (instruction.space == Space::Shared || instruction.space == Space::Generic) {
    uint32_t& smallest = decoder.kernel().smallest_shared_access;
    smallest = std::min(smallest, instruction.access_bytes());
  }
}

Handler decode_load(Decoder& decoder) {
  const Instruction& instruction = decoder.instruction();
  decoder.take("nc");
  const Type type = take_modifiers(decoder);
  decoder.outputs(type, instruction.vector_size, Width::AtLeast);
  take_address(decoder);

  if (moves_words(instruction, instruction.vector_size)) {
    return instruction.vector_size == 1   ? word_load<1>(instruction.space)
           : instruction.vector_size == 2 ? word_load<2>(instruction.space)
                                          : word_load<4>(instruction.space);
  }
  const bool is_signed = type.kind == Kind::Signed;
  switch (type.bytes) {
    case 1:
      return is_signed ? load<std::int8_t> : load<std::uint8_t>;
    case 2:
      return is_signed ? load<std::int16_t> : load<std::uint16_t>;
    case 4:
      return is_signed ? load<std::int32_t> : load<uint32_t>;
    default:
      return load<uint64_t>;
  }
}

Handler decode_store(Decoder& decoder) {
  const Instruction& instruction = decoder.instruction();
  const Type type = take_modifiers(decoder);
  take_address(decoder);
  decoder.inputs(type, instruction.vector_size, Width::AtLeast);

  if (instruction.space == Space::Shared && moves_words(instruction, 0)) {
    return vectorized<store_shared_words>();
  }
  return type.bytes == 1   ? store<std::uint8_t>
         : type.bytes == 2 ? store<std::uint16_t>
         : type.bytes == 4 ? store<uint32_t>
                           : store<uint64_t>;
}

}  // namespace

std::span<const Opcode> memory_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"ld", Serves::Any, decode_load},
      {"st", Serves::Any, decode_store},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
