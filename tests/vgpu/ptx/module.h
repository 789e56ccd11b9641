#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "tests/vgpu/ptx/kernel.h"

namespace actuon::vgpu {

/// The PTX that a device of `architecture` (90 for sm_90) runs, out of a fatbin or plain text.
std::string select_ptx(const void* image, int architecture);

/// Puts a module's variable in global memory with these contents, and returns its address.
using PlaceVariable = std::function<std::uint64_t(std::span<const std::byte> contents)>;

/// Decodes every kernel, so that anything unknown is refused now and not when it is reached.
std::vector<Kernel> load_ptx(std::string text, int architecture, const PlaceVariable& place);

}  // namespace actuon::vgpu
