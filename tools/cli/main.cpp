// The command line of the `actuon` program.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <functional>
#include <limits>
#include <vector>

#include "actuon.h"
#include "tools/cli/commands.h"
#include "tools/cli/roofline.h"
#include "tools/cli/text.h"

namespace actuon::cli {
namespace {

constexpr int kExitRefused = 1;
constexpr int kExitWrongCall = 2;

constexpr std::uint64_t kMaxIterations = 10'000'000;
constexpr std::uint64_t kMaxTuningIterations = 10'000;
constexpr std::uint64_t kMaxEpisodes = 100'000;
constexpr std::uint64_t kMaxSeed = std::numeric_limits<std::uint64_t>::max();

constexpr const char* kTaskHelp = "What a policy that reads text is to do";
constexpr const char* kAnyTaskHelp = "For a policy that reads text (default: a test case's)";

/// Decimal only: left to itself, CLI11 reads 010 as eight and wraps -1 around.
CLI::Validator whole_number(std::uint64_t least, std::uint64_t most) {
  const auto check = [least, most](std::string& text) {
    std::uint64_t value = 0;
    const char* last = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), last, value);
    if (failure != std::errc() || stop != last || value < least || value > most) {
      return "expected a whole number from " + std::to_string(least) + " to " +
             std::to_string(most) + ", got \"" + text + "\"";
    }
    text = std::to_string(value);
    return std::string();
  };
  return {check, ""};
}

std::string check_backend_name(const std::string& name) {
  return backend_choice_named(name) ? ""
                                    : "expected auto, cuda, cpu or reference, got \"" + name + "\"";
}

std::string check_baseline_name(const std::string& name) {
  return name != "auto" && backend_choice_named(name)
             ? ""
             : "expected cuda, cpu or reference, got \"" + name + "\"";
}

std::string gpu_names() {
  return join(known_gpus(), std::mem_fn(&Gpu::name));
}

std::string check_gpu_name(const std::string& name) {
  return gpu_named(name) != nullptr ? ""
                                    : "expected one of " + gpu_names() + ", got \"" + name + "\"";
}

std::string check_fps(const std::string& text) {
  double fps = 0;
  const char* last = text.data() + text.size();
  const bool valid = std::from_chars(text.data(), last, fps).ptr == last && fps >= 1 &&
                     fps <= ControlOptions::kMaxFps;
  return valid ? "" : "expected ticks per second, from 1 to 100000, got \"" + text + "\"";
}

std::string check_tolerance(const std::string& text) {
  double tolerance = -1;
  const char* last = text.data() + text.size();
  const bool valid = std::from_chars(text.data(), last, tolerance).ptr == last && tolerance >= 0 &&
                     std::isfinite(tolerance);
  return valid ? "" : "expected a finite number, 0 or more, got \"" + text + "\"";
}

std::string check_path(const std::string& path) {
  return path.empty() ? "expected a path, got an empty string" : "";
}

CLI::Option* add_number(CLI::App& command, const char* flag, std::uint64_t& value,
                        std::uint64_t least, std::uint64_t most, const char* description) {
  return command.add_option(flag, value, description)
      ->type_name("N")
      ->transform(whole_number(least, most));
}

CLI::Option* add_path(CLI::App& command, const char* flag, std::string& path,
                      const char* description) {
  return command.add_option(flag, path, description)->type_name("FILE")->check(check_path);
}

