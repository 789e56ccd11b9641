// The figures that several subcommands print, each as text and as JSON.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "platform/status.h"
#include "tools/cli/json.h"
#include "tools/cli/session.h"

namespace actuon::cli {

/// One line of a text report: the label, and then the value in a column of its own.
void print_row(const char* label, const char* format, ...) ACTUON_PRINTF(2, 3);

/// "1.21 MB" for (1'210'000, "B"), in powers of 1000.
std::string with_prefix(std::uint64_t amount, const char* unit);

/// The backend, its device and its threads.
void print_backend(const Session& session);
void add_backend(Json& json, const Session& session);

void print_memory(const actuon_memory& memory);
void add_memory(Json& json, const actuon_memory& memory);

/// Actuon's own memory, what the driver took, and the most that the process has had resident.
void print_memory_use(const Session& session);
void add_memory_use(Json& json, const Session& session);

/// How often the guards changed an action.
void print_clamps(const actuon_counters& counters);
void add_clamps(Json& json, const actuon_counters& counters);

/// Percentiles by nearest rank, so each is a time that was measured.
struct Latency {
  double p50_ms = 0;
  double p99_ms = 0;
  double max_ms = 0;
};
/// With no durations, each figure is NaN.
Latency summarise(std::vector<std::int64_t> durations_ns);
void print_latency(const Latency& latency, const char* label = "chunk latency");
void add_latency(Json& json, const Latency& latency);

}  // namespace actuon::cli
