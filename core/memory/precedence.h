#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "core/program/dependencies.h"

namespace actuon {

/// A set of steps with all that precede them, as a vector clock. Steps are threaded onto a few
/// chains, on which each follows the one before; the clock says how far along each the set goes.
struct Clock {
  static constexpr int kChains = 15;
  /// The last entry marks a step that nothing is known to follow.
  std::array<std::uint32_t, kChains + 1> reached{};

  void merge(const Clock& other) {
    for (std::size_t chain = 0; chain < reached.size(); ++chain) {
      reached[chain] = std::max(reached[chain], other.reached[chain]);
    }
  }
  bool covers(const Clock& other) const {
    bool covered = true;
    for (std::size_t chain = 0; chain < reached.size(); ++chain) {
      covered &= reached[chain] >= other.reached[chain];
    }
    return covered;
  }
  bool operator==(const Clock&) const = default;
};

/// Says in constant time whether one step is certain to end before another begins. The longest
/// branches get the chains, and a step of any other counts as ended from where it joins one. So it
/// may miss such a pair, but it never claims a false one.
class Precedence {
 public:
  /// For steps that run one by one: every clock is empty, so each covers all earlier steps.
  Precedence() = default;
  static Result<Precedence> find(const Dependencies& dependencies, std::size_t step_count,
                                 Arena& arena);
  static std::size_t bytes_for(std::size_t step_count);

  /// The step and all that it waits for.
  Clock history_of(std::size_t step) const { return clocks_.empty() ? Clock() : clocks_[step]; }

  /// What the history of a later step must cover for `step` to have ended.
  Clock end_of(std::size_t step) const;

 private:
  bool thread_chain(const Dependencies& dependencies, std::uint8_t chain);
  void find_joins(const Dependencies& dependencies);

  std::span<Clock> clocks_;
  std::span<std::uint8_t> chains_;
  /// The first step on a chain whose history has this one; or the number of steps.
  std::span<std::uint32_t> joins_;
};

}  // namespace actuon
