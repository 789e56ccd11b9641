#include "tools/cli/session.h"

#include <cstdio>

#include "core/bundle/bundle.h"
#include "core/memory/scratch.h"
#include "core/settings/plan_file.h"
#include "tools/any_task.h"

namespace actuon::cli {
namespace {

const actuon_backend* best_backend(std::uint32_t device) {
  const Status cuda = call(actuon_backend_probe, actuon_backend_cuda(), device);
  if (cuda.ok()) {
    std::fprintf(stderr, "actuon: chose cuda, because device %u is usable\n", device);
    return actuon_backend_cuda();
  }
  std::fprintf(stderr, "actuon: chose cpu, because cuda is unavailable: %s\n", cuda.message());
  return actuon_backend_cpu();
}

const actuon_backend* choose_backend(const Settings& settings) {
  switch (settings.backend) {
    case BackendChoice::Cuda:
      return actuon_backend_cuda();
    case BackendChoice::Cpu:
      return actuon_backend_cpu();
    case BackendChoice::Reference:
      return actuon_backend_reference();
    case BackendChoice::Auto:
      break;
  }
  return best_backend(settings.device);
}

/// Null if there is none to use.
Result<OwnedPlan> plan_for(const actuon_backend* backend, const std::string& path) {
  if (path.empty()) {
    return OwnedPlan();
  }
  if (backend != actuon_backend_cuda()) {
    std::fprintf(stderr, "actuon: %s is not used, because plans are for the cuda backend\n",
                 path.c_str());
    return OwnedPlan();
  }
  return read_plan(path);
}

/// It reads the test cases apart, so that they are not in the memory that a model reports.
Status read_test_task(const std::string& path, std::optional<std::string>& task) {
  Container container;
  ACTUON_TRY(container.open(path.c_str()));
  if (container.find(SectionKind::Text) == nullptr) {
    return ok();
  }
  Pages pages;
  return with_enough_pages(pages, [&](Arena arena) -> Status {
    ACTUON_ASSIGN(const Bundle bundle, Bundle::load(container, /*keep_tests=*/true, arena));
    if (const char* found = any_task_of(bundle.signature, bundle.tests)) {
      task = found;
    }
    return ok();
  });
}

}  // namespace

actuon_source source_of(const std::string& path) {
  actuon_source source = ACTUON_INIT(actuon_source);
  source.path = path.c_str();
  return source;
}

actuon_options options_of(const Settings& settings) {
  actuon_options options = ACTUON_INIT(actuon_options);
  options.backend = choose_backend(settings);
  options.threads = options.backend == actuon_backend_cpu() ? settings.threads : 1;
  options.device = settings.device;
  options.timeout_ns = settings.timeout_ns;
  settings.cuda.apply_to(options);
  return options;
}

actuon_memory limits_of(const MemoryBudget& budget) {
  actuon_memory limits = ACTUON_INIT(actuon_memory);
  limits.host = budget.host;
  limits.pinned = budget.pinned;
  limits.device = budget.device;
  return limits;
}

std::optional<ControlOptions> without_worker(std::optional<ControlOptions> control,
                                             const char* reason) {
  if (control && control->asynchronous) {
    std::fprintf(stderr, "actuon: asynchronous mode is not used, because %s\n", reason);
    control->asynchronous = false;
  }
  return control;
}

Result<Session> Session::open(const Invocation& invocation, const Needs& needs) {
  const actuon_source source = source_of(invocation.bundle);
  const actuon_memory limits = limits_of(invocation.settings.memory_budget);
  actuon_options options = options_of(invocation.settings);
  options.flags = needs.test_cases ? ACTUON_KEEP_TEST_CASES : 0;
  options.expected = needs.expected;
  options.budget = &limits;
  ACTUON_ASSIGN(const OwnedPlan plan, plan_for(options.backend, invocation.settings.cuda.plan));
  options.cuda_plan = needs.plan != nullptr ? needs.plan : plan.get();
  const std::optional<ControlView> control(needs.control);
  options.control = control ? &*control : nullptr;
  const RealtimeView realtime(invocation.settings.realtime.value_or(RealtimeOptions()));
  if (needs.real_time) {
    options.workers = realtime.workers;
    options.cuda_stream_priority = realtime.stream_priority;
  }

  Session session;
  session.backend_ = actuon_backend_name(options.backend);
  session.threads_ = options.threads;
  ACTUON_TRY(call(actuon_measure, &source, &options, &session.memory_));
  session.task_ = invocation.task;
  if (!session.task_ && needs.without_task == WithoutTask::TakeTestTask) {
    ACTUON_TRY(read_test_task(invocation.bundle, session.task_).within("%s", source.path));
  }
  ACTUON_TRY(session.pages_->map(session.memory_.host));
  options.memory = session.pages_->bytes().data();
  options.memory_bytes = session.memory_.host;

  actuon_model* model = nullptr;
  ACTUON_TRY(call(actuon_model_open, &source, &options, &model));
  session.model_.reset(model);
  ACTUON_TRY(call(actuon_policy_open, model, &session.policy_));
  ACTUON_TRY(session.describe());
  ACTUON_TRY(session.give_task(needs.without_task));
  if (const char* cause = session.info_.plan_fallback; *cause != '\0') {
    std::fprintf(stderr, "actuon: the fixed rules choose, because %s\n", cause);
  }
  return session;
}

Status Session::record(const RecorderOptions& options) {
  if (options.path.empty()) {
    return ok();
  }
  std::size_t bytes = 0;
  ACTUON_TRY(call(actuon_recording_bytes, model(), options.chunks, &bytes));
  ACTUON_TRY(recording_->create(options.path.c_str(), bytes));
  if (*recording_->kept_as() != '\0') {
    std::fprintf(stderr, "actuon: the earlier recording is now %s\n", recording_->kept_as());
  }
  return call(actuon_record, policy_, recording_->bytes().data(), bytes, 0U);
}

Status Session::give_task(WithoutTask without_task) const {
  if (task_) {
    return call(actuon_set_task, policy_, task_->c_str());
  }
  if (without_task != WithoutTask::Open && info_.reads_text != 0 && info_.fixed_task == nullptr) {
    return invalid_argument("expected --task, as this %s policy reads text; got none",
                            info_.policy);
  }
  return ok();
}

Status Session::describe() {
  ACTUON_TRY(call(actuon_model_describe, model(), &info_));
  inputs_.assign(info_.input_count, ACTUON_INIT(actuon_feature));
  for (std::size_t index = 0; index < inputs_.size(); ++index) {
    ACTUON_TRY(call(actuon_model_input, model(), index, &inputs_[index]));
  }
  return ok();
}

}  // namespace actuon::cli
