#include "core/settings/realtime_table.h"

#include "platform/realtime.h"

namespace actuon {
namespace {

constexpr std::int64_t kMaxStreamPriority = 100;

/// One number, or an array of them.
Result<std::vector<std::uint32_t>> cpus(const toml::key& key, const toml::node& node) {
  std::vector<std::uint32_t> numbers;
  if (!node.is_array()) {
    ACTUON_ASSIGN(numbers.emplace_back(), whole_number(key, node, 0, ThreadSetup::kMaxCpu));
    return numbers;
  }
  if (node.as_array()->empty()) {
    return wrong_value(key, node, "at least one CPU");
  }
  for (const toml::node& element : *node.as_array()) {
    ACTUON_ASSIGN(numbers.emplace_back(), whole_number(key, element, 0, ThreadSetup::kMaxCpu));
  }
  return numbers;
}

Result<ThreadOptions> thread_options(const toml::key& table_key, const toml::node& table) {
  if (!table.is_table()) {
    return wrong_value(table_key, table, "a table");
  }
  ThreadOptions thread;
  for (const auto& [key, node] : *table.as_table()) {
    if (key == "cpus") {
      ACTUON_ASSIGN(thread.cpus, cpus(key, node));
    } else if (key == "priority") {
      ACTUON_ASSIGN(thread.priority, whole_number(key, node, 0, ThreadSetup::kMaxPriority));
    } else {
      return unknown_setting("realtime." + std::string(table_key.str()), key);
    }
  }
  return thread;
}

Result<std::uint32_t> stream_priority(const toml::key& key, const toml::node& node) {
  constexpr std::string_view kHighest[] = {"highest"};
  const std::string_view name = node.value_or(std::string_view());
  if (name == kHighest[0]) {
    return ACTUON_HIGHEST_PRIORITY;
  }
  if (const auto level = whole_number(key, node, 0, kMaxStreamPriority); level.ok()) {
    return static_cast<std::uint32_t>(level.value());
  }
  return wrong_value(key, node, R"("highest", or levels above the default, from 0 to 100)",
                     did_you_mean(name, kHighest));
}

}  // namespace

Result<RealtimeOptions> read_realtime_table(const toml::key& table_key, const toml::node& table) {
  if (!table.is_table()) {
    return wrong_value(table_key, table, "a table");
  }
  RealtimeOptions realtime;
  for (const auto& [key, node] : *table.as_table()) {
    if (key == "lock_memory") {
      ACTUON_ASSIGN(realtime.lock_memory, boolean(key, node));
    } else if (key == "stream_priority") {
      ACTUON_ASSIGN(realtime.stream_priority, stream_priority(key, node));
    } else if (key == "policy") {
      ACTUON_ASSIGN(realtime.policy, thread_options(key, node));
    } else if (key == "workers") {
      ACTUON_ASSIGN(realtime.workers, thread_options(key, node));
    } else if (key == "motor") {
      ACTUON_ASSIGN(realtime.motor, thread_options(key, node));
    } else {
      return unknown_setting("realtime", key);
    }
  }
  return realtime;
}

}  // namespace actuon
