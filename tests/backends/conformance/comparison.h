#pragma once

#include <cstddef>
#include <span>

#include "tests/backends/conformance/case_builder.h"

namespace actuon::conformance {

/// Compares a backend's bytes of one output buffer with the reference's. It gives the largest
/// error as a share of its tolerance, or a failure that names the first wrong element.
Result<double> compare_output(const Scenario& scenario, const CheckedOutput& output,
                              std::span<const std::byte> expected,
                              std::span<const std::byte> actual);

}  // namespace actuon::conformance
