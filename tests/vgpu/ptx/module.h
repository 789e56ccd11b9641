#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tests/vgpu/ptx/kernel.h"

namespace actuon::vgpu {

/// The part of a module image that one device runs.
struct DeviceCode {
  std::string ptx;
  /// Registers for each thread, by kernel name. Known only where there is a cubin.
  std::map<std::string, std::uint32_t> registers;
};

/// Chooses for a device of `architecture` (90 for sm_90), out of a fatbin or plain PTX text.
DeviceCode select_code(const void* image, int architecture);

/// Puts a module's variable in global memory with these contents, and returns its address.
using PlaceVariable = std::function<std::uint64_t(std::span<const std::byte> contents)>;

/// Decodes every kernel, so that anything unknown is refused now and not when it is reached.
std::vector<Kernel> load_ptx(std::string text, int architecture, const PlaceVariable& place);

}  // namespace actuon::vgpu
