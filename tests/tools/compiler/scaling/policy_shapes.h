// Graphs with the structure of real policies, at any length. Their tensors are tiny.
#pragma once

#include <span>

#include "tools/compiler/builder.h"

namespace actuon::compiler {

struct PolicyShape {
  const char* name;
  /// Gives a graph of about that many steps, before any are merged side by side.
  Traced (*trace)(int steps);
};

std::span<const PolicyShape> policy_shapes();

}  // namespace actuon::compiler
