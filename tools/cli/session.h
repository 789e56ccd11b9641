// One model and one policy, opened through the C API as firmware would open them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "actuon.h"
#include "core/recorder/recording_file.h"
#include "platform/pages.h"
#include "tools/call.h"
#include "tools/cli/commands.h"

namespace actuon {
struct PolicySlot;
}  // namespace actuon

namespace actuon::cli {

actuon_source source_of(const std::string& path);

/// All that the settings decide but the budget, the plan and the control loop. For `auto` it probes
/// CUDA, and says on standard error what it chose and why.
actuon_options options_of(const Settings& settings);

actuon_memory limits_of(const MemoryBudget& budget);

/// For a subcommand that does not run in real time. If that changes the mode, it gives `reason` on
/// standard error.
std::optional<ControlOptions> without_worker(std::optional<ControlOptions> control,
                                             const char* reason);

/// What a subcommand does without `--task`, if the policy reads text and has no fixed task.
enum class WithoutTask : std::uint8_t { Open, Refuse, TakeTestTask };

/// What a subcommand needs beyond the user's settings.
struct Needs {
  bool test_cases = false;
  const actuon_expectation* expected = nullptr;
  const actuon_plan* plan = nullptr;      ///< In place of the settings'.
  std::optional<ControlOptions> control;  ///< The settings' own counts only if it is passed here.
  bool real_time = false;  ///< Whether [realtime] applies to the workers and the stream.
  WithoutTask without_task = WithoutTask::Open;
};

class Session {
 public:
  static Result<Session> open(const Invocation& invocation, const Needs& needs = {});

  /// Starts the flight recorder if `options` have a path, and says on standard error where an
  /// earlier recording went.
  Status record(const RecorderOptions& options);

  actuon_policy* policy() const { return policy_; }
  /// What `policy()` is a handle of.
  const PolicySlot& slot() const { return *reinterpret_cast<const PolicySlot*>(policy_); }
  const actuon_model* model() const { return model_.get(); }
  const actuon_model_info& info() const { return info_; }
  std::span<const actuon_feature> inputs() const { return inputs_; }
  const actuon_memory& memory() const { return memory_; }
  const char* backend() const { return backend_; }
  std::uint32_t threads() const { return threads_; }
  /// The one that the policy was given, if any. It outlasts resets.
  const std::optional<std::string>& task() const { return task_; }

 private:
  struct CloseModel {
    void operator()(actuon_model* model) const { actuon_model_close(model); }
  };

  Status describe();
  Status give_task(WithoutTask without_task) const;

  // The model uses these two, so it is declared after them and closed first.
  std::unique_ptr<RecordingFile> recording_ = std::make_unique<RecordingFile>();
  std::unique_ptr<Pages> pages_ = std::make_unique<Pages>();
  std::unique_ptr<actuon_model, CloseModel> model_;
  actuon_policy* policy_ = nullptr;
  actuon_model_info info_ = ACTUON_INIT(actuon_model_info);
  actuon_memory memory_ = ACTUON_INIT(actuon_memory);
  std::vector<actuon_feature> inputs_;
  const char* backend_ = "";
  std::uint32_t threads_ = 1;
  std::optional<std::string> task_;
};

}  // namespace actuon::cli
