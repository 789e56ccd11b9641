#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <type_traits>

#include "core/memory/arena.h"
#include "core/runtime/backend.h"
#include "platform/thread.h"

namespace actuon::cpu {

/// A policy's threads, of which the caller is one. Each has scratch memory of its own.
///
/// Threads claim tasks one at a time, and the caller waits only for tasks that were claimed. So a
/// thread that gets no core holds nothing up.
class ThreadPool {
 public:
  /// What `start` takes from its arena.
  static std::size_t bytes_for(int threads, std::size_t scratch_floats);

  /// Returns once every thread has run the start hook.
  Status start(const BackendSettings& settings, std::size_t scratch_floats, Arena& arena);

  /// Calls `job.run(task, scratch)` for each task below `tasks`, on any thread and in any order.
  /// After a timeout a thread may still be in a task, and only `stop` may be called.
  template <typename Job>
  Status run(const Job& job, std::int64_t tasks) {
    static_assert(sizeof(Job) <= kJobBytes && std::is_trivially_destructible_v<Job>);
    // A late thread must not read the stack frame of a caller that has timed out.
    new (job_.data()) Job(job);
    run_task_ = [](const std::byte* stored, std::int64_t task, float* scratch) {
      std::launder(reinterpret_cast<const Job*>(stored))->run(task, scratch);
    };
    return run_stored_job(tasks);
  }

  /// Ends the threads. This wait has no limit, since their stacks are about to be given back.
  void stop();

 private:
  static constexpr std::size_t kJobBytes = 2048;

  struct Worker {
    ThreadPool* pool = nullptr;
    std::uint32_t index = 0;
    float* scratch = nullptr;
    Thread thread;
  };

  Status start_workers(std::size_t scratch_floats, Arena& arena);
  static void* serve(void* worker);
  Status run_stored_job(std::int64_t tasks);
  void claim_tasks(float* scratch);
  void finish_one();

  BackendSettings settings_;
  std::span<Worker> workers_;
  float* caller_scratch_ = nullptr;

  // Written while no task is open, and read only by a thread that has claimed one.
  alignas(Arena::kAlignment) std::array<std::byte, kJobBytes> job_{};
  void (*run_task_)(const std::byte* job, std::int64_t task, float* scratch) = nullptr;
  std::int64_t tasks_ = 0;

  alignas(Arena::kAlignment) std::atomic<std::int64_t> unclaimed_{0};
  std::atomic<std::int64_t> unfinished_{0};
  alignas(Arena::kAlignment) EventCount posted_;
  std::atomic<bool> stopping_{false};
  alignas(Arena::kAlignment) EventCount finished_;
};

}  // namespace actuon::cpu
