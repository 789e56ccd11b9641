#pragma once

#include <vector>

#include "tests/backends/conformance/suite.h"

namespace actuon::cpu {

/// Conformance cases that cross the CPU backend's block sizes and reach each of its paths.
std::vector<conformance::Case> path_cases();

}  // namespace actuon::cpu
