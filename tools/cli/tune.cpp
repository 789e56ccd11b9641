// `actuon tune`: finds the fastest candidates on this GPU, proves the plan, and writes it.
#include <cstdio>

#include "core/settings/plan_file.h"
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/output_file.h"
#include "tools/cli/session.h"
#include "tools/tuning/timing.h"
#include "tools/tuning/tuner.h"

namespace actuon::cli {
namespace {

using tuning::Verdict;

/// In normalised units. A float32 bundle's own limit leaves no room for TF32's rounding.
constexpr double kTf32Tolerance = 0.01;

void say(const std::string& progress) {
  std::fprintf(stderr, "actuon: %s\n", progress.c_str());
}

Status check_output(const Invocation& invocation, const std::string& output) {
  if (same_file(output, invocation.bundle) || same_file(output, invocation.settings_path)) {
    return invalid_argument("--output %s would replace the bundle or the settings", output.c_str());
  }
  return check_replaceable(output);
}

/// The same call on CUDA, under the fixed rules whatever plan the settings name.
Result<Invocation> without_plan(Invocation invocation) {
  Settings& settings = invocation.settings;
  if (settings.backend != BackendChoice::Auto && settings.backend != BackendChoice::Cuda) {
    return unsupported("tune needs the cuda backend, got %s, which has nothing to choose",
                       actuon_backend_name(options_of(settings).backend));
  }
  ACTUON_TRY(call(actuon_backend_probe, actuon_backend_cuda(), settings.device)
                 .within("tune needs the cuda backend"));
  settings.backend = BackendChoice::Cuda;
  settings.cuda.plan.clear();
  settings.cuda.ignore_stale_plan = false;
  return invocation;
}

/// What the search found. It outlives the model that it ran on.
class Findings {
 public:
  Status search(const Invocation& invocation, std::size_t launches) {
    ACTUON_ASSIGN(
        const Session session,
        Session::open(invocation, {.test_cases = true, .without_task = WithoutTask::TakeTestTask}));
    say(std::string("tuning on ") + session.info().device);
    ACTUON_ASSIGN(tuning,
                  tuning::tune(session.model(), launches, say, session.task().value_or("")));
    ACTUON_ASSIGN(rules_microseconds, tuning::time_chunk(session.model(), launches));

    plan = tuning.conditions;
    plan.content_id = (content_id_ = plan.content_id).c_str();
    plan.device = (device_ = plan.device).c_str();
    for (const Verdict& verdict : tuning.verdicts) {
      choices_.push_back({sizeof(actuon_choice), verdict.step, verdict.winner.c_str()});
    }
    plan.choices = choices_.data();
    plan.choice_count = choices_.size();
    return ok();
  }

  /// `session` was opened with the plan.
  Status prove(const Session& session, std::size_t launches) {
    const Status tested = call(actuon_self_test, session.policy(), &test);
    if (plan.tf32 != 0) {
      test.tolerance = std::max(test.tolerance, kTf32Tolerance);
    }
    const bool is_tf32_rounding =
        plan.tf32 != 0 && tested.code() == Code::CheckFailed && test.max_error <= kTf32Tolerance;
    ACTUON_TRY(is_tf32_rounding ? ok() : tested);
    ACTUON_ASSIGN(plan_microseconds, tuning::time_chunk(session.model(), launches));
    return ok();
  }

  tuning::Tuning tuning;
  actuon_plan plan{};
  actuon_test_report test = ACTUON_INIT(actuon_test_report);
  double rules_microseconds = 0;
  double plan_microseconds = 0;

