#include "tests/vgpu/ptx/decoder.h"

#include <algorithm>
#include <cctype>

#include "tests/vgpu/error.h"
#include "tests/vgpu/instructions/table.h"

namespace actuon::vgpu {
namespace {

bool starts_literal(std::string_view text) {
  return text == "-" || (!text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0);
}

}  // namespace

Decoder::Decoder(Cursor& cursor, Symbols& symbols, Kernel& kernel,
                 std::optional<std::uint32_t> return_label)
    : cursor_(cursor), symbols_(symbols), kernel_(kernel), return_label_(return_label) {
  instruction_.line = cursor_.line();
  if (cursor_.take("@")) {
    instruction_.guarded = true;
    instruction_.guard = read_input(kPredicate, Width::Exact);
  }
  text_ = cursor_.next();
  opcode_ = text_.substr(0, text_.find('.'));
  for (std::string_view rest = text_.substr(opcode_.size()); !rest.empty();) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
}

Instruction Decoder::decode() {
  std::optional<Type> last_type;
  for (auto modifier = modifiers_.rbegin(); modifier != modifiers_.rend() && !last_type;
       ++modifier) {
    last_type = parse_type(*modifier);
  }
  const Decode decode_opcode = find_opcode(opcode_, last_type);
  if (decode_opcode == nullptr) {
    reject("unknown instruction");
  }
  instruction_.execute = decode_opcode(*this);
  if (!modifiers_.empty()) {
    reject("unknown modifier " + quoted(modifiers_.front()));
  }
  if (instruction_.execute == nullptr) {
    reject("unknown instruction for this type");
  }
  cursor_.expect(";");
  return instruction_;
}

void Decoder::reject(const std::string& reason) const {
  vgpu::reject(instruction_.line, quoted(text_) + ": " + reason);
}

void Decoder::require_target(int architecture) const {
  if (kernel_.architecture < architecture) {
    reject(format("expected a target of sm_%d or later, got sm_%d", architecture,
                  kernel_.architecture));
  }
}

bool Decoder::take(std::string_view modifier) {
  const auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  if (found == modifiers_.end()) {
    return false;
  }
  modifiers_.erase(found);
  return true;
}

int Decoder::take_any(std::initializer_list<std::string_view> choices) {
  const auto* found = std::find_if(choices.begin(), choices.end(),
                                   [&](std::string_view choice) { return take(choice); });
  return found == choices.end() ? -1 : static_cast<int>(found - choices.begin());
}

int Decoder::take_one(std::initializer_list<std::string_view> choices) {
  const int choice = take_any(choices);
  if (choice < 0) {
    reject("expected a modifier such as " + quoted(*choices.begin()));
  }
  return choice;
}

Type Decoder::take_type() {
  for (const std::string_view modifier : modifiers_) {
    if (const std::optional<Type> type = parse_type(modifier)) {
      take(modifier);
      if (!has_type_) {
        instruction_.type = *type;
      }
      has_type_ = true;
      return *type;
    }
  }
  reject("unknown or missing type");
}

bool Decoder::take_rounding() {
  const int choice = take_any({"rn", "rz", "rm", "rp"});
  instruction_.rounding = static_cast<Rounding>(std::max(choice, 0));
  return choice >= 0;
}

Space Decoder::take_space() {
  constexpr Space kSpaces[] = {Space::Generic,   Space::Global,    Space::Global,
                               Space::Shared,    Space::Shared,    Space::Local,
                               Space::Parameter, Space::Parameter, Space::Parameter};
  const int choice = take_any({"global", "const", "shared", "shared::cta", "local", "param",
                               "param::entry", "param::func"});
  return instruction_.space = kSpaces[choice + 1];
}

void Decoder::begin_operand() {
  if (has_operand_) {
    cursor_.expect(",");
  }
  has_operand_ = true;
}

void Decoder::add(Operand operand, bool written) {
  if (instruction_.operand_count == instruction_.operands.size()) {
    reject("too many operands");
  }
  instruction_.written_operands |= static_cast<int>(written) << instruction_.operand_count;
  instruction_.operands[instruction_.operand_count++] = operand;
}

Operand Decoder::read_register(Type type, Width width) {
  const std::string_view name = cursor_.next();
  const Symbol symbol = symbols_.find(name, instruction_.line);
  const bool fits = symbol.bytes == type.bytes ||
                    (width == Width::AtLeast && type.bytes != 0 && symbol.bytes > type.bytes);
  if (symbol.role != Symbol::Role::Register || !fits) {
    reject(format("expected a register of %d bits, got %s", std::max(8 * type.bytes, 1),
                  quoted(name).c_str()));
  }
  return {static_cast<std::uint32_t>(symbol.value), symbol.bytes};
}

Operand Decoder::read_output(Type type, Width width) {
  return cursor_.take("_") ? symbols_.scratch(type) : read_register(type, width);
}

Operand Decoder::read_input(Type type, Width width) {
  if (starts_literal(cursor_.peek())) {
    return symbols_.constant(cursor_.literal(type), type);
  }
  if (type == kPredicate) {
    const bool negated = cursor_.take("!");
    Operand predicate = read_register(type, width);
    predicate.negated = negated ? 1 : 0;
    return predicate;
  }
  if (const std::optional<Operand> special = symbols_.special(cursor_.peek())) {
    if (type.bytes > special->bytes) {
      reject(quoted(cursor_.peek()) + " has 32 bits");
    }
    cursor_.next();
    return *special;
  }
  const Symbol symbol = symbols_.find(cursor_.peek(), instruction_.line);
  if (symbol.role == Symbol::Role::Variable || symbol.role == Symbol::Role::DynamicShared) {
    cursor_.next();
    return symbols_.address_of(symbol, read_offset(), type);
  }
  return read_register(type, width);
}

std::int64_t Decoder::read_offset() {
  const bool present = cursor_.take("+") || cursor_.peek() == "-";
  return present ? static_cast<std::int64_t>(cursor_.literal(kU64)) : 0;
}

void Decoder::output(Type type, Width width) {
  begin_operand();
  add(read_output(type, width), true);
}

void Decoder::input(Type type, Width width) {
  begin_operand();
  add(read_input(type, width), false);
}

void Decoder::output_and_inputs(Type type, int count) {
  output(type);
  for (int index = 0; index < count; ++index) {
    input(type);
  }
}

void Decoder::second_output() {
  add(cursor_.take("|") ? read_output(kPredicate, Width::Exact) : symbols_.scratch(kPredicate),
      true);
}

void Decoder::add_vector(Type type, int count, Width width, bool written) {
  begin_operand();
  const bool braces = cursor_.take("{");
  if (!braces && count != 1) {
    reject(format("expected %d operands in braces", count));
  }
  for (int index = 0; index < count; ++index) {
    if (index > 0) {
      cursor_.expect(",");
    }
    add(written ? read_output(type, width) : read_input(type, width), written);
  }
  if (braces) {
    cursor_.expect("}");
  }
}

void Decoder::outputs(Type type, int count, Width width) {
  add_vector(type, count, width, true);
}

void Decoder::inputs(Type type, int count, Width width) {
  add_vector(type, count, width, false);
}

int Decoder::next_vector_size() const {
  std::size_t ahead = has_operand_ ? 1 : 0;
  if (cursor_.peek(ahead) != "{") {
    return 0;
  }
  int size = 1;
  for (; cursor_.peek(ahead) != "}" && !cursor_.peek(ahead).empty(); ++ahead) {
    size += cursor_.peek(ahead) == "," ? 1 : 0;
  }
  return size;
}

bool Decoder::next_is_predicate() const {
  const std::string_view name = cursor_.peek(1);
  return name == "!" ||
         (!starts_literal(name) && symbols_.find(name, instruction_.line).bytes == 0);
}

void Decoder::address() {
  begin_operand();
  cursor_.expect("[");
  if (starts_literal(cursor_.peek())) {
    add(symbols_.constant(cursor_.literal(kU64), kU64), false);
  } else if (const Symbol base = symbols_.find(cursor_.peek(), instruction_.line);
             base.role == Symbol::Role::Register) {
    add(read_register(kU32, Width::AtLeast), false);
  } else {
    // The name decides the space, because a called function's parameters are in local memory.
    cursor_.next();
    instruction_.space = base.space;
    add(symbols_.address_of(base, 0, base.space == Space::Global ? kU64 : kU32), false);
  }
  instruction_.offset = read_offset();
  cursor_.expect("]");
}

void Decoder::tensor_address(int rank) {
  begin_operand();
  cursor_.expect("[");
  add(read_register(kU64, Width::Exact), false);
  inputs(kU32, rank);
  cursor_.expect("]");
}

void Decoder::accumulators(Type type) {
  begin_operand();
  cursor_.expect("{");
  do {
    instruction_.accumulators.push_back(read_register(type, Width::Exact));
  } while (cursor_.take(","));
  cursor_.expect("}");
}

std::uint32_t Decoder::immediate() {
  begin_operand();
  return cursor_.number();
}

void Decoder::targets() {
  begin_operand();
  const std::string_view name = cursor_.next();
  const Symbol label = symbols_.find(name, instruction_.line);
  if (label.role != Symbol::Role::Label) {
    reject("expected a label, got " + quoted(name));
  }
  instruction_.target = label.value;
  instruction_.variant = label.label_count;
}

bool Decoder::target_return() {
  instruction_.target = return_label_.value_or(0);
  return return_label_.has_value();
}

}  // namespace actuon::vgpu
