#include <algorithm>
#include <bit>
#include <chrono>
#include <thread>

#include "backends/cuda/queue.h"
#include "platform/clock.h"
#include "tools/cli/figures.h"
#include "tools/kit/qualify/commands.h"
#include "tools/kit/qualify/subject.h"

namespace actuon::kit {
namespace {

// PyTorch is timed in the same way, by tools/kit/python/time_pytorch.py.
constexpr std::chrono::nanoseconds kTick{1'000'000'000 / 30};
constexpr std::size_t kMaxWarmUpChunks = 20;

/// An observation with its frames copied to CUDA memory.
class ResidentObservation {
 public:
  ResidentObservation() = default;
  ResidentObservation(const ResidentObservation&) = delete;
  ~ResidentObservation() {
    if (device_.context() != nullptr) {
      static_cast<void>(device_.with_context([&] { return release(); }));
      device_.close();
    }
  }

  Status copy(const actuon_observation& original, std::span<const actuon_feature> inputs) {
    values_.assign(original.values, original.values + original.value_count);
    images_.resize(values_.size());
    view_ = original;
    view_.values = values_.data();
    const BackendSettings settings;
    ACTUON_TRY(device_.find(settings));
    ACTUON_TRY(device_.open());
    return device_.with_context([&] {
      ACTUON_TRY(queue_.open(device_, nullptr, settings.timeout_ns));
      for (actuon_value& value : values_) {
        ACTUON_TRY(value.image != nullptr ? move_frame(value, inputs[value.input]) : ok());
      }
      return queue_.wait();
    });
  }

  const actuon_observation* view() const { return &view_; }

 private:
  Status move_frame(actuon_value& value, const actuon_feature& input) {
    const auto bytes = static_cast<std::size_t>(input.shape[0] * input.shape[1] * input.shape[2]);
    CUdeviceptr frame = 0;
    ACTUON_TRY(device_.driver().allocate(&frame, bytes));
    frames_.push_back(frame);
    actuon_image& image = images_[value.input] = *value.image;
    ACTUON_TRY(device_.driver().copy_to_device(frame, image.planes[0], bytes, queue_.stream()));
    image.location = ACTUON_CUDA_MEMORY;
    image.planes[0] = std::bit_cast<const void*>(frame);
    if (image.format == ACTUON_NV12) {
      image.planes[1] = std::bit_cast<const void*>(frame + image.height * image.pitches[0]);
    }
    value.image = &image;
    return ok();
  }

  Status release() {
    ACTUON_TRY(queue_.close());
    for (const CUdeviceptr frame : frames_) {
      ACTUON_TRY(device_.driver().free(frame));
    }
    return ok();
  }

  cuda::Device device_;
  cuda::Queue queue_;
  std::vector<CUdeviceptr> frames_;
  std::vector<actuon_image> images_;
  std::vector<actuon_value> values_;
  actuon_observation view_{};
};

/// Starts a chunk every `period`, or as soon as the last has ended.
Result<cli::Json> time_at(std::chrono::nanoseconds period, Subject& subject,
                          const actuon_observation* observation, std::size_t chunks) {
  std::vector<std::int64_t> durations_ns(chunks);
  auto due = std::chrono::steady_clock::now();
  for (std::int64_t& duration_ns : durations_ns) {
    std::this_thread::sleep_until(due += period);
    const std::int64_t start_ns = monotonic_ns();
    ACTUON_TRY(subject.predict(observation).status());
    duration_ns = monotonic_ns() - start_ns;
  }
  cli::Json json;
  cli::add_latency(json, cli::summarise(std::move(durations_ns)));
  return json;
}

/// Returns the episode's first chunk.
Result<std::vector<float>> time_cadences(const char* key, Subject& subject,
                                         const actuon_observation* observation, std::size_t chunks,
                                         cli::Json& json) {
  ACTUON_ASSIGN(const std::span<const float> chunk, subject.predict_afresh(observation));
  std::vector<float> first(chunk.begin(), chunk.end());
  for (std::size_t left = std::min(chunks, kMaxWarmUpChunks); left > 1; --left) {
    ACTUON_TRY(subject.predict(observation).status());
  }
  ACTUON_ASSIGN(const cli::Json back_to_back, time_at({}, subject, observation, chunks));
  ACTUON_ASSIGN(const cli::Json paced, time_at(kTick, subject, observation, (chunks + 1) / 2));
  cli::Json cadences;
  cadences.set("back_to_back", back_to_back);
  cadences.set("at_30_hz", paced);
  json.set(key, cadences);
  return first;
}

}  // namespace

Status time_chunks(const cli::Session& session, std::size_t chunks, cli::Json& json) {
  Subject subject(session);
  ACTUON_ASSIGN(const std::vector<float> from_host,
                time_cadences("from_host", subject, subject.observation(0), chunks, json));
  if (session.info().history > 1) {
    return ok();  // Such a policy takes its frames from host memory only.
  }
  // The other observation leaves nothing on the device that could stand in for the copied frames.
  ACTUON_TRY(subject.predict(subject.observation(1)).status());
  ResidentObservation resident;
  ACTUON_TRY(resident.copy(*subject.observation(0), session.inputs()));
  ACTUON_ASSIGN(const std::vector<float> on_gpu,
                time_cadences("on_gpu", subject, resident.view(), chunks, json));
  if (on_gpu != from_host) {
    return {Code::CheckFailed, "frames in CUDA memory gave another chunk than in host memory"};
  }
  return ok();
}

}  // namespace actuon::kit
