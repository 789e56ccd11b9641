// `actuon report`: runs a bundle, and writes all that is known of it as one HTML page.
#include <algorithm>
#include <filesystem>

#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/origins.h"
#include "tools/cli/output_file.h"
#include "tools/cli/report/actions.h"
#include "tools/cli/report/memory.h"
#include "tools/cli/report/page.h"
#include "tools/cli/report/program.h"
#include "tools/cli/workload.h"

namespace actuon::cli {
namespace {

/// What running the bundle showed. A fault does not stop the page, which may explain it.
struct Trial {
  std::optional<Session> session;
  std::optional<Latency> latency;
  std::optional<Profile> profile;
  Status timing;
  std::optional<Answers> answers;

  /// Wrong actions are a finding, and no fault of the command.
  Status fault() const {
    const bool unanswered = answers && answers->verdict.code() != Code::CheckFailed;
    return timing.ok() && unanswered ? answers->verdict : timing;
  }
};

Status time_chunks(Trial& trial, const compiler::BundleContents& bundle,
                   const Invocation& invocation, std::uint64_t iterations) {
  const bool tf32 = invocation.settings.cuda.tf32;
  Workload workload(*trial.session);
  ACTUON_TRY(workload.prefer_test_observation(invocation.bundle));
  ACTUON_ASSIGN(trial.latency, workload.time_chunks(iterations));
  if (Profile::is_possible(*trial.session)) {
    ACTUON_ASSIGN(trial.profile, Profile::take(*trial.session, bundle, tf32, iterations,
                                               [&] { return workload.predict(); }));
  }
  return ok();
}

Status run_trial(Trial& trial, const Invocation& invocation, const compiler::BundleFile& file,
                 std::uint64_t iterations) {
  ACTUON_ASSIGN(
      Session opened,
      Session::open(invocation, {.test_cases = true, .without_task = WithoutTask::TakeTestTask}));
  const Session& session = trial.session.emplace(std::move(opened));
  if (file.content_id != session.info().content_id) {
    return {Code::Io, "%s was replaced while it ran", invocation.bundle.c_str()};
  }
  trial.timing = time_chunks(trial, file.contents, invocation, iterations);
  if (!file.contents.tests.cases.empty()) {
    trial.answers = answer_test_cases(session, file.contents);
  }
  return ok();
}

/// So that `auto` chooses, and says why, only once.
Invocation with_backend(Invocation invocation, const actuon_backend* backend) {
  if (invocation.settings.backend == BackendChoice::Auto) {
    invocation.settings.backend =
        backend == actuon_backend_cuda() ? BackendChoice::Cuda : BackendChoice::Cpu;
  }
  return invocation;
}

/// As firmware would open the bundle: without its test cases.
Status add_memory_plan(Json& json, const Invocation& invocation, actuon_options options,
                       const compiler::BundleContents& bundle, const Trial& trial) {
  const actuon_source source = source_of(invocation.bundle);
  const std::optional<ControlView> control(invocation.settings.control);
  options.control = control ? &*control : nullptr;
  actuon_memory memory = ACTUON_INIT(actuon_memory);
  ACTUON_TRY(call(actuon_measure, &source, &options, &memory));
  std::size_t workspace_bytes =
      invocation.settings.cuda.workspace_bytes.value_or(CudaSettings().workspace_bytes);
  if (trial.session && trial.session->memory().device < memory.device) {
    // The budget left no room for workspaces.
    memory.device = trial.session->memory().device;
    workspace_bytes = 0;
  }
  ACTUON_ASSIGN(const Json plan, describe_memory(bundle, options, memory, workspace_bytes));
  json.set("memory", plan);
  return ok();
}

void add_trial(Json& json, const Trial& trial, std::uint64_t iterations) {
  Json run;
  add_backend(run, *trial.session);
  run.set("iterations", iterations);
  if (trial.latency) {
    add_latency(run, *trial.latency);
  }
  run.set("eventUs", trial.profile ? trial.profile->event_us() : 0);
  run.set("timingFault", trial.timing.message());
  run.set("testFault", trial.answers ? trial.answers->verdict.message() : "");
  json.set("run", run);
}

Status add_roofline(Json& json, const Roofline& roofline, const Gpu* timed) {
  ACTUON_ASSIGN(const ChunkFloor floor, roofline.of_chunk());
  const Gpu& gpu = roofline.gpu();
  Json entry;
  entry.set("model", gpu.model);
  entry.set("wasTimed", &gpu == timed);
  entry.set("bytesPerSecond", gpu.bytes_per_second);
  entry.set("float32Flops", gpu.float32_flops);
  entry.set("chunkUs", floor.total_us);
  json.set("roofline", entry);
  return ok();
}

Status add_program(Json& json, const Invocation& invocation, const ReportOptions& options,
                   const compiler::BundleContents& bundle, const Trial& trial) {
  ACTUON_ASSIGN(std::vector<ListedStep> steps, list_steps(bundle));
  if (trial.session) {
    ACTUON_TRY(add_servers(*trial.session, steps));
  }
  const Gpu* timed = trial.profile ? trial.profile->roofline_gpu() : nullptr;
  std::optional<Roofline> roofline;
  if (const Gpu* gpu = options.device.empty() ? timed : gpu_named(options.device)) {
    ACTUON_TRY(
        add_roofline(json, roofline.emplace(*gpu, bundle, invocation.settings.cuda.tf32), timed));
  }
  ACTUON_ASSIGN(const compiler::Provenance provenance, provenance_of(bundle));
  add_captured_graph(json, provenance);
  add_steps(json, steps, provenance, trial.profile, roofline);
  return ok();
}

void print_text(const ReportOptions& options, const Trial& trial) {
  if (trial.session) {
    print_backend(*trial.session);
  }
  if (trial.latency) {
    print_latency(*trial.latency);
  }
  if (trial.answers) {
    const Status& verdict = trial.answers->verdict;
    print_row("actions", "%s",
              verdict.ok() ? "agree with PyTorch's" : printable(verdict.message()).c_str());
  }
  print_row("page", "%s", options.output.c_str());
}

void print_json(const ReportOptions& options, const compiler::BundleFile& file,
                const Trial& trial) {
  Json json;
  json.set("content_id", file.content_id);
  json.set("output", options.output);
  json.set("iterations", options.iterations);
  if (trial.session) {
    add_backend(json, *trial.session);
  }
  if (trial.latency) {
    add_latency(json, *trial.latency);
  }
  json.set("passed", trial.answers ? std::optional(trial.answers->verdict.ok()) : std::nullopt);
  json.print();
}

}  // namespace

Status report(const Invocation& invocation, const ReportOptions& options) {
  ACTUON_TRY(check_output("--output", options.output, invocation));
  ACTUON_ASSIGN(compiler::BundleFile file, compiler::read_bundle(invocation.bundle));
  ACTUON_TRY(read_provenance(invocation, file));
  const compiler::BundleContents& bundle = file.contents;
  const actuon_options opening = options_of(invocation.settings);

  Json json;
  // A page gets passed around, so it does not tell where the bundle lay.
  json.set("file", std::filesystem::path(invocation.bundle).filename().string());
  json.set("policy", bundle.signature.policy);
  json.set("contentId", file.content_id);
  json.set("backend", actuon_backend_name(opening.backend));
  Trial trial;
  if (options.iterations > 0) {
    ACTUON_TRY(
        run_trial(trial, with_backend(invocation, opening.backend), file, options.iterations));
    add_trial(json, trial, options.iterations);
  }
  ACTUON_TRY(add_program(json, invocation, options, bundle, trial));
  ACTUON_TRY(add_memory_plan(json, invocation, opening, bundle, trial));
  add_actions(json, bundle, trial.answers.value_or(Answers()));
  ACTUON_TRY(replace_file(options.output, page_with(json.text())));

  if (invocation.json) {
    print_json(options, file, trial);
  } else {
    print_text(options, trial);
  }
  return trial.fault();
}

}  // namespace actuon::cli
