#pragma once

#include <unordered_map>
#include <vector>

#include "tests/vgpu/ptx/symbols.h"

namespace actuon::vgpu {

/// A kernel or a device function, before its body is decoded.
struct Function {
  std::vector<Declaration> results;
  std::vector<Declaration> parameters;
  Cursor body;  ///< At the opening brace.
};

using Functions = std::unordered_map<std::string_view, Function>;

/// Decodes `entry` into `kernel`, and inlines the `functions` that it calls.
void decode_body(const Function& entry, const Functions& functions,
                 const ModuleVariables& variables, Kernel& kernel);

/// Replaces virtual register numbers by slots of the register file.
void assign_slots(Kernel& kernel, std::uint32_t register_count);

}  // namespace actuon::vgpu
