// `actuon rollout`: drives the simulated arm in closed loop, in real time or as fast as it can.
#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdio>

#include "platform/clock.h"
#include "tools/cli/arm_episode.h"
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/metronome.h"
#include "tools/cli/real_time.h"

namespace actuon::cli {
namespace {

constexpr std::uint64_t kTicks = examples::kEpisodeTicks;
constexpr std::int64_t kSimulatedTickNs = 1'000'000'000 / examples::kFrameRate;

struct Tally {
  std::uint64_t episodes = 0;  // That were played to their end.
  std::uint64_t successes = 0;
  double total_distance = 0;                     // Metres from the target at the end of each.
  std::vector<std::int64_t> chunk_durations_ns;  // Unless a worker computed them.

  // In real time.
  std::vector<std::int64_t> jitters_ns;
  std::vector<std::int64_t> step_durations_ns;
  std::uint64_t skipped_ticks = 0;
  std::uint64_t late_ticks = 0;  // Whose action came after their end.

  /// So that no tick waits for the heap, nor, if the pages are `mapped` now, for a fault.
  void make_room(std::uint64_t ticks, bool mapped) {
    for (auto* times : {&chunk_durations_ns, &jitters_ns, &step_durations_ns}) {
      times->reserve(ticks);
      times->resize(mapped ? ticks : 0);
      times->clear();
    }
  }

  void add_step(const ArmEpisode::Step& step) {
    if (step.result.computed_chunk != 0) {
      chunk_durations_ns.push_back(step.duration_ns);
    }
  }

  void add_episode(const examples::Arm& arm) {
    ++episodes;
    successes += arm.succeeded() ? 1 : 0;
    total_distance += arm.distance_to_target();
  }
};

Status play_at_once(ArmEpisode& episode, Tally& tally) {
  for (std::uint64_t tick = 0; tick < kTicks; ++tick) {
    // From 1, since a capture time of 0 means none.
    const std::int64_t now_ns = static_cast<std::int64_t>(tick + 1) * kSimulatedTickNs;
    ACTUON_ASSIGN(const ArmEpisode::Step step, episode.step(tick, now_ns));
    tally.add_step(step);
  }
  tally.add_episode(episode.arm());
  return ok();
}

/// A signal ends it early, and it then does not count as an episode.
Status play_in_real_time(ArmEpisode& episode, double fps, Tally& tally) {
  const Metronome metronome(std::llround(1e9 / fps));
  for (std::uint64_t tick = 0; const auto beat = metronome.wait_for(tick); ++tick) {
    for (; tick < std::min(beat->tick, kTicks); ++tick) {
      episode.skip();
      ++tally.skipped_ticks;
    }
    if (tick == kTicks) {
      tally.add_episode(episode.arm());
      break;
    }
    ACTUON_ASSIGN(const ArmEpisode::Step step, episode.step(tick, beat->now_ns));
    const bool late = monotonic_ns() > metronome.deadline_ns(tick + 1);
    tally.late_ticks += late && step.result.freshness == ACTUON_FRESH ? 1 : 0;
    tally.add_step(step);
    tally.jitters_ns.push_back(beat->jitter_ns);
    tally.step_durations_ns.push_back(step.duration_ns);
  }
  return ok();
}

std::optional<ControlOptions> control_for(const Settings& settings, const RolloutOptions& options) {
  if (options.fps == 0) {
    return without_worker(settings.control, "it needs --fps");
  }
  ControlOptions control = settings.control.value_or(ControlOptions());
  control.fps = options.fps;
  control.asynchronous = control.asynchronous || options.asynchronous;
  return control;
}

/// What a rollout prints.
struct Outcome {
  const Tally& tally;
  actuon_counters counters = ACTUON_INIT(actuon_counters);
  double fps = 0;
  bool asynchronous = false;
  bool guarded = false;
  Disturbances disturbances;

  double per_episode(double total) const { return total / static_cast<double>(tally.episodes); }
  double success_rate() const { return per_episode(static_cast<double>(tally.successes)); }
  double mean_distance_mm() const { return per_episode(1000 * tally.total_distance); }

  std::uint64_t ticks() const { return tally.jitters_ns.size() + tally.skipped_ticks; }
  std::uint64_t starved_ticks() const { return asynchronous ? counters.deadline_misses : 0; }
  std::uint64_t misses() const { return tally.skipped_ticks + tally.late_ticks + starved_ticks(); }

