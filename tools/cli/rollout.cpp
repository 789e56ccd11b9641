// `actuon rollout`: drives the simulated arm in closed loop, as fast as the policy allows.
#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "platform/clock.h"
#include "tools/cli/commands.h"
#include "tools/cli/observation.h"
#include "tools/cli/report.h"
#include "tools/cli/session.h"
#include "tools/examples/arm/arm.h"

namespace actuon::cli {
namespace {

constexpr std::int64_t kTickNs = 1'000'000'000 / examples::kFrameRate;

constexpr actuon_feature kArmInputs[] = {
    {.size = sizeof(actuon_feature),
     .name = examples::kImageFeature,
     .kind = ACTUON_IMAGE,
     .dtype = ACTUON_UINT8,
     .format = ACTUON_RGB8,
     .rank = 3,
     .shape = {examples::kImageHeight, examples::kImageWidth, examples::kImageChannels}},
    {.size = sizeof(actuon_feature),
     .name = examples::kStateFeature,
     .kind = ACTUON_VECTOR,
     .dtype = ACTUON_FLOAT32,
     .rank = 1,
     .shape = {examples::kJointCount}},
};

constexpr actuon_expectation kArmExpectation{.size = sizeof(actuon_expectation),
                                             .inputs = kArmInputs,
                                             .input_count = std::size(kArmInputs),
                                             .joint_count = examples::kJointCount};

struct Tally {
  std::uint64_t successes = 0;
  double total_distance = 0;  // Metres from the target at the end of each episode.
  std::vector<std::int64_t> chunk_durations_ns;
};

Status play_episode(const Session& session, std::uint64_t seed, Tally& tally) {
  std::size_t image = 0;
  std::size_t state = 0;
  ACTUON_TRY(call(actuon_model_find_input, session.model(), examples::kImageFeature, &image));
  ACTUON_TRY(call(actuon_model_find_input, session.model(), examples::kStateFeature, &state));
  ACTUON_TRY(call(actuon_reset, session.policy(), seed, nullptr));

  examples::Arm arm(seed);
  examples::Observation seen;
  Observation observation(session.inputs());
  for (int tick = 0; tick < examples::kEpisodeTicks; ++tick) {
    arm.observe(seen);
    std::memcpy(observation.bytes(image).data(), seen.image.data(), sizeof seen.image);
    std::memcpy(observation.bytes(state).data(), seen.state.data(), sizeof seen.state);

    examples::Joints action{};
    actuon_step_result result = ACTUON_INIT(actuon_step_result);
    const std::int64_t start_ns = monotonic_ns();
    ACTUON_TRY(call(actuon_step, session.policy(), observation.view(), tick, tick * kTickNs,
                    action.data(), action.size(), &result)
                   .within("tick %d", tick));
    if (result.computed_chunk != 0) {
      tally.chunk_durations_ns.push_back(monotonic_ns() - start_ns);
    }
    arm.apply(action);
  }
  tally.successes += arm.succeeded() ? 1 : 0;
  tally.total_distance += arm.distance_to_target();
  return ok();
}

Result<Session> open_for_arm(const Invocation& invocation) {
  Result<Session> session = Session::open(invocation, {.expected = &kArmExpectation});
  if (session.status().code() == Code::CheckFailed) {
    return session.status().within("the bundle does not fit the simulated arm");
  }
  return session;
}

}  // namespace

Status rollout(const Invocation& invocation, const RolloutOptions& options) {
  ACTUON_ASSIGN(const Session session, open_for_arm(invocation));
  Tally tally;
  for (std::uint64_t episode = 0; episode < options.episodes; ++episode) {
    const std::uint64_t seed = options.seed + episode;
    ACTUON_TRY(play_episode(session, seed, tally).within("episode with seed %" PRIu64, seed));
  }

  const auto episodes = static_cast<double>(options.episodes);
  const double success_rate = static_cast<double>(tally.successes) / episodes;
  const double mean_distance_mm = 1000 * tally.total_distance / episodes;
  const Latency latency = summarise(tally.chunk_durations_ns);
  if (invocation.json) {
    Json json;
    add_backend(json, session);
    json.set("episodes", options.episodes);
    json.set("successes", tally.successes);
    json.set("success_rate", success_rate);
    json.set("mean_distance_mm", mean_distance_mm);
    json.set("chunks", tally.chunk_durations_ns.size());
    add_latency(json, latency);
    add_memory_use(json, session);
    json.print();
  } else {
    print_backend(session);
    print_row("success rate", "%.4g%% (%" PRIu64 " of %" PRIu64 " episodes)", 100 * success_rate,
              tally.successes, options.episodes);
    print_row("final distance", "%.2f mm from the target, on average", mean_distance_mm);
    print_latency(latency);
    print_memory_use(session);
  }
  return ok();
}

}  // namespace actuon::cli
