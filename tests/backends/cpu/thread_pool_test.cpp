#include "backends/cpu/thread_pool.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <csignal>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/backend_harness.h"

namespace actuon::cpu {
namespace {

/// A pool with memory of its own.
struct OwnedPool {
  explicit OwnedPool(const BackendSettings& settings)
      : memory(ThreadPool::bytes_for(settings.threads, 16)) {
    Arena arena = memory.arena();
    REQUIRE(pool.start(settings, 16, arena).ok());
  }
  ~OwnedPool() { pool.stop(); }

  testing::GuardedBlock memory;
  ThreadPool pool;
};

template <typename Function>
struct Job {
  Function run;
};

template <typename Function>
Status run(OwnedPool& owned, std::int64_t tasks, Function function) {
  return owned.pool.run(Job<Function>{function}, tasks);
}

void wait_until(const std::atomic<bool>& flag) {
  while (!flag) {
    std::this_thread::yield();
  }
}

TEST_CASE("each task runs once, with far more threads than cores") {
  OwnedPool owned({.threads = 40});
  for (int tasks = 0; tasks < 200; ++tasks) {
    std::vector<int> runs(tasks);
    REQUIRE(run(owned, tasks, [&](std::int64_t task, float*) { ++runs[task]; }).ok());
    REQUIRE(std::count(runs.begin(), runs.end(), 1) == tasks);
  }
}

TEST_CASE("threads that have gone to sleep wake for the next job, each with its own scratch") {
  OwnedPool owned({.threads = 3});
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::atomic<int> arrived = 0;
  std::vector<float*> scratches(3);
  const auto meet = [&](std::int64_t task, float* scratch) {
    scratches[task] = scratch;
    ++arrived;
    while (arrived < 3) {
      std::this_thread::yield();
    }
  };
  REQUIRE(run(owned, 3, meet).ok());
  std::sort(scratches.begin(), scratches.end());
  CHECK(scratches[1] >= scratches[0] + 16);
  CHECK(scratches[2] >= scratches[1] + 16);
}

TEST_CASE(
    "each thread has run the hook, on our stack and with signals blocked, before start ends") {
  struct Seen {
    int calls = 0;
    bool blocked = false;
    const void* stack = nullptr;
  };
  std::vector<Seen> seen(4);
  const auto hook = [](void* user, std::uint32_t index) {
    Seen& entry = static_cast<Seen*>(user)[index];
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, nullptr, &mask);
    entry = {entry.calls + 1, sigismember(&mask, SIGINT) == 1, __builtin_frame_address(0)};
  };
  OwnedPool owned({.threads = 4, .on_thread_start = hook, .user = seen.data()});

  Arena arena = owned.memory.arena();
  const std::span<std::byte> block = arena.allocate_bytes(arena.remaining()).value();
  CHECK(seen[0].calls == 0);
  for (const Seen& entry : std::span(seen).subspan(1)) {
    CHECK(entry.calls == 1);
    CHECK(entry.blocked);
    CHECK((entry.stack > block.data() && entry.stack < block.data() + block.size()));
  }
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, nullptr, &mask);
  CHECK(sigismember(&mask, SIGINT) == 0);
}

TEST_CASE("a thread that stalls in a task makes the run time out") {
  std::atomic<bool> stalled = false;
  std::atomic<bool> released = false;
  const std::thread::id caller = std::this_thread::get_id();
  OwnedPool owned({.threads = 2, .timeout_ns = 1'000'000'000});
  const Status status = run(owned, 2, [&](std::int64_t, float*) {
    if (std::this_thread::get_id() == caller) {
      wait_until(stalled);
      return;
    }
    stalled = true;
    released.wait(false);
  });
  released = true;
  released.notify_all();
  CHECK(status.code() == Code::Timeout);
  CHECK(std::string(status.message()) ==
        "CPU threads: a thread did not finish its task within 1000000000 ns");
}

TEST_CASE("a pool that runs out of memory ends the threads that it had started") {
  testing::GuardedBlock memory(ThreadPool::bytes_for(3, 16));
  Arena arena = memory.arena();
  std::atomic<int> started = 0;
  const auto hook = [](void* user, std::uint32_t) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    ++*static_cast<std::atomic<int>*>(user);
  };
  ThreadPool pool;
  const Status status =
      pool.start({.threads = 4, .on_thread_start = hook, .user = &started}, 16, arena);
  CHECK(status.code() == Code::OutOfMemory);
  CHECK(started > 0);
}

}  // namespace
}  // namespace actuon::cpu