/// One file serves every subcommand, so a table that this one has no use for is no mistake.
void mention_unused_tables(std::string_view command, const Settings& settings) {
  // `inspect` and `doctor` play nothing, so nobody expects a table to act there.
  const std::pair<const char*, std::vector<std::string_view>> unused_by[] = {
      {"control", {"bench", "tune", "replay", "diff"}},
      {"guards", {"bench", "tune", "replay", "diff"}},
      {"recorder", {"verify", "bench", "tune", "replay", "diff"}},
      {"realtime", {"run", "tune", "replay", "diff"}}};
  for (const auto& [table, commands] : unused_by) {
    if (std::ranges::count(settings.tables, table) == 0) {
      continue;
    }
    if (std::ranges::count(commands, command) != 0) {
      std::fprintf(stderr, "actuon: [%s] is not used by %s\n", table, std::string(command).c_str());
    } else if (table == std::string_view("recorder") && settings.recorder.path.empty() &&
               (command == "run" || command == "rollout")) {
      std::fputs("actuon: [recorder] is not used, because it needs a path or --record\n", stderr);
    }
  }
}

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", std::string("actuon ") + actuon_version());
    app_.require_subcommand(0, 1);
    app_.footer(
        "Example:\n  actuon verify policy.actuon --backend cuda\n\n"
        "Exit status: 0, 1 for a refusal or a failed check, or 2 for a wrong call.");
    add_inspect();
    add_command("verify", "Check a bundle and replay its test cases",
                "actuon verify policy.actuon --backend cuda", verify);
    add_run();
    add_bench();
    add_tune();
    add_rollout();
    add_replay();
    add_diff();
    add_doctor();
  }

  /// Returns the exit status.
  int execute(int argument_count, char** arguments) {
    try {
      app_.parse(argument_count, arguments);
    } catch (const CLI::ParseError& error) {
      return app_.exit(error) == 0 ? 0 : kExitWrongCall;
    }
    if (!chosen_) {
      std::fprintf(stderr, "A subcommand is required\n%s", app_.help().c_str());
      return kExitWrongCall;
    }
    if (const Status status = call_chosen(); !status.ok()) {
      std::fflush(stdout);
      std::fprintf(stderr, "actuon: error: %s\n", status.message());
      return kExitRefused;
    }
    return 0;
  }

 private:
  using Action = std::function<Status(const Invocation&)>;

  CLI::App& add_command(const char* name, const char* description, const std::string& example,
                        const Action& action) {
    CLI::App& command = *app_.add_subcommand(name, description);
    command.footer("Example:\n  " + example);
    command.callback([this, action] { chosen_ = action; });
    add_path(command, "bundle", invocation_.bundle, "A policy from actuon-export")->required();
    command.add_option("--backend", backend_, "auto (the default), cuda, cpu or reference")
        ->type_name("NAME")
        ->check(check_backend_name);
    add_number(command, "--threads", threads_, 1, Settings::kMaxThreads,
               "Threads of the CPU backend (default 1)");
    add_path(command, "--settings", invocation_.settings_path,
             "TOML settings; flags win over them");
    add_path(command, "--plan", plan_path_, "A plan from `actuon tune`, for the CUDA backend");
    command.add_flag("--json", invocation_.json, "Print one JSON object");
    return command;
  }

  void add_inspect() {
    CLI::App& command =
        add_command("inspect", "Print a bundle's signature, memory and cost",
                    "actuon inspect policy.actuon --backend cuda --steps",
                    [this](const Invocation& call) { return inspect(call, inspect_); });
    command.add_flag("--steps", inspect_.steps, "List every step, its source, and who serves it");
    add_provenance(command);
    command
        .add_option("--device", inspect_.device,
                    "Give the memory and the roofline floor on one of " + gpu_names())
        ->type_name("NAME")
        ->check(check_gpu_name);
  }

  void add_run() {
    CLI::App& command =
        add_command("run", "Turn a recorded episode into actions",
                    "actuon run policy.actuon --episode in.safetensors --output out.safetensors",
                    [this](const Invocation& call) { return run(call, run_); });
    add_path(command, "--episode", run_.episode, "One tensor for each input, ticks first")
        ->required();
    add_path(command, "--output", run_.output, "Receives `action`, shaped [ticks, joints]")
        ->required();
    add_number(command, "--seed", run_.seed, 0, kMaxSeed, "Seeds the policy's noise (default 0)");
    add_task(command, kTaskHelp);
    add_recorder(command);
  }

  void add_bench() {
    CLI::App& command = add_command("bench", "Time the path from a raw observation to a chunk",
                                    "actuon bench policy.actuon --backend cpu --threads 2 --json",
                                    [this](const Invocation& call) { return bench(call, bench_); });
    add_number(command, "--iterations", bench_.iterations, 1, kMaxIterations,
               "Chunks to time, after warming up (default 100)");
    command.add_flag("--profile", bench_.profile, "Also time each step, beside its roofline");
    add_task(command, kAnyTaskHelp);
  }

  void add_tune() {
    CLI::App& command =
        add_command("tune", "Find the fastest kernels on this GPU, and write a plan",
                    "actuon tune policy.actuon --output policy.plan.toml",
                    [this](const Invocation& call) { return tune(call, tune_); });
    add_path(command, "--output", tune_.output, "Receives the plan")->required();
    add_number(command, "--iterations", tune_.iterations, 1, kMaxTuningIterations,
               "Times to run each finalist (default 45)");
    add_task(command, kAnyTaskHelp);
  }

  void add_rollout() {
    CLI::App& command =
        add_command("rollout", "Drive the simulated arm in closed loop",
                    "actuon rollout tools/examples/demo/arm.actuon --episodes 20",
                    [this](const Invocation& call) { return rollout(call, rollout_); });
    add_number(command, "--episodes", rollout_.episodes, 1, kMaxEpisodes,
               "Episodes to play (default 100)");
    add_number(command, "--seed", rollout_.seed, 0, kMaxSeed,
               "The first episode's seed (default 0)");
    CLI::Option* const fps =
        command.add_option("--fps", rollout_.fps, "Run in real time, and report jitter and misses")
            ->type_name("RATE")
            ->check(check_fps);
    command
        .add_flag("--asynchronous", rollout_.asynchronous,
                  "Compute each chunk on a worker while the last one plays")
        ->needs(fps);
    add_task(command, kTaskHelp);
    add_recorder(command);
  }

  void add_task(CLI::App& command, const char* description) {
    const auto keep = [this](const std::string& task) { invocation_.task = task; };
    command.add_option_function<std::string>("--task", keep, description)->type_name("TEXT");
  }

  void add_provenance(CLI::App& command) {
    add_path(command, "--provenance", invocation_.provenance,
             "The side file of a stripped bundle (default: BUNDLE.provenance)");
  }

  void add_recorder(CLI::App& command) {
    add_path(command, "--record", record_path_, "Keep a flight recording, for `actuon replay`");
    add_number(command, "--record-chunks", record_chunks_, 1, RecorderOptions::kMaxChunks,
               "How many of the last chunks it holds (default 100)");
  }

  void add_replay() {
    CLI::App& command =
        add_command("replay", "Compute a flight recording again, and compare the actions",
                    "actuon replay policy.actuon --recording robot.recording",
                    [this](const Invocation& call) { return replay(call, replay_); });
    add_path(command, "--recording", replay_.recording, "From --record or actuon_record")
        ->required();
    command
        .add_option("--tolerance", replay_.tolerance,
                    "The largest error, in normalised units (default: the same bits)")
        ->type_name("X")
        ->check(check_tolerance);
  }

  void add_diff() {
    CLI::App& command =
        add_command("diff", "Find the first step that differs from another backend's or PyTorch's",
                    "actuon diff policy.actuon --backend cuda --against cpu",
                    [this](const Invocation& call) { return diff(call, diff_); });
    CLI::Option* against =
        command
            .add_option("--against", diff_.against,
                        "cuda, cpu or reference (default: cpu for cuda, and else reference)")
            ->type_name("NAME")
            ->check(check_baseline_name);
    CLI::Option* episode = add_path(command, "--episode", diff_.episode,
                                    "Play these observations, and not the bundle's test cases");
    CLI::Option* recording =
        add_path(command, "--recording", diff_.recording, "Or play a flight recording")
            ->excludes(episode);
    add_number(command, "--seed", diff_.seed, 0, kMaxSeed, "Of the episode's draws (default 0)")
        ->needs(episode);
    add_task(command, kTaskHelp);
    command.get_option("--task")->needs(episode);
    CLI::Option* tolerance =
        command
            .add_option("--tolerance", diff_.tolerance,
                        "Beyond rounding, as a share of a step's largest value (default 1e-4)")
            ->type_name("X")
            ->check(check_tolerance);
    add_path(command, "--intermediates", diff_.intermediates,
             "Compare with PyTorch's, from actuon-export --intermediates")
        ->excludes(against, episode, recording, tolerance);
    add_provenance(command);
  }

  void add_doctor() {
    CLI::App& command =
        add_command("doctor", "Describe this machine, and say whether a bundle can run on it",
                    "actuon doctor policy.actuon --settings robot.toml",
                    [this](const Invocation& call) { return doctor(call, doctor_); });
    command.get_option("bundle")->required(false);
    add_path(command, "--root", doctor_.root, "Read /proc, /sys, /etc and /var under this folder")
        ->type_name("DIR");
  }

  Status apply_recorder_flags(RecorderOptions& recorder) const {
    if (!record_path_.empty()) {
      recorder.path = record_path_;
    }
    if (record_chunks_ != 0) {
      if (recorder.path.empty()) {
        return invalid_argument("--record-chunks needs --record, or a path under [recorder]");
      }
      recorder.chunks = record_chunks_;
    }
    return ok();
  }

  Status call_chosen() {
    if (!invocation_.settings_path.empty()) {
      ACTUON_ASSIGN(invocation_.settings, read_settings(invocation_.settings_path));
    }
    if (const auto choice = backend_choice_named(backend_)) {
      invocation_.settings.backend = *choice;
    }
    if (threads_ != 0) {
      invocation_.settings.threads = threads_;
    }
    if (!plan_path_.empty()) {
      invocation_.settings.cuda.plan = plan_path_;
    }
    ACTUON_TRY(apply_recorder_flags(invocation_.settings.recorder));
    mention_unused_tables(app_.get_subcommands().front()->get_name(), invocation_.settings);
    ACTUON_TRY(chosen_(invocation_));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
      return {Code::Io, "cannot write the result to standard output"};
    }
    return ok();
  }

  CLI::App app_{"Runs a LeRobot policy from one bundle file.", "actuon"};
  Action chosen_;
  Invocation invocation_;
  std::string plan_path_;
  std::string backend_;        // Empty without the flag.
  std::uint64_t threads_ = 0;  // 0 without the flag.
  std::string record_path_;
  std::uint64_t record_chunks_ = 0;  // 0 without the flag.
  InspectOptions inspect_;
  RunOptions run_;
  BenchOptions bench_;
  TuneOptions tune_;
  RolloutOptions rollout_;
  ReplayOptions replay_;
  DiffOptions diff_;
  DoctorOptions doctor_;
};

}  // namespace
}  // namespace actuon::cli

int main(int argument_count, char** arguments) {
  try {
    return actuon::cli::CommandLine().execute(argument_count, arguments);
  } catch (const std::bad_alloc&) {
    std::fputs("actuon: error: out of host memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "actuon: error: %s\n", error.what());
  }
  return actuon::cli::kExitRefused;
}
