// When each node of a graph runs, relative to its loop.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/compiler/graph.h"

namespace actuon::compiler {

enum class Phase : std::uint8_t { Before, During, After };
constexpr std::size_t kPhaseCount = 3;

/// By node: the earliest that its operands allow, and for an output when it is due. Without a loop,
/// all are `Before`.
std::vector<Phase> phases_of(const Graph& graph);

/// Refuses a value that is read when it does not exist: before the loop, or other than through a
/// variable after it.
Status check_phases(const Graph& graph);

}  // namespace actuon::compiler
