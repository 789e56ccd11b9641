#include "tests/backends/conformance/suite.h"

#include <algorithm>
#include <map>
#include <optional>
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

/// By name: the steps that a candidate can compute.
using Candidates = std::map<std::string, std::vector<std::size_t>>;

/// Those that the loaded program does not already use wherever it can.
Result<Candidates> other_candidates(const LoadedProgram& loaded, std::size_t step_count) {
  struct Collector final : NameVisitor {
    void visit(const char* name) override { found[name].push_back(step); }
    Candidates found;
    std::size_t step = 0;
  } collector;
  for (; collector.step < step_count; ++collector.step) {
    ACTUON_TRY(loaded.visit_candidates(collector.step, collector));
  }
  std::erase_if(collector.found, [&](const Candidates::value_type& entry) {
    return std::ranges::all_of(
        entry.second, [&](std::size_t step) { return entry.first == loaded.served_by(step); });
  });
  return collector.found;
}

/// A built case with the reference's answers.
class Trial {
 public:
  Trial(const Case& test, const Backend& backend, const BackendSettings& settings)
      : scenario_(CaseBuilder::build(test.name, test.build)),
        backend_(backend),
        settings_(settings) {
    settings_.policies = scenario_.policies;
    settings_.cuda.tf32 = test.tf32;
  }

  /// Runs the reference, and then the backend as it is set. `others` may be null.
  Outcome run_first(Candidates* others) {
    Outcome outcome{.candidate = "the fixed rules"};
    const Status status = find_expected();
    return concluded(outcome, status.ok() ? check(settings_, outcome, others) : status);
  }

  Outcome run_forced(const std::string& candidate, const std::vector<std::size_t>& steps) const {
    std::vector<const char*> names(steps.back() + 1);
    for (const std::size_t step : steps) {
      names[step] = candidate.c_str();
    }
    BackendSettings settings = settings_;
    settings.cuda.candidates = names;
    Outcome outcome{.candidate = candidate};
    const Status status = check(settings, outcome, nullptr);
    // cuDNN's heuristics do not promise that an engine can be built, and asking takes seconds.
    if (status.code() == Code::Unsupported &&
        std::string_view(status.message()).find("cuDNN withdrew it") != std::string_view::npos) {
      outcome.withdrawal = status.message();
      return outcome;
    }
    return concluded(outcome, status);
  }

 private:
  static Outcome concluded(Outcome& outcome, const Status& status) {
    if (!status.ok()) {
      outcome.failure = *status.message() != '\0' ? status.message() : "a failure with no message";
    }
    return outcome;
  }

  Result<std::unique_ptr<BackendHarness>> open(const Backend& backend,
                                               const BackendSettings& settings) const {
    return BackendHarness::open(backend, *program_, scenario_.program.constants(), settings);
  }

  Status find_expected() {
    ACTUON_ASSIGN(program_, scenario_.program.build());
    ACTUON_ASSIGN(const auto yardstick, open(backend_of(actuon_backend_reference()), settings_));
    ACTUON_ASSIGN(expected_, play(scenario_, *yardstick));
    if (expected_.empty()) {
      return invalid_argument("the case runs no method with an output, so it checks nothing");
    }
    return ok();
  }

  Status check(const BackendSettings& settings, Outcome& outcome, Candidates* others) const {
    outcome.flops = flops_of(scenario_, *program_);
    ACTUON_ASSIGN(const auto subject, open(backend_, settings));
    outcome.device = subject->loaded().report().name;
    if (others != nullptr) {
      ACTUON_ASSIGN(*others, other_candidates(subject->loaded(), program_->step_count()));
    }
    ACTUON_ASSIGN(const std::vector<Snapshot> actual, play(scenario_, *subject));
    for (std::size_t index = 0; index < actual.size(); ++index) {
      const auto& [output, run, bytes] = actual[index];
      const Result<double> share =
          compare_output(scenario_, *output, expected_[index].bytes, bytes);
      ACTUON_TRY(
          share.status().within("run %d, output %td", run, output - scenario_.outputs.data()));
      outcome.tolerance_used = std::max(outcome.tolerance_used, share.value());
      outcome.output_bytes.insert(outcome.output_bytes.end(), bytes.begin(), bytes.end());
    }

    for (int policy = 0; policy < scenario_.policies; ++policy) {
      ACTUON_TRY(subject->executor(policy).reset());
    }
    ACTUON_ASSIGN(const std::vector<Snapshot> again, play(scenario_, *subject));
    if (again != actual) {
      return {Code::CheckFailed, "a second pass, after a reset, gave other bits than the first"};
    }
    return ok();
  }

  Scenario scenario_;
  const Backend& backend_;
  BackendSettings settings_;
  std::optional<Program> program_;
  std::vector<Snapshot> expected_;
};

}  // namespace

std::vector<Case> standard_cases() {
  std::vector<Case> cases;
  add_copy_cases(cases);  // First, since every other case poisons its outputs with a copy.
  add_pointwise_cases(cases);
  add_matmul_cases(cases);
  add_matmul_form_cases(cases);
  add_convolution_cases(cases);
  add_pool_cases(cases);
  add_norm_cases(cases);
  add_softmax_cases(cases);
  add_attention_cases(cases);
  add_scatter_cases(cases);
  add_resize_cases(cases);
  add_group_norm_cases(cases);
  add_reduce_cases(cases);
  add_top_k_cases(cases);
  add_gather_cases(cases);
  add_random_cases(cases);
  add_choice_cases(cases);
  add_rounding_cases(cases);
  add_program_cases(cases);
  return cases;
}

Outcome run_case(const Case& test, const Backend& backend, const BackendSettings& settings) {
  return Trial(test, backend, settings).run_first(nullptr);
}

std::vector<Outcome> run_candidates(const Case& test, const Backend& backend,
                                    const BackendSettings& settings, const std::string& prefix) {
  Trial trial(test, backend, settings);
  Candidates others;
  std::vector<Outcome> outcomes{trial.run_first(&others)};
  for (const auto& [candidate, steps] : others) {
    if (candidate.starts_with(test.candidates) && candidate.starts_with(prefix)) {
      outcomes.push_back(trial.run_forced(candidate, steps));
    }
  }
  return outcomes;
}

}  // namespace actuon::conformance
