// A measure of the compiler's work that no cache and no other process affects.
#pragma once

#include <cstdint>

namespace actuon::compiler {

/// The basic blocks that the compiler's code has run so far.
std::uint64_t blocks_run();

}  // namespace actuon::compiler
