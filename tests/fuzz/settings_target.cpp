// Reads a TOML file as settings and as a plan, and plays a policy under its control and guards.
#include "core/settings/plan_file.h"
#include "core/settings/settings.h"
#include "tests/fuzz/bundle/seeds.h"
#include "tests/fuzz/robot.h"

namespace actuon::fuzz {
namespace {

constexpr std::string_view kSeeds[] = {
    R"(backend = "cuda" # A comment.
threads = 2
device = 0x0
timeout_ms = 500.5
memory_budget = { host_bytes = 300_000_000, pinned_bytes = 0o777, device_bytes = 1e9 }
[cuda]
plan = "caf\u00e9/act.toml"
ignore_stale_plan = false
tf32 = true
libraries = true
overlap = true
workspace_bytes = 0b100
[recorder]
path = '''flight'''
chunks = +5
)",
    R"([control]
asynchronous = false
max_hold_ticks = 3
fps = 30
joint_kinds = ["position", "velocity"]
guidance_schedule = "linear"
guidance_horizon = 3
max_guidance_weight = 10.0
[guards]
minimum = [-1.5, -inf]
maximum = [1.5, inf]
max_change = 0.1
pose_input = """observation.state"""
pose_indices = [0, 1]
max_observation_age_ms = 100
)",
    R"([control]
asynchronous = true
lead_ticks = 1
real_time_chunking = true
[guards]
maximum = { shoulder = 90, "wheel" = inf }
[guards.max_change]
wheel = 20
shoulder = 5
)",
    R"([realtime]
lock_memory = true
stream_priority = "highest"
motor.cpus = 1
[realtime.policy]
cpus = [2]
priority = 70
[realtime.workers]
cpus = [3, 4, 5]
)",
    R"(format = 1
content_id = "372c031a8c83f61080c3d36a3654916c"
device = "Orin"
architecture = 87
multiprocessors = 8
driver_version = 12060
cublaslt_version = 0
cudnn_version = 0
tf32 = false
workspace_bytes = 256
steps = [{ step = 0, candidate = "plain/pointwise" }, { step = 1, candidate = "plain/32x32" }]
)"};

void play(ControlOptions control) {
  static const Bytes bundle = seal(complete_policy());
  const ControlView view(std::move(control));
  actuon_options options = ACTUON_INIT(actuon_options);
  options.backend = actuon_backend_reference();
  options.control = &view;
  if (Robot robot; robot.open(bundle, options)) {
    robot.play();
  }
}

bool run(std::span<const std::byte> input) {
  const MemoryFile file(input);
  const Result<Settings> settings = read_settings(file.path());
  if (!accepted(settings.status())) {
    return accepted(read_plan(file.path()).status());
  }
  if (settings.value().control) {
    play(*settings.value().control);
  }
  return true;
}

std::vector<Bytes> seeds() {
  std::vector<Bytes> files;
  for (const std::string_view text : kSeeds) {
    append(files.emplace_back(), bytes_of(text));
  }
  return files;
}

}  // namespace

const Target settings_target{"settings", run, seeds};

}  // namespace actuon::fuzz
