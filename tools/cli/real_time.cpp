#include "tools/cli/real_time.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <thread>

#include "tools/cli/figures.h"
#include "tools/heap/heap.h"

namespace actuon::cli {
namespace {

/// For whatever a driver allocates in the loop.
constexpr std::size_t kHeapReserveBytes = std::size_t{4} << 20;

std::uint64_t resident_pages() {
  char text[128] = "";
  std::uint64_t pages = 0;
  const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  if (file >= 0) {
    if (read(file, text, sizeof text - 1) > 0) {
      std::sscanf(text, "%*u %" SCNu64, &pages);
    }
    close(file);
  }
  return pages;
}

}  // namespace

Status enter_real_time(const Session& session, const Settings& settings) {
  if (!settings.realtime) {
    return ok();
  }
  const RealtimeView realtime(*settings.realtime);
  if (realtime.lock_memory != 0) {
    heap::reserve(kHeapReserveBytes);
    ACTUON_TRY(call(actuon_lock_memory, session.model()).within("[realtime] lock_memory"));
  }
  return call(actuon_set_up_thread, realtime.policy).within("[realtime.policy]");
}

Status try_thread(const actuon_thread* thread) {
  Status status;
  std::thread([&] { status = call(actuon_set_up_thread, thread); }).join();
  return status;
}

Disturbances Disturbances::so_far() {
  const std::uint64_t resident = resident_pages() * sysconf(_SC_PAGESIZE);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return {static_cast<std::uint64_t>(usage.ru_minflt + usage.ru_majflt), heap::calls(), resident};
}

Disturbances Disturbances::since(const Disturbances& start) const {
  return {page_faults - start.page_faults,
          heap_calls && start.heap_calls ? std::optional(*heap_calls - *start.heap_calls)
                                         : std::nullopt,
          resident_bytes - std::min(resident_bytes, start.resident_bytes)};
}

void Disturbances::print() const {
  print_row("in the loop", "%" PRIu64 " page faults, %s heap calls, %s of growth", page_faults,
            heap_calls ? std::to_string(*heap_calls).c_str() : "uncounted",
            with_prefix(resident_bytes, "B").c_str());
}

void Disturbances::add_to(Json& json) const {
  json.set("page_faults", page_faults);
  json.set("heap_calls", heap_calls);
  json.set("growth_bytes", resident_bytes);
}

}  // namespace actuon::cli
