// The instruction set. Each file of this folder implements one family of opcodes and lists them in
// a function below; a new family is a new file and its line in table.cpp.

#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tests/vgpu/ptx/kernel.h"

namespace actuon::vgpu {

class Decoder;

/// Consumes a statement's modifiers and operands. Returns null if the opcode lacks that type.
using Decode = Handler (*)(Decoder& decoder);

/// The types that an entry serves, since one name may have an entry in several families.
enum class Serves { Any, Predicates, Integers, Floats, Halves };

struct Opcode {
  std::string_view name;
  Serves serves;
  Decode decode;
};

std::span<const Opcode> bit_opcodes();
std::span<const Opcode> compare_opcodes();
std::span<const Opcode> control_opcodes();
std::span<const Opcode> convert_opcodes();
std::span<const Opcode> exchange_opcodes();
std::span<const Opcode> float_opcodes();
std::span<const Opcode> half_opcodes();
std::span<const Opcode> integer_opcodes();
std::span<const Opcode> matrix_opcodes();
std::span<const Opcode> memory_opcodes();
std::span<const Opcode> move_opcodes();
std::span<const Opcode> overlap_opcodes();
std::span<const Opcode> tensor_copy_opcodes();
std::span<const Opcode> warpgroup_opcodes();

/// The rest of a `cp.async.bulk`.
Handler decode_tensor_copy(Decoder& decoder);

/// The decoder for an opcode whose rightmost type is `type`, or null.
Decode find_opcode(std::string_view name, std::optional<Type> type);

/// The handler of `exit`, which also ends every kernel.
void exit_lanes(Warp& warp, const Instruction& instruction, LaneMask lanes);

}  // namespace actuon::vgpu
