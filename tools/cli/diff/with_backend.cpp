#include <cinttypes>
#include <limits>

#include "core/recorder/replay.h"
#include "core/runtime/self_test.h"
#include "core/runtime/task.h"
#include "tools/cli/diff/comparisons.h"
#include "tools/cli/diff/lockstep.h"
#include "tools/cli/episode.h"

namespace actuon::cli {
namespace {

/// With none of the choices that may have gone wrong in the subject.
Result<Invocation> baseline_for(Invocation invocation, const std::string& against,
                                const Session& subject) {
  Settings& settings = invocation.settings;
  const bool on_gpu = std::string_view(subject.backend()) == "cuda";
  const bool has_choices = on_gpu && (!settings.cuda.plan.empty() || settings.cuda.tf32);
  const std::string name = !against.empty() ? against : on_gpu ? "cpu" : "reference";
  if (name == subject.backend() && !has_choices) {
    return invalid_argument("expected --against to name a backend other than %s", name.c_str());
  }
  settings.backend = backend_choice_named(name).value_or(BackendChoice::Reference);
  settings.cuda.plan.clear();
  settings.cuda.tf32 = false;
  settings.memory_budget = {};
  return invocation;
}

Status play_episode(const Episode& episode, const Session& subject, std::uint64_t seed,
                    Policy& policy, std::span<float> action) {
  const Bundle& bundle = policy.bundle();
  const std::string task = subject.task().value_or(std::string(initial_text(bundle).value_or("")));
  Observation observation(subject.inputs());
  ACTUON_TRY(policy.reset(seed));
  for (std::uint64_t tick = 0; tick < episode.ticks(); ++tick) {
    ACTUON_TRY(episode.read(tick, observation));
    for (std::size_t input = 0; input < policy.inputs().size(); ++input) {
      policy.inputs()[input] = dense_rows(observation.bytes(input));
    }
    policy.conditions() = {{}, task, {{}, 0, bundle.signature.guidance.defaults}};
    ACTUON_TRY(policy.step({.tick = tick}, action.data()).status().within("tick %" PRIu64, tick));
  }
  return ok();
}

/// Gives the playing's verdict, or fails if it cannot begin.
Status play_on_policy(const DiffOptions& options, const Session& subject, Lockstep& lockstep,
                      Status& verdict) {
  const Bundle& bundle = subject.slot().model->bundle();
  std::vector<std::byte> memory(Policy::bytes_for(bundle) + Arena::kAlignment);
  Arena arena(memory);
  ACTUON_ASSIGN(Policy* const policy, Policy::create(bundle, lockstep, arena));
  std::vector<float> action(bundle.signature.joints.size());
  if (options.episode.empty()) {
    ACTUON_TRY(check_test_cases(bundle));
    TestReport report;
    verdict = run_self_test(*policy, action, report);
    return ok();
  }
  const Result<Episode> episode = Episode::open(options.episode, subject.inputs());
  ACTUON_TRY(episode.status().within("%s", options.episode.c_str()));
  verdict = play_episode(episode.value(), subject, options.seed, *policy, action)
                .within("%s", options.episode.c_str());
  return ok();
}

Status play_recording(const std::string& path, const Session& subject, Lockstep& lockstep,
                      Status& verdict) {
  Recording recording;
  ACTUON_TRY(recording.open(path.c_str()));
  ACTUON_TRY(recording.check_bundle(subject.info().content_id).within("%s", path.c_str()));
  const PolicySlot slot{.model = subject.slot().model, .executor = &lockstep};
  // Whether the actions are the recorded ones is for `actuon replay` to say.
  const Result<ReplayReport> report =
      actuon::replay(recording, slot, std::numeric_limits<double>::max());
  const bool stopped = report.ok() && report.value().difference;
  verdict =
      (stopped ? report.value().difference->account : report.status()).within("%s", path.c_str());
  return ok();
}

}  // namespace

Result<Outcome> compare_with_backend(const Invocation& invocation, const DiffOptions& options,
                                     const Session& subject) {
  ACTUON_ASSIGN(const Invocation other, baseline_for(invocation, options.against, subject));
  ACTUON_ASSIGN(const Session baseline, Session::open(other));
  ACTUON_TRY(check_same_bundle(subject, baseline.info().content_id));
  ACTUON_ASSIGN(const std::unique_ptr<Stepper> ours, Stepper::of(subject));
  ACTUON_ASSIGN(const std::unique_ptr<Stepper> theirs, Stepper::of(baseline));
  const bool tf32 = invocation.settings.cuda.tf32 && std::string_view(subject.backend()) == "cuda";
  Lockstep lockstep(subject.slot().model->bundle(), *ours, *theirs, {options.tolerance, tf32});
  ACTUON_TRY(lockstep.start());

  Status verdict;
  ACTUON_TRY(options.recording.empty()
                 ? play_on_policy(options, subject, lockstep, verdict)
                 : play_recording(options.recording, subject, lockstep, verdict));
  const std::string& file = options.recording.empty() ? options.episode : options.recording;
  return Outcome{baseline.backend(), file.empty() ? "the bundle's test cases" : file,
                 lockstep.findings(), verdict};
}

}  // namespace actuon::cli
