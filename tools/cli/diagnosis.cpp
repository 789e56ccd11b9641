#include "tools/cli/diagnosis.h"

#include <sys/mman.h>

#include "tools/cli/figures.h"
#include "tools/cli/real_time.h"
#include "tools/cli/session.h"

namespace actuon::cli {
namespace {

std::string in_bytes(std::uint64_t bytes) {
  return with_prefix(bytes, "B");
}

Status try_locking() {
  const Status status = call(actuon_lock_memory, nullptr);
  munlockall();
  return status;
}

Status try_priority() {
  const actuon_thread lowest{.size = sizeof(actuon_thread), .priority = 1};
  return try_thread(&lowest);
}

void check_realtime(const RealtimeOptions& options, bool on_gpu, Diagnosis& diagnosis) {
  const RealtimeView realtime(options);
  for (const Status& status :
       {options.lock_memory ? diagnosis.locking.within("[realtime] lock_memory") : ok(),
        try_thread(realtime.policy).within("[realtime.policy]"),
        try_thread(realtime.workers).within("[realtime.workers]"),
        try_thread(realtime.motor).within("[realtime.motor]")}) {
    if (!status.ok()) {
      diagnosis.problems.emplace_back(status.message());
    }
  }
  if (on_gpu && options.stream_priority != ACTUON_HIGHEST_PRIORITY &&
      options.stream_priority > diagnosis.gpu.value().priority_levels) {
    diagnosis.problems.push_back("[realtime] stream_priority: the GPU has only " +
                                 std::to_string(diagnosis.gpu.value().priority_levels) +
                                 " levels above the default");
  }
}

/// `gpu` is null for a backend that uses none.
void check_fit(const actuon_memory& needed, const MemoryBudget& budget, const GpuFacts* gpu,
               Diagnosis& diagnosis) {
  const auto check = [&diagnosis](const char* kind, std::uint64_t bytes, const char* limit,
                                  std::uint64_t most) {
    if (bytes > most) {
      diagnosis.fits = false;
      diagnosis.problems.push_back("the bundle needs " + in_bytes(bytes) + " of " + kind +
                                   " memory, but " + limit + " " + in_bytes(most));
    }
  };
  const auto limit_of = [](std::uint64_t bytes) { return bytes != 0 ? bytes : UINT64_MAX; };
  check("host", needed.host, "its budget is", limit_of(budget.host));
  check("pinned", needed.pinned, "its budget is", limit_of(budget.pinned));
  check("device", needed.device, "its budget is", limit_of(budget.device));

  const bool shared = gpu != nullptr && gpu->integrated;
  check(shared ? "shared" : "host", needed.host + needed.pinned + (shared ? needed.device : 0),
        "the system can give", diagnosis.system.usable_bytes().value_or(UINT64_MAX));
  if (gpu != nullptr && !shared) {
    check("device", needed.device, "the GPU can give", gpu->free_bytes);
  }
  if (shared && diagnosis.fits && needed.pinned + needed.device > gpu->free_bytes) {
    diagnosis.warnings.push_back(
        "the driver sees only " + in_bytes(gpu->free_bytes) +
        " free, since it counts the page cache as used. If opening fails, empty that as root: "
        "sync; echo 1 > /proc/sys/vm/drop_caches");
  }
}

}  // namespace

Result<Diagnosis> Diagnosis::make(const Invocation& invocation, const std::string& root) {
  const Settings& settings = invocation.settings;
  // In this order, so that the system's figures lack what the driver's libraries have taken.
  Diagnosis diagnosis{.gpu = GpuFacts::read(settings.device, settings.cuda.libraries),
                      .system = SystemFacts::read(root)};
  diagnosis.locking = try_locking();
  diagnosis.priority = try_priority();

  actuon_options options = options_of(settings);
  diagnosis.backend = actuon_backend_name(options.backend);
  const bool wants_gpu = options.backend == actuon_backend_cuda();
  if (wants_gpu && !diagnosis.gpu.ok()) {
    diagnosis.problems.push_back(std::string("the cuda backend cannot run: ") +
                                 diagnosis.gpu.status().message());
    return diagnosis;
  }
  if (settings.realtime) {
    check_realtime(*settings.realtime, wants_gpu, diagnosis);
  }

  if (!invocation.bundle.empty()) {
    const actuon_source source = source_of(invocation.bundle);
    const actuon_memory limits = limits_of(settings.memory_budget);
    const std::optional<ControlView> control(settings.control);
    options.budget = &limits;
    options.control = control ? &*control : nullptr;
    actuon_memory& needed = diagnosis.needed.emplace(ACTUON_INIT(actuon_memory));
    ACTUON_TRY(call(actuon_measure, &source, &options, &needed));
    check_fit(needed, settings.memory_budget, wants_gpu ? &diagnosis.gpu.value() : nullptr,
              diagnosis);
  }
  return diagnosis;
}

}  // namespace actuon::cli