 private:
  std::string content_id_;
  std::string device_;
  std::vector<actuon_choice> choices_;
};

std::string remark_on(const Verdict& verdict) {
  return verdict.operation +
         (verdict.count > 1 ? ", " + std::to_string(verdict.count) + " steps" : "") +
         (verdict.winner != verdict.rule ? "; the rules chose " + verdict.rule : "");
}

void print_text(const Findings& findings, const Session& session, const std::string& output) {
  print_row("content id", "%s", session.info().content_id);
  print_backend(session);
  for (const auto& [library, reason] : findings.tuning.absent_libraries) {
    print_row("not tried", "%s: %s", library.c_str(), reason.c_str());
  }
  std::size_t timed = 0;
  for (const Verdict& verdict : findings.tuning.verdicts) {
    timed += verdict.timed.size();
    for (const auto& [candidate, reason] : verdict.dropped) {
      print_row("dropped", "step %zu: %s: %s", verdict.step, candidate.c_str(), reason.c_str());
    }
    if (verdict.winner != verdict.rule) {
      print_row("changed", "step %zu: %s for %s", verdict.step, verdict.winner.c_str(),
                remark_on(verdict).c_str());
    }
  }
  print_row("timed", "%zu candidates for %zu distinct steps", timed,
            findings.tuning.verdicts.size());
  print_row("largest error", "%.3g in normalised units; the limit is %.3g", findings.test.max_error,
            findings.test.tolerance);
  print_row("chunk", "%.3f ms with the plan and %.3f ms without, on %s",
            findings.plan_microseconds / 1e3, findings.rules_microseconds / 1e3,
            session.info().device);
  print_row("output", "%s", output.c_str());
}

std::vector<Json> json_of(std::span<const tuning::Dropped> drops, const char* key) {
  std::vector<Json> objects(drops.size());
  for (std::size_t index = 0; index < drops.size(); ++index) {
    objects[index].set(key, drops[index].candidate);
    objects[index].set("reason", drops[index].reason);
  }
  return objects;
}

Json json_of(const Verdict& verdict) {
  std::vector<Json> timed(verdict.timed.size());
  for (std::size_t index = 0; index < timed.size(); ++index) {
    timed[index].set("candidate", verdict.timed[index].candidate);
    timed[index].set("us", verdict.timed[index].microseconds);
  }
  Json json;
  json.set("step", verdict.step);
  json.set("count", verdict.count);
  json.set("operation", verdict.operation);
  json.set("rule", verdict.rule);
  json.set("candidate", verdict.winner);
  json.set("saving_us", verdict.saving_microseconds);
  json.set("timed", timed);
  json.set("dropped", json_of(verdict.dropped, "candidate"));
  return json;
}

void print_json(const Findings& findings, const Session& session, const std::string& output) {
  std::vector<Json> steps;
  steps.reserve(findings.tuning.verdicts.size());
  for (const Verdict& verdict : findings.tuning.verdicts) {
    steps.push_back(json_of(verdict));
  }
  Json json;
  json.set("content_id", session.info().content_id);
  add_backend(json, session);
  json.set("absent_libraries", json_of(findings.tuning.absent_libraries, "library"));
  json.set("steps", steps);
  json.set("max_error", findings.test.max_error);
  json.set("tolerance", findings.test.tolerance);
  json.set("rules_ms", findings.rules_microseconds / 1e3);
  json.set("plan_ms", findings.plan_microseconds / 1e3);
  json.set("output", output);
  json.print();
}

}  // namespace

Status tune(const Invocation& invocation, const TuneOptions& options) {
  ACTUON_TRY(check_output(invocation, options.output));
  ACTUON_ASSIGN(const Invocation on_cuda, without_plan(invocation));
  // One model at a time, so that a bundle that fits the device once can be tuned.
  Findings findings;
  ACTUON_TRY(findings.search(on_cuda, options.iterations));
  say("testing the plan");
  ACTUON_ASSIGN(const Session session,
                Session::open(on_cuda, {.test_cases = true, .plan = &findings.plan}));
  ACTUON_TRY(findings.prove(session, options.iterations).within("no plan is written"));

  std::vector<std::string> remarks;
  remarks.reserve(findings.tuning.verdicts.size());
  for (const Verdict& verdict : findings.tuning.verdicts) {
    remarks.push_back(remark_on(verdict));
  }
  ACTUON_TRY(replace_file(options.output, format_plan(findings.plan, remarks)));
  (invocation.json ? print_json : print_text)(findings, session, options.output);
  return ok();
}

}  // namespace actuon::cli
