#pragma once

#include <cstdint>
#include <ctime>

namespace actuon {

/// Nanoseconds on the monotonic clock. It bounds waits and measures; no result depends on it.
inline std::int64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return std::int64_t{now.tv_sec} * 1'000'000'000 + now.tv_nsec;
}

}  // namespace actuon
