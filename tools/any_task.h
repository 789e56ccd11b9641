#pragma once

#include "core/bundle/contents.h"

namespace actuon {

/// A task that the bundle takes, for a tool to which any will do: the fixed one, or else the first
/// of the test cases. Null if there is neither.
inline const char* any_task_of(const Signature& signature, const TestCases& tests) {
  if (signature.fixed_task != nullptr) {
    return signature.fixed_task;
  }
  for (const TestCase& test : tests.cases) {
    for (const TestCall& call : test.calls) {
      if (call.task != nullptr) {
        return call.task;
      }
    }
  }
  return nullptr;
}

}  // namespace actuon
