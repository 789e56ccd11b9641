// actuon-conformance: runs the cases on one backend, under each of its candidates.
#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "actuon.h"
#include "tests/backends/conformance/workers.h"
#include "tests/backends/cuda/cases/cases.h"
#include "tests/support/backend_harness.h"

namespace actuon::conformance {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFailed = 1;
constexpr int kWrongCall = 2;

/// A checker slows a kernel a hundredfold, and the workers share the device.
constexpr std::int64_t kWrappedTimeoutNs = 600'000'000'000;

struct Request {
  std::string backend;
  std::string filter;
  std::string candidate;
  BackendSettings settings;
  bool json = false;
  int jobs = 0;  ///< 0 runs the cases in this process.
  std::optional<int> limit_seconds;
  bool sample = false;
  std::vector<std::string> wrapper;
  std::string worker_folder;
  std::vector<std::string> arguments;  ///< As they came, for the workers.
};

const Backend& backend_named(const std::string& name) {
  if (name == "reference") {
    return backend_of(actuon_backend_reference());
  }
  return backend_of(name == "cpu" ? actuon_backend_cpu() : actuon_backend_cuda());
}

Cases cases_for(const Request& request) {
  Cases cases = standard_cases();
  if (request.backend == "cuda") {
    std::ranges::move(cuda_cases(), std::back_inserter(cases));
  }
  std::erase_if(
      cases, [&](const Case& test) { return test.name.find(request.filter) == std::string::npos; });
  return cases;
}

/// An order whose every beginning has cases of all kinds.
void shuffle(Cases& cases) {
  std::ranges::stable_sort(cases, {},
                           [](const Case& test) { return std::hash<std::string>()(test.name); });
}

/// Runs cases beside a model that stays open. That one holds the device's context, which would
/// otherwise be made and destroyed for each candidate.
class Runner {
 public:
  explicit Runner(const Request& request)
      : request_(request), backend_(backend_named(request.backend)) {}

  bool open() {
    Status status = backend_.probe(request_.settings);
    status = status.ok() ? open_anchor() : status;
    if (!status.ok()) {
      std::fprintf(stderr, "the %s backend cannot run: %s\n", backend_.name(), status.message());
    }
    return status.ok();
  }

  /// The device, and a row for each candidate.
  Json run(const Case& test) const {
    Json rows = Json::array();
    for (const Outcome& outcome :
         run_candidates(test, backend_, request_.settings, request_.candidate)) {
      if (outcome.withdrawal.empty()) {
        rows.push_back(row_of(test, outcome));
      } else {
        std::fprintf(stderr, "%s: skipped: %s\n", test.name.c_str(), outcome.withdrawal.c_str());
      }
    }
    return {{"device", anchor_->loaded().report().name}, {"rows", rows}};
  }

  /// Says a failure at once, so that it outlives a crash.
  static Json row_of(const Case& test, const Outcome& outcome) {
    Json row{{"name", test.name}, {"candidate", outcome.candidate}, {"passed", outcome.passed()}};
    if (outcome.passed()) {
      row["tolerance_used"] = outcome.tolerance_used;
    } else {
      row["failure"] = outcome.failure;
      std::fprintf(stderr, "%s, by %s: %s\n", test.name.c_str(), outcome.candidate.c_str(),
                   outcome.failure.c_str());
    }
    return row;
  }

 private:
  Status open_anchor() {
    const Case copy = standard_cases().front();
    scenario_.emplace(CaseBuilder::build(copy.name, copy.build));
    ACTUON_ASSIGN(program_, scenario_->program.build());
    ACTUON_ASSIGN(anchor_,
                  testing::BackendHarness::open(backend_, *program_, scenario_->program.constants(),
                                                request_.settings));
    return ok();
  }

  const Request& request_;
  const Backend& backend_;
  std::optional<Scenario> scenario_;
  std::optional<Program> program_;
  std::unique_ptr<testing::BackendHarness> anchor_;
};

std::size_t count_failures(const Json& rows) {
  return std::count_if(rows.begin(), rows.end(),
                       [](const Json& row) { return row.at("passed") == false; });
}

struct Report {
  std::string device;
  Json rows = Json::array();
  std::size_t not_started = 0;
  std::vector<std::string> unfinished;
  std::vector<std::string> worker_failures;

