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

/// Replays every test case of the policy's bundle, and leaves the policy reset. `action` is room
/// for one action.
Status run_self_test(Policy& policy, std::span<float> action, TestReport& report);

}  // namespace actuon
