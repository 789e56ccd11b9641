#pragma once

#include "backends/cuda/graph.h"
#include "backends/cuda/queue.h"
#include "core/runtime/backend.h"

namespace actuon::cuda {

class CudaExecutor final : public Executor {
 public:
  /// `queue` belongs to the model, which must know of work that outlives the executor.
  CudaExecutor(const Device& device, Queue& queue, const PolicyMemory& memory,
               const MemoryPlan::Stretch& state)
      : device_(device), driver_(device.driver()), queue_(queue), memory_(memory), state_(state) {}

  /// Zeroes the buffers and builds the graphs. The context is current and the queue is open. Takes
  /// `table_bytes` from `arena`. `close` follows even a failure.
  Status open(const Program& program, const Choices& choices, Arena& arena);
  static std::size_t table_bytes(const Program& program);

  Status write(BufferId input, const InputRows& rows) override;
  Status run(MethodId method) override;
  Result<std::uint32_t> run_ahead(MethodId method, std::uint32_t most) override;
  std::span<const std::byte> read(BufferId output) const override { return memory_.pinned(output); }
  Status reset() override;
  void close() override;

 private:
  Status copy_device_rows(BufferId input, const InputRows& rows);
  Status set_upload(BufferId input, bool enabled);
  Status zero(const MemoryPlan::Stretch& stretch);

  const Device& device_;
  const Driver& driver_;
  Queue& queue_;
  PolicyMemory memory_;
  MemoryPlan::Stretch state_;
  std::span<MethodGraph> graphs_;
  bool has_read_device_memory_ = false;
};

}  // namespace actuon::cuda
