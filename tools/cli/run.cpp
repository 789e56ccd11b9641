// `actuon run`: steps a policy through a recorded episode, and writes its actions.
#include <cinttypes>

#include "tools/cli/commands.h"
#include "tools/cli/episode.h"
#include "tools/cli/figures.h"
#include "tools/cli/output_file.h"
#include "tools/cli/session.h"

namespace actuon::cli {
namespace {

/// An episode's file has no clock, and its actions must not depend on how fast it is played.
constexpr std::int64_t kFrozenTimeNs = 0;

Status check_output(const Invocation& invocation, const RunOptions& options) {
  for (const std::string& input : {invocation.bundle, options.episode}) {
    if (same_file(input, options.output)) {
      return invalid_argument("--output would replace the input %s", input.c_str());
    }
  }
  if (same_place(invocation.settings.recorder.path, options.output)) {
    return invalid_argument("--output would replace the recording %s", options.output.c_str());
  }
  return check_replaceable(options.output);
}

std::optional<ControlOptions> control_for(const Settings& settings) {
  std::optional<ControlOptions> control =
      without_worker(settings.control, "an episode's file has no clock");
  if (control) {
    control->max_observation_age_ns = 0;
  }
  return control;
}

/// Fills `actions` as [ticks, joints].
Status play(const Session& session, const Episode& episode, std::uint64_t seed,
            std::vector<float>& actions) {
  ACTUON_TRY(call(actuon_reset, session.policy(), seed, nullptr));
  const std::size_t joints = session.info().joint_count;
  actions.resize(episode.ticks() * joints);
  Observation observation(session.inputs());
  for (std::uint64_t tick = 0; tick < episode.ticks(); ++tick) {
    ACTUON_TRY(episode.read(tick, observation));
    ACTUON_TRY(call(actuon_step, session.policy(), observation.view(), tick, kFrozenTimeNs,
                    &actions[tick * joints], joints, nullptr)
                   .within("tick %" PRIu64, tick));
  }
  return ok();
}

}  // namespace

Status run(const Invocation& invocation, const RunOptions& options) {
  ACTUON_TRY(check_output(invocation, options));
  ACTUON_ASSIGN(Session session,
                Session::open(invocation, {.control = control_for(invocation.settings),
                                           .without_task = WithoutTask::Refuse}));
  const Result<Episode> episode = Episode::open(options.episode, session.inputs());
  ACTUON_TRY(episode.status().within("%s", options.episode.c_str()));
  ACTUON_TRY(session.record(invocation.settings.recorder));
  std::vector<float> actions;
  ACTUON_TRY(
      play(session, episode.value(), options.seed, actions).within("%s", options.episode.c_str()));
  actuon_counters counters = ACTUON_INIT(actuon_counters);
  ACTUON_TRY(call(actuon_read_counters, session.policy(), &counters));
  const std::size_t joints = session.info().joint_count;
  ACTUON_TRY(replace_file(options.output, encode_safetensors("action", actions, joints)));

  const std::size_t ticks = actions.size() / joints;
  if (invocation.json) {
    Json json;
    add_backend(json, session);
    json.set("ticks", ticks);
    json.set("chunks", counters.chunks);
    if (invocation.settings.control) {
      add_clamps(json, counters);
    }
    json.set("output", options.output);
    json.print();
  } else {
    print_backend(session);
    print_row("chunks", "%" PRIu64, counters.chunks);
    if (invocation.settings.control) {
      print_clamps(counters);
    }
    print_row("output", "action [%zu, %zu] in %s", ticks, joints, options.output.c_str());
  }
  return ok();
}

}  // namespace actuon::cli
