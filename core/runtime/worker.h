#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "core/memory/arena.h"
#include "core/runtime/counters.h"
#include "core/runtime/history.h"
#include "core/runtime/predictor.h"
#include "platform/thread.h"

namespace actuon {

/// What the worker's thread runs first, and where.
struct StartHook {
  void (*function)(void* user, std::uint32_t index) = nullptr;
  void* user = nullptr;
  std::uint32_t index = 0;
  ThreadSetup setup;
};

/// Computes chunks for the stepping thread, which alone calls it, and which only `call`,
/// `await_finished` and `close` can make wait. Those waits end, since each of the backend's has a
/// limit.
///
/// One request is in flight at a time. There is room for two, so that an episode's first can be
/// posted while the worker is still busy with one that a reset has discarded.
class Worker {
 public:
  Worker(const Bundle& bundle, Predictor& predictor, Counters& counters)
      : bundle_(bundle), predictor_(predictor), counters_(counters) {}

  /// What `allocate` and `start_thread` take.
  static std::size_t bytes_for(const Bundle& bundle, bool threaded);

  Status allocate(Arena& arena);
  Status start_thread(const StartHook& hook, Arena& arena);
  /// Ends the thread, once it has finished the chunk that it is computing.
  void close();

  /// Copies what a chunk reads, and gives the copies of the windows. None may be in flight.
  std::span<const InputRows> prepare(const History& history, std::span<const InputRows> present,
                                     const Conditions& conditions);
  /// Starts the chunk that was prepared; with a seed, after resetting the predictor.
  void post(std::optional<std::uint64_t> reset_seed);

  /// Whether the chunk in flight has ended. If so the predictor is idle until the next `post`.
  bool finished() const { return current_->stage.load() == Stage::Finished; }
  void await_finished();
  /// The chunk that has finished, until the next `prepare`.
  Result<std::span<const float>> collect();

  /// Drops the chunk in flight, if any. The next must start with a reset.
  void discard();

  /// Drops the chunk in flight, runs `work`, a `Status()`, on the thread, and waits for it.
  template <typename Work>
  Status call(Work& work) {
    return run_errand({[](void* context) { return (*static_cast<Work*>(context))(); }, &work});
  }

  /// Computes the chunk that is posted, if any, on the calling thread.
  void serve_posted();

 private:
  /// A request is the worker's while it is `Running`, and the stepping thread's once `Finished`.
  enum class Stage : std::uint8_t { Finished, Posted, Running };

  struct Errand {
    Status (*function)(void* context) = nullptr;
    void* context = nullptr;
  };

  struct Request {
    std::atomic<Stage> stage{Stage::Finished};
    Errand errand;  ///< If set, it runs in place of a chunk.
    std::optional<std::uint64_t> reset_seed;
    std::span<std::span<std::byte>> storage;  ///< By input.
    std::span<InputRows> windows;             ///< Of `storage`.
    std::span<float> draw_room;
    std::span<char> task_room;
    std::span<float> previous_room;
    Conditions conditions;  ///< In those three rooms.
    std::span<float> chunk;
    Status status;
  };

  static void* serve(void* worker);
  Status compute(const Request& request);
  Status run_errand(Errand errand);
  void take_free_request();

  const Bundle& bundle_;
  Predictor& predictor_;
  Counters& counters_;
  std::array<Request, 2> requests_;
  Request* current_ = requests_.data();

  StartHook hook_;
  Thread thread_;
  EventCount posted_;
  EventCount served_;
  std::atomic<bool> stopping_{false};
};

}  // namespace actuon