  void add(const Json& result) {
    device = result.at("device");
    rows.insert(rows.end(), result.at("rows").begin(), result.at("rows").end());
  }
};

int conclude(const Request& request, const Report& report) {
  const std::size_t failed = count_failures(report.rows);
  const std::size_t passed = report.rows.size() - failed;
  const std::size_t left_out = report.not_started + report.unfinished.size();
  for (const std::string& failure : report.worker_failures) {
    std::fprintf(stderr, "%s\n", failure.c_str());
  }
  if (left_out != 0) {
    std::fprintf(stderr, "%zu cases did not start, and %zu did not finish\n", report.not_started,
                 report.unfinished.size());
  }
  if (request.json) {
    const Json json{{"backend", request.backend},
                    {"device", report.device},
                    {"passed", passed},
                    {"failed", failed},
                    {"not_started", report.not_started},
                    {"unfinished", report.unfinished},
                    {"worker_failures", report.worker_failures},
                    {"cases", report.rows}};
    std::puts(json.dump(2).c_str());
  } else {
    std::printf("%zu of %zu cases passed on %s (%s)\n", passed, report.rows.size(),
                request.backend.c_str(), report.device.c_str());
  }
  const bool enough = request.sample ? passed > 0 : left_out == 0;
  return failed == 0 && report.worker_failures.empty() && enough ? 0 : kFailed;
}

int run_here(const Request& request, const Cases& cases) {
  Runner runner(request);
  if (!runner.open()) {
    return kFailed;
  }
  if (!request.worker_folder.empty()) {
    return work(request.worker_folder, cases.size(), [&](std::size_t index) {
      const Json result = runner.run(cases[index]);
      return JobResult{result.dump(), count_failures(result.at("rows")) == 0};
    });
  }
  Report report;
  for (const Case& test : cases) {
    report.add(runner.run(test));
  }
  return conclude(request, report);
}

int run_in_workers(const Request& request, const Cases& cases) {
  Crew crew{request.wrapper, request.jobs, request.limit_seconds};
  crew.command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  std::ranges::copy(request.arguments, std::back_inserter(crew.command));
  crew.command.emplace_back("--worker");
  const Shift shift = supervise(crew, cases.size());

  Report report{.worker_failures = shift.worker_failures};
  for (std::size_t index = 0; index < cases.size(); ++index) {
    switch (shift.jobs[index].state) {
      case Job::State::NotStarted:
        ++report.not_started;
        break;
      case Job::State::OutOfTime:
        report.unfinished.push_back(cases[index].name);
        break;
      case Job::State::Crashed:
        report.rows.push_back(Runner::row_of(
            cases[index], {.failure = "its process ended", .candidate = "one of its candidates"}));
        break;
      case Job::State::Finished:
        report.add(Json::parse(shift.jobs[index].text));
        break;
    }
  }
  return conclude(request, report);
}

int run_suite(Request& request) {
  Cases cases = cases_for(request);
  if (cases.empty()) {
    std::fprintf(stderr, "--filter: no case has \"%s\" in its name\n", request.filter.c_str());
    return kWrongCall;
  }
  if (request.limit_seconds) {
    shuffle(cases);
  }
  if (!request.wrapper.empty()) {
    request.settings.timeout_ns = kWrappedTimeoutNs;
  }
  const bool supervises = request.jobs != 0 && request.worker_folder.empty();
  return supervises ? run_in_workers(request, cases) : run_here(request, cases);
}

void add_worker_options(CLI::App& app, Request& request) {
  CLI::Option* jobs = app.add_option("--jobs", request.jobs, "Run the cases in this many processes")
                          ->check(CLI::Range(1, 256));
  CLI::Option* limit =
      app.add_option("--seconds", request.limit_seconds, "Start no case after this long")
          ->check(CLI::Range(1, 1'000'000))
          ->needs(jobs);
  app.add_flag("--sample", request.sample, "Pass although the time ran out")->needs(limit);
  app.add_option("--wrapper", request.wrapper,
                 "A word of the command under which each process runs; repeatable")
      ->needs(jobs);
  app.add_option("--worker", request.worker_folder)->group("");
}

int run(int argc, char** argv) {
  Request request{.arguments = {argv + 1, argv + argc}};
  CLI::App app("Checks every operator of a backend against the reference.", "actuon-conformance");
  app.footer("Example:\n  actuon-conformance --backend cuda --filter attention");
  app.add_option("--backend", request.backend, "The backend to check")
      ->required()
      ->check(CLI::IsMember({"cuda", "cpu", "reference"}));
  app.add_option("--threads", request.settings.threads, "CPU threads")->check(CLI::Range(1, 256));
  app.add_option("--filter", request.filter, "Only the cases with this text in their names");
  app.add_option("--candidate", request.candidate,
                 "Beside the fixed rules, only the candidates whose names start with this");
  app.add_flag("--json", request.json, "Report every case as JSON");
  app.add_flag("!--no-libraries", request.settings.cuda.libraries, "Leave out cuBLASLt and cuDNN");
  add_worker_options(app, request);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongCall;
  }
  return run_suite(request);
}

}  // namespace
}  // namespace actuon::conformance

int main(int argc, char** argv) {
  try {
    return actuon::conformance::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "actuon-conformance: %s\n", error.what());
    return actuon::conformance::kFailed;
  }
}
