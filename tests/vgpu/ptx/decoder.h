#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "tests/vgpu/ptx/kernel.h"
#include "tests/vgpu/ptx/symbols.h"
#include "tests/vgpu/ptx/tokens.h"

namespace actuon::vgpu {

/// Whether a register may be wider than the instruction's type, as in `ld`, `st` and `cvt`.
enum class Width { Exact, AtLeast };

/// Turns one statement into an `Instruction`. An opcode's decode function takes the modifiers that
/// it implements, then the operands from left to right. Whatever is left rejects the module.
class Decoder {
 public:
  /// Reads the guard and the opcode. `return_label` is where `ret` goes in an inlined function.
  Decoder(Cursor& cursor, Symbols& symbols, Kernel& kernel,
          std::optional<std::uint32_t> return_label);

  /// Decodes the rest of the statement, through its semicolon.
  Instruction decode();

  Instruction& instruction() { return instruction_; }
  Kernel& kernel() { return kernel_; }

  bool take(std::string_view modifier);
  /// The position in `choices` of the modifier that is present, or -1.
  int take_any(std::initializer_list<std::string_view> choices);
  /// The same, but one must be present.
  int take_one(std::initializer_list<std::string_view> choices);
  /// Takes the leftmost type. The first call also sets the instruction's `type`.
  Type take_type();
  /// Takes `.rn`, `.rz`, `.rm` or `.rp` into the instruction.
  bool take_rounding();
  /// Takes a state space into the instruction.
  Space take_space();

  void output(Type type, Width width = Width::Exact);
  void input(Type type, Width width = Width::Exact);
  /// An immediate that the statement does not spell out.
  void implied_input(std::uint64_t value, Type type) { add(symbols_.constant(value, type), false); }
  /// The carry flag, which no statement spells out.
  void carry_input() { add(symbols_.carry(), false); }
  void carry_output() { add(symbols_.carry(), true); }
  /// One output, then `count` inputs, all of one type.
  void output_and_inputs(Type type, int count);
  /// The predicate after a bar, as in `%r1|%p1`; a discarded one if there is none.
  void second_output();
  /// Operands in braces. A single one needs no braces.
  void outputs(Type type, int count, Width width = Width::Exact);
  void inputs(Type type, int count, Width width = Width::Exact);
  /// `[base+offset]`: adds the base as an operand and sets the instruction's `offset`.
  void address();
  /// `[map, {x, y, ...}]`: adds the tensor map's address and then each coordinate.
  void tensor_address(int rank);
  /// Registers in braces, as the instruction's `accumulators`.
  void accumulators(Type type);
  std::uint32_t immediate();
  /// A label, or a list of branch targets. Sets `target`, and `variant` to their number.
  void targets();
  /// Makes the end of the inlined function the target. False in the kernel's own body.
  bool target_return();

  bool has_more_operands() const { return cursor_.peek() != ";"; }
  /// The number of operands in the braces that come next, or 0 if none do.
  int next_vector_size() const;
  /// Whether the operand after the next comma is a predicate.
  bool next_is_predicate() const;

  /// Rejects a module for an earlier target, such as 80 for 90.
  void require_target(int architecture) const;
  [[noreturn]] void reject(const std::string& reason) const;

 private:
  void begin_operand();
  void add(Operand operand, bool written);
  void add_vector(Type type, int count, Width width, bool written);
  Operand read_register(Type type, Width width);
  Operand read_output(Type type, Width width);
  Operand read_input(Type type, Width width);
  std::int64_t read_offset();

  Cursor& cursor_;
  Symbols& symbols_;
  Kernel& kernel_;
  std::optional<std::uint32_t> return_label_;
  std::string_view text_;
  std::string_view opcode_;
  std::vector<std::string_view> modifiers_;
  Instruction instruction_;
  bool has_type_ = false;
  bool has_operand_ = false;
};

}  // namespace actuon::vgpu
