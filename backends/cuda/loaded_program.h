#pragma once

#include "backends/cuda/choices.h"
#include "backends/cuda/queue.h"
#include "core/runtime/backend.h"

namespace actuon::cuda {

/// A model on a device: its kernels, its weights, and the memory of all its policies.
class CudaProgram final : public LoadedProgram {
 public:
  CudaProgram(const Program& program, const BackendSettings& settings)
      : program_(program),
        callers_stream_(static_cast<CUstream>(settings.stream)),
        timeout_ns_(settings.timeout_ns),
        stream_priority_(settings.cuda.stream_priority),
        choices_(program, device_) {}

  /// Takes `table_bytes` from `arena`. `close` follows even a failure.
  Status open(const BackendSettings& settings, WeightSource& weights, Arena& arena, Arena scratch);
  static std::size_t table_bytes(const Program& program, int policies);

  Result<Executor*> start(int slot, Arena& arena) const override;
  DeviceReport report() const override;
  const char* served_by(std::size_t step) const override { return choices_[step].name; }
  Status visit_candidates(std::size_t step, NameVisitor& visitor) const override;

  // For the tools that time steps.
  const Device& device() const { return device_; }
  /// The one that brought the weights.
  Queue& queue() const { return queues_.back(); }
  Queue& policy_queue(int slot) const { return queues_[slot]; }
  const Choices& choices() const { return choices_; }
  PolicyMemory memory(int slot) const { return {program_, layout_, memory_, pinned_, slot}; }

  /// If work still hangs on the device, this leaves the memory, the kernels and the context to the
  /// end of the process, because the driver would wait for ever before it released them.
  void close() override;

 private:
  Status fill_device(const CudaSettings& settings, WeightSource& weights, Arena& arena,
                     Arena scratch);
  Status allocate();
  Status upload(WeightSource& weights, BufferId constant, Queue& queue);

  const Program& program_;
  CUstream callers_stream_;
  std::int64_t timeout_ns_;
  std::uint32_t stream_priority_;
  Layout layout_;
  Device device_;
  Choices choices_;
  CUdeviceptr memory_ = 0;
  std::byte* pinned_ = nullptr;
  /// One for each slot, and then the one that brought the weights. Empty until the device is open.
  std::span<Queue> queues_;
  std::size_t driver_bytes_ = 0;
};

}  // namespace actuon::cuda
