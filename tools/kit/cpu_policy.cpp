#include "tools/kit/cpu_policy.h"

#include <algorithm>
#include <thread>

#include "tools/call.h"
#include "tools/frame.h"

namespace actuon::kit {

Result<CpuPolicy> CpuPolicy::open(const std::string& path, const Signature& signature) {
  actuon_source source = ACTUON_INIT(actuon_source);
  source.path = path.c_str();
  actuon_options options = ACTUON_INIT(actuon_options);
  options.backend = actuon_backend_cpu();
  options.threads = std::clamp(std::thread::hardware_concurrency(), 1u, 16u);
  actuon_memory needed = ACTUON_INIT(actuon_memory);
  ACTUON_TRY(call(actuon_measure, &source, &options, &needed));

  CpuPolicy result;
  result.signature_ = &signature;
  result.memory_.resize(needed.host);
  options.memory = result.memory_.data();
  options.memory_bytes = result.memory_.size();
  actuon_model* model = nullptr;
  ACTUON_TRY(call(actuon_model_open, &source, &options, &model));
  result.model_.reset(model);
  ACTUON_TRY(call(actuon_policy_open, model, &result.policy_));
  return result;
}

Result<std::vector<float>> CpuPolicy::first_chunk(
    std::span<const std::span<const std::byte>> inputs, const char* task) {
  std::vector<actuon_image> images(inputs.size(), ACTUON_INIT(actuon_image));
  std::vector<actuon_value> values(inputs.size(), ACTUON_INIT(actuon_value));
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Input& input = signature_->inputs[index];
    values[index].input = index;
    if (input.kind == InputKind::Image) {
      images[index] =
          image_of_rows(static_cast<actuon_pixel_format>(input.format), input.shape[0],
                        input.shape[1], inputs[index].data(), input.shape[1] * input.shape[2]);
      values[index].image = &images[index];
    } else {
      values[index].values = reinterpret_cast<const float*>(inputs[index].data());
      values[index].value_count = element_count(input.shape);
    }
  }
  actuon_observation observation = ACTUON_INIT(actuon_observation);
  observation.values = values.data();
  observation.value_count = values.size();

  std::vector<float> chunk(signature_->chunk_length * signature_->joints.size());
  ACTUON_TRY(call(actuon_reset, policy_, 0, task));
  ACTUON_TRY(
      call(actuon_predict_chunk, policy_, &observation, nullptr, chunk.data(), chunk.size()));
  return chunk;
}

}  // namespace actuon::kit
