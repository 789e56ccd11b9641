#include "core/settings/key_advice.h"

#include <algorithm>
#include <vector>

#include "core/settings/spelling.h"

namespace actuon {
namespace {

struct Table {
  std::string_view name;
  Words keys;
};

constexpr std::string_view kTop[] = {"backend", "threads", "device", "timeout_ms", "memory_budget",
                                     "cuda",    "control", "guards", "recorder",   "realtime"};
constexpr std::string_view kBudget[] = {"host_bytes", "pinned_bytes", "device_bytes"};
constexpr std::string_view kCuda[] = {"tf32", "libraries",        "overlap", "workspace_bytes",
                                      "plan", "ignore_stale_plan"};
constexpr std::string_view kControl[] = {
    "asynchronous",       "lead_ticks",         "max_hold_ticks",    "fps",
    "joint_kinds",        "real_time_chunking", "guidance_schedule", "guidance_horizon",
    "max_guidance_weight"};
constexpr std::string_view kGuards[] = {"minimum",    "maximum",      "max_change",
                                        "pose_input", "pose_indices", "max_observation_age_ms"};
constexpr std::string_view kRecorder[] = {"path", "chunks"};
constexpr std::string_view kRealtime[] = {"lock_memory", "stream_priority", "policy", "workers",
                                          "motor"};
constexpr std::string_view kThread[] = {"cpus", "priority"};

constexpr Table kTables[] = {
    {"", kTop},
    {"memory_budget", kBudget},
    {"cuda", kCuda},
    {"control", kControl},
    {"guards", kGuards},
    {"recorder", kRecorder},
    {"realtime", kRealtime},
    {"realtime.policy", kThread},
    {"realtime.workers", kThread},
    {"realtime.motor", kThread},
};

Words keys_of(std::string_view table) {
  const Table* found = std::ranges::find(kTables, table, &Table::name);
  return found != std::end(kTables) ? found->keys : Words();
}

std::string header_of(std::string_view table) {
  return std::string("[").append(table).append("]");
}

/// The header of the table that `key` opens, or nothing if it holds a value.
std::string opened_by(std::string_view table, std::string_view key) {
  const std::string path = std::string(table).append(table.empty() ? "" : ".").append(key);
  return keys_of(path).empty() ? "" : header_of(path);
}

std::string as_written(std::string_view table, std::string_view key) {
  const std::string header = opened_by(table, key);
  return header.empty() ? in_quotes(key) : header;
}

/// A sentence on where `key` belongs, or nothing if no table has it.
std::string place_of(std::string_view key) {
  std::vector<std::string> headers;
  for (const Table& table : kTables) {
    if (std::ranges::find(table.keys, key) == table.keys.end()) {
      continue;
    }
    if (const std::string header = opened_by(table.name, key); !header.empty()) {
      return in_quotes(key) + " is the table " + header;
    }
    if (table.name.empty()) {
      return in_quotes(key) + " belongs above the first table";
    }
    headers.push_back(header_of(table.name));
  }
  return headers.empty() ? "" : in_quotes(key) + " belongs under " + listed(headers);
}

std::optional<std::string_view> nearest_in_any_table(std::string_view key) {
  std::vector<std::string_view> keys;
  for (const Table& table : kTables) {
    keys.insert(keys.end(), table.keys.begin(), table.keys.end());
  }
  return nearest(key, keys);
}

std::string right_keys(std::string_view table) {
  std::vector<std::string> keys;
  for (const std::string_view key : keys_of(table)) {
    const std::string header = opened_by(table, key);
    keys.push_back(header.empty() ? std::string(key) : header);
  }
  return "; expected " + listed(keys);
}

}  // namespace

std::string key_advice(std::string_view table, std::string_view key) {
  const std::string where = table.empty() ? "" : " under " + header_of(table);
  const std::string place = place_of(key);
  if (const auto meant = nearest(key, keys_of(table))) {
    const std::string question = where + "; did you mean " + as_written(table, *meant) + "?";
    return place.empty() ? question : question + " Otherwise " + place;
  }
  if (!place.empty()) {
    return where + "; " + place;
  }
  const std::optional<std::string_view> elsewhere = nearest_in_any_table(key);
  return where + right_keys(table) + (elsewhere ? "; " + place_of(*elsewhere) : "");
}

}  // namespace actuon