  Latency chunk_latency() const {
    if (!asynchronous || counters.chunks == 0) {
      return summarise(tally.chunk_durations_ns);
    }
    const auto milliseconds = [](std::uint64_t ns) { return static_cast<double>(ns) / 1e6; };
    return {milliseconds(counters.chunk_p50_ns), milliseconds(counters.chunk_p99_ns),
            milliseconds(counters.chunk_max_ns)};
  }
};

void add_real_time(Json& json, const Outcome& outcome) {
  const auto add_spread = [&json](const char* key, const std::vector<std::int64_t>& durations_ns) {
    Json spread;
    add_latency(spread, summarise(durations_ns));
    json.set(key, spread);
  };
  json.set("fps", outcome.fps);
  json.set("asynchronous", outcome.asynchronous);
  json.set_or_null("stopped_by", stopping_signal());
  json.set("ticks", outcome.ticks());
  add_spread("jitter", outcome.tally.jitters_ns);
  add_spread("step", outcome.tally.step_durations_ns);
  json.set("misses", outcome.misses());
  json.set("skipped_ticks", outcome.tally.skipped_ticks);
  json.set("late_ticks", outcome.tally.late_ticks);
  json.set("starved_ticks", outcome.starved_ticks());
  json.set("held_ticks", outcome.counters.held_ticks);
  json.set("max_hand_over_ticks", outcome.counters.max_hand_over_ticks);
  outcome.disturbances.add_to(json);
}

void print_json(const Session& session, const Outcome& outcome) {
  Json json;
  add_backend(json, session);
  json.set("episodes", outcome.tally.episodes);
  json.set("successes", outcome.tally.successes);
  json.set("success_rate", outcome.success_rate());
  json.set("mean_distance_mm", outcome.mean_distance_mm());
  json.set("chunks", outcome.counters.chunks);
  add_latency(json, outcome.chunk_latency());
  if (outcome.fps != 0) {
    add_real_time(json, outcome);
  }
  if (outcome.guarded) {
    add_clamps(json, outcome.counters);
  }
  add_memory_use(json, session);
  json.print();
}

void print_real_time(const Outcome& outcome) {
  const Tally& tally = outcome.tally;
  print_row("loop", "%" PRIu64 " ticks at %g fps, %s", outcome.ticks(), outcome.fps,
            outcome.asynchronous ? "asynchronous" : "synchronous");
  if (*stopping_signal() != '\0') {
    print_row("stopped by", "%s", stopping_signal());
  }
  print_latency(summarise(tally.jitters_ns), "jitter");
  print_latency(summarise(tally.step_durations_ns), "step");
  print_row("misses", "%" PRIu64 " (%" PRIu64 " skipped, %" PRIu64 " late, %" PRIu64 " starved)",
            outcome.misses(), tally.skipped_ticks, tally.late_ticks, outcome.starved_ticks());
  if (outcome.asynchronous) {
    print_row("hand-over", "within %" PRIu64 " of a chunk's ticks; %" PRIu64 " ticks held",
              outcome.counters.max_hand_over_ticks, outcome.counters.held_ticks);
  }
  outcome.disturbances.print();
}

void print_text(const Session& session, const Outcome& outcome) {
  const Tally& tally = outcome.tally;
  print_backend(session);
  if (tally.episodes == 0) {
    print_row("success rate", "unknown, as no episode ended");
  } else {
    print_row("success rate", "%.4g%% (%" PRIu64 " of %" PRIu64 " episodes)",
              100 * outcome.success_rate(), tally.successes, tally.episodes);
    print_row("final distance", "%.2f mm from the target, on average", outcome.mean_distance_mm());
  }
  print_latency(outcome.chunk_latency());
  if (outcome.fps != 0) {
    print_real_time(outcome);
  }
  if (outcome.guarded) {
    print_clamps(outcome.counters);
  }
  print_memory_use(session);
}

}  // namespace

Status rollout(const Invocation& invocation, const RolloutOptions& options) {
  const Settings& settings = invocation.settings;
  const bool real_time = options.fps != 0;
  Tally tally;
  if (real_time) {
    stop_on_signals();
    tally.make_room(options.episodes * kTicks, settings.realtime && settings.realtime->lock_memory);
  } else if (settings.realtime) {
    std::fputs("actuon: [realtime] is not used, because it needs --fps\n", stderr);
  }
  const std::optional<ControlOptions> control = control_for(settings, options);
  ACTUON_ASSIGN(Session session, open_for_arm(invocation, control, real_time));
  ACTUON_TRY(session.record(settings.recorder));
  ArmEpisode episode(session);
  ACTUON_TRY(real_time ? enter_real_time(session, settings) : ok());

  Disturbances::so_far();
  const Disturbances at_start = Disturbances::so_far();
  while (tally.episodes < options.episodes && *stopping_signal() == '\0') {
    const std::uint64_t seed = options.seed + tally.episodes;
    const auto play = [&]() -> Status {
      ACTUON_TRY(episode.reset(seed));
      return real_time ? play_in_real_time(episode, options.fps, tally)
                       : play_at_once(episode, tally);
    };
    ACTUON_TRY(play().within("episode with seed %" PRIu64, seed));
  }

  Outcome outcome{.tally = tally,
                  .fps = options.fps,
                  .asynchronous = control && control->asynchronous,
                  .guarded = settings.control.has_value(),
                  .disturbances = Disturbances::so_far().since(at_start)};
  ACTUON_TRY(call(actuon_read_counters, session.policy(), &outcome.counters));
  (invocation.json ? print_json : print_text)(session, outcome);
  return ok();
}

}  // namespace actuon::cli
