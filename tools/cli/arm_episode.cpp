#include "tools/cli/arm_episode.h"

#include <cinttypes>
#include <cstring>
#include <limits>
#include <utility>

#include "platform/clock.h"

namespace actuon::cli {
namespace {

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

}  // namespace

Result<Session> open_for_arm(const Invocation& invocation, std::optional<ControlOptions> control,
                             bool real_time) {
  Result<Session> session = Session::open(invocation, {.expected = &kArmExpectation,
                                                       .control = std::move(control),
                                                       .real_time = real_time,
                                                       .without_task = WithoutTask::Refuse});
  if (session.status().code() == Code::CheckFailed) {
    return session.status().within("the bundle does not fit the simulated arm");
  }
  return session;
}

Status ArmEpisode::reset(std::uint64_t seed) {
  ACTUON_TRY(call(actuon_model_find_input, session_.model(), examples::kImageFeature, &image_));
  ACTUON_TRY(call(actuon_model_find_input, session_.model(), examples::kStateFeature, &state_));
  arm_.reset(seed);
  stand_still();
  return call(actuon_reset, session_.policy(), seed, nullptr);
}

Result<ArmEpisode::Step> ArmEpisode::step(std::uint64_t tick, std::int64_t now_ns) {
  examples::Observation seen;
  arm_.observe(seen);
  std::memcpy(observation_.bytes(image_).data(), seen.image.data(), sizeof seen.image);
  std::memcpy(observation_.bytes(state_).data(), seen.state.data(), sizeof seen.state);
  observation_.set_capture_time(now_ns);

  stand_still();
  Step step;
  const std::int64_t start_ns = monotonic_ns();
  ACTUON_TRY(call(actuon_step, session_.policy(), observation_.view(), tick, now_ns,
                  command_.data(), command_.size(), &step.result)
                 .within("tick %" PRIu64, tick));
  step.duration_ns = monotonic_ns() - start_ns;
  arm_.apply(command_);
  return step;
}

void ArmEpisode::stand_still() {
  command_.fill(std::numeric_limits<float>::quiet_NaN());  // The arm's word for no command.
}

}  // namespace actuon::cli
