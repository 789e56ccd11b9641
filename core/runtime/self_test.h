#pragma once

#include <cstddef>
#include <span>

#include "core/runtime/policy.h"

namespace actuon {

struct TestReport {
  std::size_t cases = 0;
  std::size_t calls = 0;
  double max_error = 0;
  double tolerance = 0;
};

/// In normalised units, less one last place of float32.
double normalised_error(float actual, float expected, const Joint& joint);

/// Whether the bundle has test cases in memory.
Status check_test_cases(const Bundle& bundle);

/// Replays every test case of the policy's bundle, and leaves the policy reset. `action` is room
/// for one action. `answers` is empty, or room for what each call gives, one after another.
Status run_self_test(Policy& policy, std::span<float> action, TestReport& report,
                     std::span<float> answers = {});

}  // namespace actuon
