#include "tests/fuzz/robot.h"

#include <cmath>

namespace actuon::fuzz {
namespace {

constexpr std::size_t kMostHostBytes = 4 << 20;
constexpr std::int64_t kTickNs = 33'000'000;

bool is_finite(float value) {
  return std::isfinite(value);
}

}  // namespace

std::span<std::byte> measuring_memory() {
  static Bytes memory(kMostHostBytes);
  return memory;
}

bool Robot::open(std::span<const std::byte> bundle, actuon_options options) {
  const actuon_source source{sizeof(source), nullptr, bundle.data(), bundle.size()};
  actuon_memory needed = ACTUON_INIT(actuon_memory);
  options.memory = measuring_memory().data();
  options.memory_bytes = measuring_memory().size();
  if (!accepted(actuon_measure(&source, &options, &needed, &error_), error_) ||
      needed.host > kMostHostBytes) {
    return false;
  }
  memory_ = garbage(needed.host);
  options.memory = memory_.data();
  options.memory_bytes = memory_.size();
  actuon_status status = actuon_model_open(&source, &options, &model_, &error_);
  if (status == ACTUON_OK) {
    status = actuon_policy_open(model_, &policy_, &error_);
  }
  require(status != ACTUON_OUT_OF_MEMORY, "the measured block is enough", error_.message);
  if (!accepted(status, error_)) {
    return false;
  }
  describe();
  return true;
}

void Robot::describe() {
  const auto must = [&](actuon_status status) {
    require(status == ACTUON_OK, "an open model describes itself", error_.message);
  };
  must(actuon_model_describe(model_, &info_, &error_));
  std::vector<actuon_feature> inputs(info_.input_count, ACTUON_INIT(actuon_feature));
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    must(actuon_model_input(model_, index, &inputs[index], &error_));
  }
  for (std::size_t index = 0; index < info_.joint_count; ++index) {
    actuon_joint joint = ACTUON_INIT(actuon_joint);
    must(actuon_model_joint(model_, index, &joint, &error_));
  }
  for (std::size_t index = 0; index < info_.draw_count; ++index) {
    actuon_draw_info draw = ACTUON_INIT(actuon_draw_info);
    must(actuon_model_draw(model_, index, &draw, &error_));
  }
  observation_.emplace(inputs);
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    // As floats, these bytes are about a half.
    std::ranges::fill(observation_->bytes(index), std::byte{0x3f});
  }
}

bool Robot::play() {
  const bool needs_task = info_.reads_text != 0 && info_.fixed_task == nullptr;
  if (!accepted(actuon_reset(policy_, 7, needs_task ? "ab" : nullptr, &error_), error_)) {
    return false;
  }
  bool moved = false;
  for (const std::uint64_t tick : {0, 1, 4}) {
    moved |= step(tick);
  }
  if (info_.real_time_chunking != 0) {
    predict();
  }
  return moved;
}

bool Robot::step(std::uint64_t tick) {
  const auto now_ns = static_cast<std::int64_t>(tick + 1) * kTickNs;
  observation_->set_capture_time(now_ns);
  std::vector<float> action(info_.joint_count, NAN);
  actuon_step_result result = ACTUON_INIT(actuon_step_result);
  const bool stepped = accepted(actuon_step(policy_, observation_->view(), tick, now_ns,
                                            action.data(), action.size(), &result, &error_),
                                error_);
  if (result.freshness == ACTUON_NONE) {
    require(std::ranges::none_of(action, is_finite), "a step with no action writes none");
    return false;
  }
  require(stepped, "a step that fails has no action", error_.message);
  require(std::ranges::all_of(action, is_finite), "an action is finite");

  actuon_freshness freshness = ACTUON_NONE;
  accepted(actuon_sample(policy_, now_ns + kTickNs / 2, action.data(), action.size(), &freshness,
                         &error_),
           error_);
  require(std::ranges::all_of(action, is_finite), "a sample is finite");
  return true;
}

void Robot::predict() {
  const std::vector<float> previous(info_.joint_count, 1);
  const actuon_guidance guidance{sizeof(guidance), previous.data(), previous.size(), 1};
  std::vector<float> chunk(info_.chunk_length * info_.joint_count);
  accepted(actuon_predict_chunk(policy_, observation_->view(), &guidance, chunk.data(),
                                chunk.size(), &error_),
           error_);
  require(std::ranges::all_of(chunk, is_finite), "a chunk is finite");
}

}  // namespace actuon::fuzz
