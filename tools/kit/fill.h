#pragma once

#include <cstdint>
#include <string>

#include "tools/kit/skeleton.h"

namespace actuon::kit {

struct FillReport {
  float tolerance = 0;      ///< Of the new test cases, in normalised units.
  double least_effect = 0;  ///< How far the input that matters least moves the answer, likewise.
};

/// Writes a bundle with random weights and test inputs that follow the skeleton's summary, and with
/// the CPU backend's answers. The first case is one observation; each other changes one input.
///
/// A case that could not show a mistake is refused, and leaves no file: the answers must be finite,
/// and every input must move them by ten times the tolerance.
Result<FillReport> fill(const Skeleton& skeleton, std::uint64_t seed, const std::string& path);

}  // namespace actuon::kit
