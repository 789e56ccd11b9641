// The page's data on actions: a backend's answers to the bundle's test cases, beside PyTorch's.
#pragma once

#include <vector>

#include "core/runtime/self_test.h"
#include "tools/cli/json.h"
#include "tools/cli/session.h"
#include "tools/compiler/bundle_file.h"

namespace actuon::cli {

struct Answers {
  Status verdict;
  TestReport report;
  std::vector<float> values;  ///< Of the first `report.calls` calls, one after another.
};

/// Runs the self-test. The session has kept the test cases, of which `bundle` has some.
Answers answer_test_cases(const Session& session, const compiler::BundleContents& bundle);

/// Sets `joints` and `cases`. A call that has no answer has only PyTorch's values.
void add_actions(Json& json, const compiler::BundleContents& bundle, const Answers& answers);

}  // namespace actuon::cli
