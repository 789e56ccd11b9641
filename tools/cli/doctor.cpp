// `actuon doctor`: describes the machine, and says whether the settings and a bundle can run on it.
#include <cinttypes>
#include <filesystem>

#include "backends/cpu/cpu_backend.h"
#include "tools/cli/diagnosis.h"
#include "tools/cli/figures.h"
#include "tools/heap/heap.h"

namespace actuon::cli {
namespace {

const char* or_unknown(const std::string& text) {
  return text.empty() ? "unknown" : text.c_str();
}

std::string in_bytes(std::optional<std::uint64_t> bytes, const char* otherwise = "unknown") {
  return bytes ? with_prefix(*bytes, "B") : otherwise;
}

void print_library(const char* label, const LibraryFacts& library) {
  if (library.file.empty()) {
    print_row(label, "not used: %s", library.absence.c_str());
  } else {
    print_row(label, "version %" PRIu64 ", %s", library.version, library.file.c_str());
  }
}

void print_gpu(const GpuFacts& gpu) {
  print_row("GPU", "%s, %u multiprocessors, %u levels of stream priority above the default",
            gpu.name.c_str(), gpu.multiprocessors, gpu.priority_levels);
  print_row("GPU memory", "%s free of %s%s", in_bytes(gpu.free_bytes).c_str(),
            in_bytes(gpu.total_bytes).c_str(), gpu.integrated ? ", shared with the system" : "");
  print_row("driver", "for CUDA %u.%u, release %s", gpu.driver_version / 1000,
            gpu.driver_version % 1000 / 10, or_unknown(gpu.driver_release));
  print_library("cuBLASLt", gpu.cublaslt);
  print_library("cuDNN", gpu.cudnn);
}

void print_text(const Diagnosis& diagnosis) {
  const SystemFacts& system = diagnosis.system;
  print_row("actuon", "%s; its heap is %s", actuon_version(), heap::allocator());
  print_row("board", "%s", or_unknown(system.board));
  if (!system.l4t.empty()) {
    print_row("Jetson Linux", "%s", system.l4t.c_str());
  }
  print_row("power mode", "%s", or_unknown(system.power_mode));
  print_row("processor", "%s; online: %s; governor: %s", cpu::kernels_name(),
            or_unknown(system.online_cpus), or_unknown(system.governor));
  if (diagnosis.gpu.ok()) {
    print_gpu(diagnosis.gpu.value());
  } else {
    print_row("GPU", "none: %s", diagnosis.gpu.status().message());
  }
  print_row("system memory", "%s usable of %s; page cache %s, swap %s",
            in_bytes(system.usable_bytes()).c_str(), in_bytes(system.total_bytes).c_str(),
            in_bytes(system.cache_bytes).c_str(), in_bytes(system.swap_bytes).c_str());
  const auto verdict = [](const Status& tried) { return tried.ok() ? "allowed" : "not allowed"; };
  print_row("locking", "%s; the limit is %s", verdict(diagnosis.locking),
            in_bytes(system.lock_limit_bytes, "none").c_str());
  print_row("priority", "%s; the limit is %" PRIu64 ", for %.3g%% of the time",
            verdict(diagnosis.priority), system.priority_limit,
            100 * system.realtime_share.value_or(1));
  print_row("backend", "%s", diagnosis.backend);
  if (diagnosis.needed) {
    print_memory(*diagnosis.needed);
    print_row("bundle", "%s", diagnosis.fits ? "fits" : "does not fit");
  }
  for (const std::string& warning : diagnosis.warnings) {
    print_row("warning", "%s", warning.c_str());
  }
  for (const std::string& problem : diagnosis.problems) {
    print_row("problem", "%s", problem.c_str());
  }
}

Json json_of(const Result<GpuFacts>& found) {
  Json json;
  if (!found.ok()) {
    json.set("absent", found.status().message());
    return json;
  }
  const GpuFacts& gpu = found.value();
  json.set("name", gpu.name);
  json.set("multiprocessors", gpu.multiprocessors);
  json.set("integrated", gpu.integrated);
  json.set("priority_levels", gpu.priority_levels);
  json.set("total_bytes", gpu.total_bytes);
  json.set("free_bytes", gpu.free_bytes);
  json.set("driver_version", gpu.driver_version);
  json.set_or_null("driver_release", gpu.driver_release);
  json.set("cublaslt", gpu.cublaslt.json());
  json.set("cudnn", gpu.cudnn.json());
  return json;
}

Json json_of(const SystemFacts& system) {
  Json json;
  json.set_or_null("board", system.board);
  json.set_or_null("l4t", system.l4t);
  json.set_or_null("power_mode", system.power_mode);
  json.set("cpu", cpu::kernels_name());
  json.set_or_null("online_cpus", system.online_cpus);
  json.set_or_null("governor", system.governor);
  json.set("total_bytes", system.total_bytes);
  json.set("usable_bytes", system.usable_bytes());
  json.set("cache_bytes", system.cache_bytes);
  json.set("swap_bytes", system.swap_bytes);
  return json;
}

void print_json(const Diagnosis& diagnosis) {
  Json limits;
  limits.set("can_lock_memory", diagnosis.locking.ok());
  limits.set("locked_bytes", diagnosis.system.lock_limit_bytes);
  limits.set("can_raise_priority", diagnosis.priority.ok());
  limits.set("priority", diagnosis.system.priority_limit);
  limits.set("realtime_share", diagnosis.system.realtime_share.value_or(1));

  Json json;
  json.set("version", actuon_version());
  json.set("allocator", heap::allocator());
  json.set("system", json_of(diagnosis.system));
  json.set("gpu", json_of(diagnosis.gpu));
  json.set("limits", limits);
  json.set("backend", diagnosis.backend);
  if (diagnosis.needed) {
    add_memory(json, *diagnosis.needed);
    json.set("fits", diagnosis.fits);
  }
  json.set("warnings", diagnosis.warnings);
  json.set("problems", diagnosis.problems);
  json.print();
}

}  // namespace

Status doctor(const Invocation& invocation, const DoctorOptions& options) {
  if (std::error_code error;
      !options.root.empty() && !std::filesystem::is_directory(options.root, error)) {
    return invalid_argument("--root: %s is not a folder", options.root.c_str());
  }
  ACTUON_ASSIGN(const Diagnosis diagnosis, Diagnosis::make(invocation, options.root));
  (invocation.json ? print_json : print_text)(diagnosis);
  return diagnosis.problems.empty()
             ? ok()
             : Status(Code::CheckFailed, "%s", diagnosis.problems.front().c_str());
}

}  // namespace actuon::cli
