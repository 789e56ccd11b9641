// The order of the passes.
#pragma once

#include <span>

#include "tools/compiler/graph.h"

namespace actuon::compiler {

struct Pass {
  const char* name;  ///< As provenance records it.
  Status (*run)(Graph&);
};

/// Every pass, in the order in which `compile` runs them. Some are listed more than once.
std::span<const Pass> pipeline();

}  // namespace actuon::compiler
