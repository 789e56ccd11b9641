#include "core/runtime/action_plan.h"

#include <algorithm>
#include <cmath>

namespace actuon {
namespace {

std::size_t horizon_of(const Signature& signature, const Schedule& schedule) {
  return schedule.playback == Playback::Ensemble ? signature.chunk_length
                                                 : schedule.actions_per_chunk;
}

}  // namespace

Result<ActionPlan> ActionPlan::create(const Signature& signature, const Schedule& schedule,
                                      Arena& arena) {
  const std::size_t horizon = horizon_of(signature, schedule);
  ActionPlan plan;
  plan.joints_ = signature.joints.size();
  ACTUON_ASSIGN(plan.weights_, arena.allocate<double>(horizon));
  ACTUON_ASSIGN(plan.ticks_, arena.allocate<Tick>(horizon));
  ACTUON_ASSIGN(plan.sums_, arena.allocate<double>(horizon * plan.joints_));
  for (std::size_t index = 0; index < horizon; ++index) {
    plan.weights_[index] = std::exp(-schedule.ensemble_coefficient * static_cast<double>(index));
  }
  return plan;
}

std::size_t ActionPlan::bytes_for(const Signature& signature, const Schedule& schedule) {
  const std::size_t horizon = horizon_of(signature, schedule);
  return Arena::bytes_for<double>(horizon) + Arena::bytes_for<Tick>(horizon) +
         Arena::bytes_for<double>(horizon * signature.joints.size());
}

void ActionPlan::add(std::span<const float> chunk) {
  for (std::size_t ahead = 0; ahead < ticks_.size(); ++ahead) {
    Tick& tick = ticks_[place_of(ahead)];
    double* const sums = &sums_[place_of(ahead) * joints_];
    if (ahead >= size_) {
      tick = {};
      std::fill_n(sums, joints_, -0.0);  // The one zero that leaves every addend's bits alone.
    }
    const double weight = weights_[tick.predictions++];
    tick.weight += weight;
    for (std::size_t joint = 0; joint < joints_; ++joint) {
      sums[joint] += weight * chunk[ahead * joints_ + joint];
    }
  }
  size_ = ticks_.size();
}

void ActionPlan::read(std::size_t ahead, float* action) const {
  const std::size_t place = place_of(ahead);
  for (std::size_t joint = 0; joint < joints_; ++joint) {
    action[joint] = static_cast<float>(sums_[place * joints_ + joint] / ticks_[place].weight);
  }
}

void ActionPlan::drop(std::uint64_t ticks) {
  const std::size_t dropped = std::min<std::uint64_t>(ticks, size_);
  next_ = place_of(dropped);
  size_ -= dropped;
}

}  // namespace actuon
