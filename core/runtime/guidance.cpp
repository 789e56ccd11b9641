#include "core/runtime/guidance.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace actuon {
namespace {

std::size_t weight_count(const Signature& signature) {
  return signature.guidance.present() ? signature.chunk_length : 0;
}

/// `ramp` falls from 1 at the last action before the hand-over to 0 at the horizon.
double faded(GuidanceSchedule schedule, double ramp) {
  switch (schedule) {
    case GuidanceSchedule::Zeros:
      return 0;
    case GuidanceSchedule::Ones:
      return 1;
    case GuidanceSchedule::Exponential:
      return ramp * std::expm1(ramp) / (std::numbers::e - 1);
    case GuidanceSchedule::Linear:
      break;
  }
  return ramp;
}

/// LeRobot's `RTCProcessor.get_prefix_weights`, with the horizon that its `denoise_step` passes.
void fill_weights(const Guidance& guidance, std::size_t previous_actions,
                  std::span<float> weights) {
  const std::size_t horizon = std::min<std::size_t>(guidance.settings.horizon, previous_actions);
  const std::size_t hand_over = std::min<std::uint64_t>(guidance.delay, horizon);
  std::fill(weights.begin(), weights.end(), 0.0f);
  std::fill_n(weights.begin(), hand_over, 1.0f);
  for (std::size_t action = hand_over; action < horizon; ++action) {
    const double ramp =
        static_cast<double>(horizon - action) / static_cast<double>(horizon - hand_over + 1);
    weights[action] = static_cast<float>(faded(guidance.settings.schedule, ramp));
  }
}

}  // namespace

Result<Guide> Guide::create(const Signature& signature, Arena& arena) {
  Guide guide;
  guide.signature_ = &signature;
  ACTUON_ASSIGN(guide.previous_, arena.allocate<float>(max_previous_values(signature)));
  ACTUON_ASSIGN(guide.weights_, arena.allocate<float>(weight_count(signature)));
  return guide;
}

std::size_t Guide::bytes_for(const Signature& signature) {
  return Arena::bytes_for<float>(max_previous_values(signature)) +
         Arena::bytes_for<float>(weight_count(signature));
}

Status Guide::write(Executor& executor, const Guidance& guidance) {
  const GuidanceInputs& inputs = signature_->guidance;
  if (!inputs.present()) {
    return ok();
  }
  const auto rest =
      std::copy(guidance.previous.begin(), guidance.previous.end(), previous_.begin());
  std::fill(rest, previous_.end(), 0.0f);
  fill_weights(guidance, guidance.previous.size() / signature_->joints.size(), weights_);
  // A recording holds no settings for an unguided chunk, so none may reach it.
  const float max_weight =
      (guidance.previous.empty() ? inputs.defaults : guidance.settings).max_weight;
  ACTUON_TRY(executor.write(inputs.previous, dense_rows(std::as_bytes(previous_))));
  ACTUON_TRY(executor.write(inputs.weights, dense_rows(std::as_bytes(weights_))));
  return executor.write(inputs.max_weight, dense_rows(std::as_bytes(std::span(&max_weight, 1))));
}

}  // namespace actuon
