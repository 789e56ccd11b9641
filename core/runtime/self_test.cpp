#include "core/runtime/self_test.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/runtime/task.h"

namespace actuon {
namespace {

/// What earlier calls leave for the next.
struct Progress {
  std::optional<std::string_view> task;
  std::uint64_t tick = 0;
  std::span<float> answers;  ///< The room that is left.
};

Result<std::span<const float>> make_call(Policy& policy, const TestCall& call, Progress& progress,
                                         std::span<float> action) {
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    policy.inputs()[index] = dense_rows(policy.bundle().tests.blobs[call.inputs[index]]);
  }
  if (call.task != nullptr) {
    progress.task = call.task;
  }
  if (!progress.task) {
    return invalid_bundle("expected a task, as the policy reads text; got none");
  }
  // PyTorch's answers were for the bundle's settings, whatever the control loop has.
  policy.conditions() = {call.draws,
                         *progress.task,
                         {call.previous, call.delay, policy.bundle().signature.guidance.defaults},
                         call.hints};
  if (call.kind == CallKind::PredictChunk) {
    return policy.predict_chunk();
  }
  ACTUON_TRY(policy.step({.tick = progress.tick++}, action.data()).status());
  return std::span<const float>(action);
}

/// The value that has come closest to its tolerance, or gone furthest past it.
struct Worst {
  double share_of_tolerance = -1;
  Status verdict;
};

Status run_case(Policy& policy, const TestCase& test, std::span<float> action, Progress& progress,
                TestReport& report, Worst& worst) {
  const std::span<const Joint> joints = policy.bundle().signature.joints;
  progress.tick = 0;
  ACTUON_TRY(policy.reset(test.seed));
  for (std::size_t call = 0; call < test.calls.size(); ++call) {
    ACTUON_ASSIGN(const auto actual, make_call(policy, test.calls[call], progress, action));
    const std::span<const float> expected = test.calls[call].expected;
    if (progress.answers.size() >= expected.size()) {
      std::copy_n(actual.begin(), expected.size(), progress.answers.begin());
      progress.answers = progress.answers.subspan(expected.size());
    }
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const std::size_t joint = index % joints.size();
      const double error = normalised_error(actual[index], expected[index], joints[joint]);
      report.max_error = std::max(report.max_error, error);
      if (error / test.tolerance <= worst.share_of_tolerance) {
        continue;
      }
      worst.share_of_tolerance = error / test.tolerance;
      report.tolerance = test.tolerance;
      if (error > test.tolerance) {
        worst.verdict = {Code::CheckFailed,
                         "test case %s, call %zu, action %zu, joint %zu: expected %.9g, got %.9g; "
                         "the error is %.3g in normalised units, and the limit %.3g",
                         test.name,
                         call,
                         index / joints.size(),
                         joint,
                         expected[index],
                         actual[index],
                         error,
                         test.tolerance};
      }
    }
    ++report.calls;
  }
  ++report.cases;
  return ok();
}

}  // namespace

double normalised_error(float actual, float expected, const Joint& joint) {
  // Both values were rounded to float32 in robot units, which alone can part them by a last place;
  // far from zero and with a small spread, that is more than any tolerance.
  const float magnitude = std::fabs(expected);
  const double last_place =
      std::nextafter(magnitude, std::numeric_limits<float>::max()) - magnitude;
  const double excess = std::fabs(double{actual} - expected) - last_place;
  if (!std::isfinite(excess)) {
    return std::numeric_limits<double>::infinity();
  }
  return std::max(excess, 0.0) / joint.spread;
}

Status check_test_cases(const Bundle& bundle) {
  if (!bundle.tests_kept) {
    return {Code::InvalidState, "a self-test needs a model opened with ACTUON_KEEP_TEST_CASES"};
  }
  if (bundle.tests.cases.empty()) {
    return {Code::CheckFailed, "the bundle holds no test cases"};
  }
  return ok();
}

Status run_self_test(Policy& policy, std::span<float> action, TestReport& report,
                     std::span<float> answers) {
  Worst worst;
  Progress progress{.task = initial_text(policy.bundle()), .answers = answers};
  for (const TestCase& test : policy.bundle().tests.cases) {
    ACTUON_TRY(
        run_case(policy, test, action, progress, report, worst).within("test case %s", test.name));
  }
  ACTUON_TRY(policy.reset(0));
  return worst.verdict;
}

}  // namespace actuon
