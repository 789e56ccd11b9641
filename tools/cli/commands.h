// The subcommands. Each prints its result to standard output and returns the cause of a failure.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "core/settings/settings.h"
#include "platform/status.h"

namespace actuon::cli {

/// What every subcommand takes.
struct Invocation {
  std::string bundle;
  std::string settings_path;  ///< Empty without the flag.
  Settings settings;          ///< The file's, with the flags applied.
  bool json = false;
  std::optional<std::string> task;  ///< Of the subcommands that have the flag.
  std::string provenance;           ///< Likewise: the side file of a stripped bundle, or empty.
};

struct InspectOptions {
  bool steps = false;
  std::string device;  ///< The name of a known GPU, or empty.
};
Status inspect(const Invocation& invocation, const InspectOptions& options);

Status verify(const Invocation& invocation);

struct RunOptions {
  std::string episode;
  std::string output;
  std::uint64_t seed = 0;
};
Status run(const Invocation& invocation, const RunOptions& options);

struct BenchOptions {
  std::uint64_t iterations = 100;
  bool profile = false;
};
Status bench(const Invocation& invocation, const BenchOptions& options);

struct TuneOptions {
  std::string output;
  std::uint64_t iterations = 45;
};
Status tune(const Invocation& invocation, const TuneOptions& options);

struct RolloutOptions {
  std::uint64_t episodes = 100;
  std::uint64_t seed = 0;  ///< Of the first episode.
  double fps = 0;          ///< 0 for as fast as it can.
  bool asynchronous = false;
};
Status rollout(const Invocation& invocation, const RolloutOptions& options);

struct ReplayOptions {
  std::string recording;
  std::optional<double> tolerance;  ///< In normalised units. With none, all bits must agree.
};
Status replay(const Invocation& invocation, const ReplayOptions& options);

/// At most one of the three files is given. With none, the bundle's test cases are played.
struct DiffOptions {
  std::string against;  ///< A backend's name, or empty.
  std::string intermediates;
  std::string episode;
  std::string recording;
  std::uint64_t seed = 0;   ///< Of the episode.
  double tolerance = 1e-4;  ///< Beyond rounding, as a share of a result's largest element.
};
Status diff(const Invocation& invocation, const DiffOptions& options);

struct DoctorOptions {
  std::string root;  ///< Where the system's files are, or empty.
};
/// `invocation.bundle` may be empty.
Status doctor(const Invocation& invocation, const DoctorOptions& options);

}  // namespace actuon::cli
