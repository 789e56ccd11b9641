#include "tests/backends/conformance/suite.h"

#include <algorithm>
#include <set>
#include <utility>

#include "actuon.h"
#include "core/program/schema.h"
#include "tests/backends/conformance/cases/cases.h"
#include "tests/backends/conformance/comparison.h"
#include "tests/support/backend_harness.h"

namespace actuon::conformance {
namespace {

using testing::BackendHarness;

/// An output buffer as it stood after one of the script's runs.
struct Snapshot {
  const CheckedOutput* output = nullptr;
  int run = 0;
  Bytes bytes;

  bool operator==(const Snapshot&) const = default;
};

/// Writes from a copy that is then destroyed, since the caller's memory is free on return.
Status write_rows(Executor& executor, BufferId input, Bytes bytes, std::size_t rows,
                  std::size_t pitch) {
  const std::size_t row_bytes = bytes.size() - (rows - 1) * pitch;
  const Status status = executor.write(input, {bytes.data(), rows, row_bytes, pitch});
  std::fill(bytes.begin(), bytes.end(), std::byte{0xff});
  return status;
}

Result<std::vector<Snapshot>> play(const Scenario& scenario, BackendHarness& harness) {
  for (int policy = 0; policy < scenario.policies; ++policy) {
    for (const auto& [input, bytes] : scenario.inputs) {
      ACTUON_TRY(write_rows(harness.executor(policy), input, bytes, 1, bytes.size()));
    }
  }
  std::vector<Snapshot> snapshots;
  std::set<std::pair<int, MethodId>> has_run;
  int runs = 0;
  for (const Action& action : scenario.script) {
    Executor& executor = harness.executor(action.policy);
    if (action.kind == Action::Kind::Write) {
      ACTUON_TRY(write_rows(executor, action.input, action.bytes, action.rows, action.pitch));
    } else if (action.kind == Action::Kind::Reset) {
      ACTUON_TRY(executor.reset());
    } else {
      ACTUON_TRY(executor.run(action.method));
      has_run.emplace(action.policy, action.method);
      ++runs;
      for (const CheckedOutput& output : scenario.outputs) {
        if (has_run.contains({action.policy, output.method})) {
          const std::span<const std::byte> bytes = executor.read(output.buffer);
          snapshots.push_back({&output, runs, Bytes(bytes.begin(), bytes.end())});
        }
      }
    }
  }
  ACTUON_TRY(harness.check_guards());
  return snapshots;
}

std::uint64_t flops_of(const Scenario& scenario, const Program& program) {
  std::uint64_t flops = 0;
  for (const Action& action : scenario.script) {
    if (action.kind == Action::Kind::Run) {
      for (const Step& step : program.methods()[action.method].steps) {
        flops += count_flops(step.op, step.inputs, step.output);
      }
    }
  }
  return flops;
}

Status check_case(const Case& test, const Backend& backend, BackendSettings settings,
                  Outcome& outcome) {
  Scenario scenario = CaseBuilder::build(test.name, test.build);
  ACTUON_ASSIGN(const Program program, scenario.program.build());
  const std::span<const Bytes> constants = scenario.program.constants();
  outcome.flops = flops_of(scenario, program);
  settings.policies = scenario.policies;

  ACTUON_ASSIGN(const auto yardstick, BackendHarness::open(backend_of(actuon_backend_reference()),
                                                           program, constants, settings));
  ACTUON_ASSIGN(const std::vector<Snapshot> expected, play(scenario, *yardstick));
  if (expected.empty()) {
    return invalid_argument("the case runs no method with an output, so it checks nothing");
  }

  ACTUON_ASSIGN(const auto subject, BackendHarness::open(backend, program, constants, settings));
  outcome.device = subject->loaded().report().name;
  ACTUON_ASSIGN(const std::vector<Snapshot> actual, play(scenario, *subject));
  for (std::size_t index = 0; index < actual.size(); ++index) {
    const auto& [output, run, bytes] = actual[index];
    const Result<double> share = compare_output(scenario, *output, expected[index].bytes, bytes);
    ACTUON_TRY(share.status().within("run %d, output %td", run, output - scenario.outputs.data()));
    outcome.tolerance_used = std::max(outcome.tolerance_used, share.value());
    outcome.output_bytes.insert(outcome.output_bytes.end(), bytes.begin(), bytes.end());
  }

  for (int policy = 0; policy < scenario.policies; ++policy) {
    ACTUON_TRY(subject->executor(policy).reset());
  }
  ACTUON_ASSIGN(const std::vector<Snapshot> again, play(scenario, *subject));
  if (again != actual) {
    return {Code::CheckFailed, "a second pass, after a reset, gave other bits than the first"};
  }
  return ok();
}

}  // namespace

std::vector<Case> standard_cases() {
  std::vector<Case> cases;
  add_copy_cases(cases);  // First, since every other case poisons its outputs with a copy.
  add_pointwise_cases(cases);
  add_matmul_cases(cases);
  add_convolution_cases(cases);
  add_pool_cases(cases);
  add_norm_cases(cases);
  add_softmax_cases(cases);
  add_attention_cases(cases);
  add_program_cases(cases);
  return cases;
}

Outcome run_case(const Case& test, const Backend& backend, const BackendSettings& settings) {
  Outcome outcome;
  if (const Status status = check_case(test, backend, settings, outcome); !status.ok()) {
    outcome.failure = *status.message() != '\0' ? status.message() : "a failure with no message";
  }
  return outcome;
}

}  // namespace actuon::conformance
