#pragma once

#include <functional>
#include <vector>

#include "backends/cuda/loaded_program.h"
#include "core/bundle/bundle.h"
#include "tools/schedule.h"

namespace actuon::tuning {

/// An open CUDA model, with its context current, and the events that time it. Work goes to one of
/// the model's own queues, so that closing the model knows of any that hangs.
class Rig {
 public:
  static Status with(const actuon_model* model, const std::function<Status(Rig&)>& work);
  Rig(const Rig&) = delete;
  ~Rig();

  const Bundle& bundle() const { return bundle_; }
  const cuda::Device& device() const { return program_.device(); }
  const cuda::Driver& driver() const { return device().driver(); }
  const cuda::Choices& choices() const { return program_.choices(); }
  /// The first policy's.
  const cuda::PolicyMemory& memory() const { return memory_; }

  CUstream stream() const { return program_.queue().stream(); }
  Status wait();
  /// For what the first policy's own stream was given, such as a reset.
  Status wait_for_policy() { return program_.policy_queue(0).wait(); }
  /// Whether a wait has timed out. Releasing what the work uses might then block for ever.
  bool hung() const { return hung_; }

  Status reserve_events(std::size_t count);
  CUevent event(std::size_t index) const { return events_[index]; }
  /// From one event to the next.
  Result<double> microseconds_after(std::size_t index) const;

 private:
  Rig(const Bundle& bundle, const cuda::CudaProgram& program)
      : bundle_(bundle), program_(program), memory_(program.memory(0)) {}

  const Bundle& bundle_;
  const cuda::CudaProgram& program_;
  cuda::PolicyMemory memory_;
  std::vector<CUevent> events_;
  bool hung_ = false;
};

}  // namespace actuon::tuning
