#include "tests/vgpu/ptx/symbols.h"

#include <algorithm>
#include <charconv>

namespace actuon::vgpu {

void Symbols::declare_register(std::string_view name, Type type) {
  declare(name, {Symbol::Role::Register, register_count_++, type.bytes});
}

void Symbols::declare_registers(std::string_view prefix, Type type, std::uint32_t count) {
  scopes_.back().families[prefix] = {{Symbol::Role::Register, register_count_, type.bytes}, count};
  register_count_ += count;
}

Symbol Symbols::declare_variable(const Declaration& declaration, Space space) {
  Layout& layout = space == Space::Shared  ? kernel_.shared_layout
                   : space == Space::Local ? kernel_.local_layout
                                           : kernel_.parameter_layout;
  const std::uint32_t address = layout.place(declaration.bytes, declaration.alignment);
  const Symbol symbol{Symbol::Role::Variable, address, 0, space};
  declare(declaration.name, symbol);
  return symbol;
}

Symbol Symbols::find(std::string_view name, std::uint32_t line) {
  const std::string_view prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::uint32_t index = UINT32_MAX;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), index);

  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    const auto family = scope->families.find(prefix);
    if (family != scope->families.end() && index < family->second.count) {
      Symbol member = family->second.first;
      member.value += index;
      return member;
    }
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      return found->second;
    }
  }
  return scopes_.front().names[name] = import_from_module(name, line);
}

/// A module's shared variable takes room only in the kernels that name it.
Symbol Symbols::import_from_module(std::string_view name, std::uint32_t line) {
  if (const auto found = module_.global_addresses.find(name);
      found != module_.global_addresses.end()) {
    return {Symbol::Role::Variable, found->second, 0, Space::Global};
  }
  const auto found = module_.shared.find(name);
  if (found == module_.shared.end()) {
    reject(line, "unknown name " + quoted(name));
  }
  const Declaration& shared = found->second;
  if (shared.bytes == 0) {
    kernel_.dynamic_shared_alignment = std::max(kernel_.dynamic_shared_alignment, shared.alignment);
    return {Symbol::Role::DynamicShared, 0, 0, Space::Shared};
  }
  const std::uint32_t address = kernel_.shared_layout.place(shared.bytes, shared.alignment);
  return {Symbol::Role::Variable, address, 0, Space::Shared};
}

Operand Symbols::preset(std::uint64_t value, Type type, Special special, int axis) {
  const auto [entry, is_new] = presets_.try_emplace(
      {value, type.bytes, static_cast<std::uint64_t>(special), static_cast<std::uint64_t>(axis)});
  if (is_new) {
    entry->second = scratch(type);
    kernel_.presets.push_back({entry->second, value, special, axis});
  }
  return entry->second;
}

Operand Symbols::constant(std::uint64_t value, Type type) {
  if (type == kPredicate && value != 0) {
    value = kAllLanes;
  }
  return preset(value, type, Special::None, 0);
}

Operand Symbols::address_of(const Symbol& variable, std::int64_t offset, Type type) {
  const bool dynamic = variable.role == Symbol::Role::DynamicShared;
  return preset(variable.value + offset, type,
                dynamic ? Special::DynamicSharedAddress : Special::None, 0);
}

std::optional<Operand> Symbols::special(std::string_view name) {
  static constexpr std::pair<std::string_view, Special> kVectors[] = {
      {"%tid.", Special::Thread},
      {"%ntid.", Special::BlockSize},
      {"%ctaid.", Special::Block},
      {"%nctaid.", Special::GridSize},
  };
  static constexpr std::pair<std::string_view, Special> kScalars[] = {
      {"%laneid", Special::Lane},
      {"%warpid", Special::WarpIndex},
      {"%lanemask_lt", Special::LanesBelow},
      {"%dynamic_smem_size", Special::DynamicSharedBytes},
  };
  for (const auto& [prefix, special] : kVectors) {
    if (name.starts_with(prefix) && name.size() == prefix.size() + 1 && name.back() >= 'x' &&
        name.back() <= 'z') {
      return preset(0, kU32, special, name.back() - 'x');
    }
  }
  for (const auto& [known, special] : kScalars) {
    if (name == known) {
      return preset(0, kU32, special, 0);
    }
  }
  if (name == "WARP_SZ") {
    return constant(kWarpSize, kU32);
  }
  return std::nullopt;
}

}  // namespace actuon::vgpu
