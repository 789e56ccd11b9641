#include "tests/vgpu/instructions/table.h"

#include <unordered_map>

namespace actuon::vgpu {
namespace {

using Table = std::unordered_multimap<std::string_view, Opcode>;

Table make_table() {
  Table table;
  for (const std::span<const Opcode> family :
       {bit_opcodes(), compare_opcodes(), control_opcodes(), convert_opcodes(), exchange_opcodes(),
        float_opcodes(), half_opcodes(), integer_opcodes(), matrix_opcodes(), memory_opcodes(),
        move_opcodes(), overlap_opcodes(), tensor_copy_opcodes(), warpgroup_opcodes()}) {
    for (const Opcode& opcode : family) {
      table.emplace(opcode.name, opcode);
    }
  }
  return table;
}

Serves group_of(Type type) {
  return type == kPredicate  ? Serves::Predicates
         : type.is_integer() ? Serves::Integers
         : type.is_half()    ? Serves::Halves
                             : Serves::Floats;
}

}  // namespace

Decode find_opcode(std::string_view name, std::optional<Type> type) {
  static const Table table = make_table();
  for (auto [entry, end] = table.equal_range(name); entry != end; ++entry) {
    const Opcode& opcode = entry->second;
    if (opcode.serves == Serves::Any || (type && opcode.serves == group_of(*type))) {
      return opcode.decode;
    }
  }
  return nullptr;
}

}  // namespace actuon::vgpu
