// How to run a bundle, as a TOML file gives it. Reading uses the heap, so do it before opening.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actuon.h"
#include "core/settings/control_options.h"
#include "core/settings/realtime_options.h"
#include "platform/status.h"

namespace actuon {

enum class BackendChoice : std::uint8_t { Auto, Cuda, Cpu, Reference };

/// The choice that `name` spells: "auto", "cuda", "cpu" or "reference".
std::optional<BackendChoice> backend_choice_named(std::string_view name);

/// Limits in bytes, each 0 for none.
struct MemoryBudget {
  std::uint64_t host = 0;
  std::uint64_t pinned = 0;
  std::uint64_t device = 0;
};

/// Other backends ignore these.
struct CudaOptions {
  bool tf32 = false;
  bool libraries = true;
  bool overlap = true;
  std::optional<std::uint64_t> workspace_bytes;
  std::string plan;  ///< A path for `read_plan`, or empty.
  bool ignore_stale_plan = false;

  /// Sets all but the plan.
  void apply_to(actuon_options& options) const;
};

struct RecorderOptions {
  static constexpr std::uint32_t kMaxChunks = 1'000'000'000;

  std::string path;  ///< Empty for no recording.
  std::uint64_t chunks = 100;
};

struct Settings {
  static constexpr std::uint32_t kMaxThreads = 256;

  BackendChoice backend = BackendChoice::Auto;
  std::uint32_t threads = 1;
  std::uint32_t device = 0;     ///< The CUDA device's ordinal.
  std::int64_t timeout_ns = 0;  ///< The limit of each wait; 0 for the runtime's default.
  MemoryBudget memory_budget;
  CudaOptions cuda;
  std::optional<ControlOptions> control;  ///< Set if there is a [control] or a [guards].
  RecorderOptions recorder;
  std::optional<RealtimeOptions> realtime;
  std::vector<std::string> tables;  ///< The names of those that the file has.
};

/// A key that the file leaves out keeps its default. A syntax error, an unknown key or a wrong
/// value is refused with its line.
Result<Settings> read_settings(const std::string& path);

}  // namespace actuon
