// Adds a step's work to a CUDA graph. Every call needs the device's context to be current.
#pragma once

#include <pthread.h>

#include <cstdint>
#include <span>
#include <type_traits>

#include "backends/cuda/modules.h"

namespace actuon::cuda {

/// One kernel's launch. Its grid and its blocks have one dimension.
struct Launch {
  Kernel kernel;
  std::int64_t blocks = 0;
  int threads = 0;
  /// Dynamic shared memory. A kernel that takes more than 48 KiB declares no other.
  std::size_t shared_bytes = 0;
};

struct Node {
  CUgraphNode handle = nullptr;
  /// A kernel of ours that lets its successor start early; see kernels/overlap.cuh.
  bool overlaps = false;
};

/// What all the graphs of one model are recorded with.
class Workshop {
 public:
  explicit Workshop(const Device& device) : device_(device) {}

  /// `close` follows even a failure.
  Status open(const CudaSettings& settings);
  /// May wait for all work in the context.
  void close();

  const Device& device() const { return device_; }

 private:
  friend class Recorder;

  const Device& device_;
  Modules modules_;
  bool overlap_ = false;
  CUstream capture_stream_ = nullptr;
  pthread_mutex_t capture_lock_ = PTHREAD_MUTEX_INITIALIZER;
};

/// Appends a chain of nodes to a graph.
class Recorder {
 public:
  /// The first node follows all of `waits`, which are distinct and outlive the recorder.
  Recorder(Workshop& workshop, CUgraph graph, std::span<const Node> waits)
      : workshop_(workshop), driver_(workshop.device().driver()), graph_(graph), waits_(waits) {}
  Recorder(const Recorder&) = delete;

  /// The kernel takes `arguments`, and calls `await_predecessor`.
  template <typename Arguments>
  Status launch(const Launch& launch, const Arguments& arguments) {
    static_assert(std::is_trivially_copyable_v<Arguments> && sizeof(Arguments) <= 4096);
    return add_kernel(launch, &arguments).within("kernel %s", launch.kernel.name);
  }

  /// Adds what `work`, a `Status(CUstream)`, gives to the stream. A model's captures take turns,
  /// and all have the same stream, so they can share a library's handle.
  template <typename Work>
  Status capture(Work work) {
    pthread_mutex_lock(&workshop_.capture_lock_);
    Status status = begin_capture();
    if (status.ok()) {
      status = end_capture(work(workshop_.capture_stream_));
    }
    pthread_mutex_unlock(&workshop_.capture_lock_);
    return status;
  }

  Status copy(const CUDA_MEMCPY3D& copy);

  const Driver& driver() const { return driver_; }

  /// The end of the chain, once it has a node.
  Node last() const { return last_; }

 private:
  Status add_kernel(const Launch& launch, const void* arguments);
  Result<bool> can_overlap(CUfunction function) const;
  Status begin_capture();
  Status end_capture(const Status& captured);
  Status append(const Node& node);

  Workshop& workshop_;
  const Driver& driver_;
  CUgraph graph_;
  std::span<const Node> waits_;
  Node last_;
};

}  // namespace actuon::cuda
