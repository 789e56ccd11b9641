#include "tools/cli/figures.h"

#include <sys/resource.h>

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstdarg>
#include <cstdio>

namespace actuon::cli {
namespace {

/// Zero where /proc does not give it.
std::uint64_t high_water_kilobytes() {
  std::uint64_t kilobytes = 0;
  if (std::FILE* status = std::fopen("/proc/self/status", "r")) {
    char line[256];
    while (kilobytes == 0 && std::fgets(line, sizeof line, status) != nullptr) {
      std::sscanf(line, "VmHWM: %" SCNu64, &kilobytes);
    }
    std::fclose(status);
  }
  return kilobytes;
}

std::uint64_t peak_resident_bytes() {
  if (const std::uint64_t kilobytes = high_water_kilobytes(); kilobytes != 0) {
    return kilobytes * 1024;
  }
  // The second choice, because this peak survives exec and so may be the parent's.
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<std::uint64_t>(usage.ru_maxrss) * 1024;
}

}  // namespace

void print_row(const char* label, const char* format, ...) {
  std::printf("%-15s", label);
  std::va_list arguments;
  va_start(arguments, format);
  std::vprintf(format, arguments);
  va_end(arguments);
  std::putchar('\n');
}

std::string with_prefix(std::uint64_t amount, const char* unit) {
  constexpr const char* kPrefixes[] = {"", "k", "M", "G", "T", "P", "E"};
  auto scaled = static_cast<double>(amount);
  int power = 0;
  for (; scaled >= 999.5; ++power) {
    scaled /= 1000;
  }
  char text[32];
  std::snprintf(text, sizeof text, "%.3g %s%s", scaled, kPrefixes[power], unit);
  return text;
}

void print_backend(const Session& session) {
  print_row("backend", "%s (%s), %u thread%s", session.backend(), session.info().device,
            session.threads(), session.threads() == 1 ? "" : "s");
  if (*session.info().plan_id != '\0') {
    print_row("plan", "%s", session.info().plan_id);
  }
}

void add_backend(Json& json, const Session& session) {
  json.set("backend", session.backend());
  json.set("device", session.info().device);
  json.set("threads", session.threads());
  json.set_or_null("plan_id", session.info().plan_id);
  json.set_or_null("plan_fallback", session.info().plan_fallback);
}

void print_memory(const actuon_memory& memory) {
  print_row("memory", "%s host, %s pinned, %s device", with_prefix(memory.host, "B").c_str(),
            with_prefix(memory.pinned, "B").c_str(), with_prefix(memory.device, "B").c_str());
}

void add_memory(Json& json, const actuon_memory& memory) {
  Json bytes;
  bytes.set("host", memory.host);
  bytes.set("pinned", memory.pinned);
  bytes.set("device", memory.device);
  json.set("memory", bytes);
}

void print_memory_use(const Session& session) {
  print_memory(session.memory());
  if (session.info().driver_bytes != 0) {
    print_row("driver", "%s more on the device",
              with_prefix(session.info().driver_bytes, "B").c_str());
  }
  print_row("resident", "%s at the process's peak",
            with_prefix(peak_resident_bytes(), "B").c_str());
}

void add_memory_use(Json& json, const Session& session) {
  add_memory(json, session.memory());
  json.set("driver_bytes", session.info().driver_bytes);
  json.set("resident_bytes", peak_resident_bytes());
}

void print_clamps(const actuon_counters& counters) {
  print_row("clamps", "%" PRIu64 " to a limit, %" PRIu64 " to the largest change",
            counters.limit_clamps, counters.change_clamps);
}

void add_clamps(Json& json, const actuon_counters& counters) {
  json.set("limit_clamps", counters.limit_clamps);
  json.set("change_clamps", counters.change_clamps);
}

Latency summarise(std::vector<std::int64_t> durations_ns) {
  if (durations_ns.empty()) {
    return {NAN, NAN, NAN};
  }
  std::sort(durations_ns.begin(), durations_ns.end());
  const auto percentile_ms = [&](std::size_t percent) {
    const std::size_t rank = (durations_ns.size() * percent + 99) / 100;
    return static_cast<double>(durations_ns[rank - 1]) / 1e6;
  };
  return {percentile_ms(50), percentile_ms(99), percentile_ms(100)};
}

void print_latency(const Latency& latency, const char* label) {
  if (std::isnan(latency.max_ms)) {
    print_row(label, "not measured");
    return;
  }
  print_row(label, "%.3f ms p50, %.3f ms p99, %.3f ms max", latency.p50_ms, latency.p99_ms,
            latency.max_ms);
}

void add_latency(Json& json, const Latency& latency) {
  json.set("p50_ms", latency.p50_ms);
  json.set("p99_ms", latency.p99_ms);
  json.set("max_ms", latency.max_ms);
}

}  // namespace actuon::cli
