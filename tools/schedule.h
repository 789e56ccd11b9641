// Which of a bundle's methods run, and in what order.
#pragma once

#include <algorithm>
#include <vector>

#include "core/bundle/contents.h"

namespace actuon {

inline void append_methods(const Schedule& schedule, std::initializer_list<Trigger> triggers,
                           std::vector<MethodId>& methods) {
  for (const ScheduleEntry& entry : schedule.entries) {
    if (std::ranges::count(triggers, entry.trigger) != 0) {
      methods.push_back(entry.method);
    }
  }
}

/// On a tick that computes a chunk, leaving out what only an episode's first or a new task needs.
inline std::vector<MethodId> methods_of_chunk(const Schedule& schedule) {
  std::vector<MethodId> methods;
  append_methods(schedule, {Trigger::Tick, Trigger::Chunk}, methods);
  return methods;
}

/// How often a method can run each time that it is due.
inline std::uint32_t most_runs_of(const Schedule& schedule, MethodId method) {
  const auto entry = std::ranges::find(schedule.entries, method, &ScheduleEntry::method);
  return entry == schedule.entries.end() ? 1 : entry->most_runs;
}

/// Before a chunk whose prompt is new.
inline std::vector<MethodId> methods_of_prompt(const Schedule& schedule) {
  std::vector<MethodId> methods;
  append_methods(schedule, {Trigger::Prompt}, methods);
  return methods;
}

/// From a reset to the end of the first chunk: every method that ever runs.
inline std::vector<MethodId> methods_from_reset(const Schedule& schedule) {
  std::vector<MethodId> methods;
  append_methods(schedule, {Trigger::Reset}, methods);
  append_methods(schedule, {Trigger::Tick, Trigger::Prompt, Trigger::FirstChunk, Trigger::Chunk},
                 methods);
  return methods;
}

}  // namespace actuon
