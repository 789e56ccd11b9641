#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>

#include "actuon.h"
#include "core/recorder/recording_file.h"

namespace actuon::python {

/// Reaches Python as `actuon.Error`.
struct Failure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Calls a function of the C API, whose last parameter is its error, and throws if it fails.
template <typename Function, typename... Arguments>
void checked(Function function, Arguments... arguments) {
  actuon_error error{};
  if (function(arguments..., &error) != ACTUON_OK) {
    throw Failure(error.message);
  }
}

/// A model, one policy on it, their memory and the episode's tick.
///
/// Any thread may call it, and calls take turns: `sample` and `counters` among themselves, and so
/// the rest. It knows nothing of Python, so it runs without the GIL. Every method but `close`
/// throws `Failure` once closed, or in a forked child.
class Session {
 public:
  /// Supplies `options.memory` itself, and `options.cuda_plan` from `plan`, which may be null.
  /// `options.control` is not used once this returns.
  Session(const std::string& path, actuon_options options, std::shared_ptr<const actuon_plan> plan);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { close(); }

  /// Waits for a call in progress. In a forked child it does nothing.
  void close();

  /// Valid until `close`.
  const actuon_model* model();

  /// Starts the flight recorder, once. Gives the new name of an earlier recording at `path`, or "".
  std::string record(const char* path, std::size_t chunks);

  void reset(std::uint64_t seed, const char* task);
  void set_task(const char* task);
  /// Only a step that succeeds uses up a tick.
  void step(const actuon_observation& observation, std::span<float> action);
  /// With no `now_ns` it reads the clock once its turn has come.
  actuon_step_result step_at(const actuon_observation& observation, std::uint64_t tick,
                             std::optional<std::int64_t> now_ns, std::span<float> action);
  actuon_freshness sample(std::optional<std::int64_t> now_ns, std::span<float> action);
  actuon_counters counters();
  void predict_chunk(const actuon_observation& observation, const actuon_guidance* guidance,
                     std::span<float> chunk);

  /// Runs the test cases in a second session, so that this one need not hold them and keeps its
  /// episode. Fails if the file is no longer the bundle that was opened. With `closing`, this
  /// session is closed first.
  actuon_test_report verify(bool closing);

 private:
  std::unique_lock<std::mutex> take_turn(std::mutex& mutex);

  const std::string path_;
  const actuon_options options_;
  const std::shared_ptr<const actuon_plan> plan_;  ///< Kept for `verify`.
  const pid_t process_;
  const bool asynchronous_;

  std::mutex mutex_;
  std::mutex watching_mutex_;  ///< For `sample` and `counters`.
  std::span<std::byte> memory_;
  RecordingFile recording_;
  actuon_model* model_ = nullptr;
  actuon_policy* policy_ = nullptr;
  std::uint64_t tick_ = 0;
};

}  // namespace actuon::python
