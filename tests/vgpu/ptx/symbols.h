#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tests/vgpu/ptx/kernel.h"
#include "tests/vgpu/ptx/tokens.h"

namespace actuon::vgpu {

struct Symbol {
  enum class Role : std::uint8_t { Register, Variable, DynamicShared, Label };

  Role role = Role::Register;
  /// A register's number, a variable's address in its space, or a label's number.
  std::uint64_t value = 0;
  std::uint32_t bytes = 0;  ///< Of a register.
  Space space = Space::Global;
  std::uint32_t label_count = 1;  ///< A list of branch targets has consecutive label numbers.
};

/// The variables that a module declares outside its functions.
struct ModuleVariables {
  std::unordered_map<std::string_view, std::uint64_t> global_addresses;
  std::unordered_map<std::string_view, Declaration> shared;
};

/// The names in scope while one kernel is built. Until `assign_slots` has run, an operand's slot
/// is the number of a virtual register.
class Symbols {
 public:
  Symbols(Kernel& kernel, const ModuleVariables& module) : kernel_(kernel), module_(module) {}

  void open_scope() { scopes_.emplace_back(); }
  void close_scope() { scopes_.pop_back(); }

  void declare(std::string_view name, Symbol symbol) { scopes_.back().names[name] = symbol; }
  void declare_register(std::string_view name, Type type);
  /// Declares `prefix`0 up to `prefix`(count - 1).
  void declare_registers(std::string_view prefix, Type type, std::uint32_t count);
  Symbol declare_variable(const Declaration& declaration, Space space);

  /// Rejects the module if nothing is called `name`.
  Symbol find(std::string_view name, std::uint32_t line);

  /// A register that holds an immediate.
  Operand constant(std::uint64_t value, Type type);
  /// A register that holds a variable's address plus `offset`.
  Operand address_of(const Symbol& variable, std::int64_t offset, Type type);
  /// The special register called `name`, if there is one.
  std::optional<Operand> special(std::string_view name);
  /// A register that nothing else uses.
  Operand scratch(Type type) { return {register_count_++, type.bytes}; }

  /// The carry flag, as a predicate.
  Operand carry() const { return carry_; }

  std::uint32_t register_count() const { return register_count_; }

 private:
  struct Family {
    Symbol first;
    std::uint32_t count;
  };
  struct Scope {
    std::unordered_map<std::string_view, Symbol> names;
    std::unordered_map<std::string_view, Family> families;
  };

  Operand preset(std::uint64_t value, Type type, Special special, int axis);
  Symbol import_from_module(std::string_view name, std::uint32_t line);

  Kernel& kernel_;
  const ModuleVariables& module_;
  std::vector<Scope> scopes_{1};
  std::map<std::array<std::uint64_t, 4>, Operand> presets_;
  std::uint32_t register_count_ = 0;
  Operand carry_ = scratch(kPredicate);
};

}  // namespace actuon::vgpu
