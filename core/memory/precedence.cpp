#include "core/memory/precedence.h"

namespace actuon {
namespace {

constexpr std::uint8_t kNoChain = Clock::kChains;

}  // namespace

Result<Precedence> Precedence::find(const Dependencies& dependencies, std::size_t step_count,
                                    Arena& arena) {
  Precedence found;
  ACTUON_ASSIGN(found.clocks_, arena.allocate<Clock>(step_count));
  ACTUON_ASSIGN(found.chains_, arena.allocate<std::uint8_t>(step_count));
  ACTUON_ASSIGN(found.joins_, arena.allocate<std::uint32_t>(step_count));

  std::ranges::fill(found.chains_, kNoChain);
  std::uint8_t chain = 0;
  while (chain < Clock::kChains && found.thread_chain(dependencies, chain)) {
    ++chain;
  }
  found.find_joins(dependencies);
  for (std::uint32_t step = 0; step < step_count; ++step) {
    Clock& clock = found.clocks_[step];
    for (const std::uint32_t earlier : dependencies.of(step)) {
      clock.merge(found.clocks_[earlier]);
    }
    if (found.chains_[step] != kNoChain) {
      clock.reached[found.chains_[step]] = step + 1;
    }
  }
  return found;
}

std::size_t Precedence::bytes_for(std::size_t step_count) {
  return Arena::bytes_for<Clock>(step_count) + Arena::bytes_for<std::uint8_t>(step_count) +
         Arena::bytes_for<std::uint32_t>(step_count);
}

Clock Precedence::end_of(std::size_t step) const {
  Clock clock;
  if (!chains_.empty()) {
    const std::uint32_t join = joins_[step];
    clock.reached[join < chains_.size() ? chains_[join] : kNoChain] = join + 1;
  }
  return clock;
}

/// Finds the path with the most steps that have no chain, and gives them this one. False if none.
bool Precedence::thread_chain(const Dependencies& dependencies, std::uint8_t chain) {
  // By step: the most on a path that ends there. The joins are found later.
  const std::span<std::uint32_t> counts = joins_;
  std::uint32_t left = 0;
  std::size_t last = 0;
  for (std::size_t step = 0; step < counts.size(); ++step) {
    std::uint32_t count = 0;
    for (const std::uint32_t earlier : dependencies.of(step)) {
      count = std::max(count, counts[earlier]);
    }
    counts[step] = count + (chains_[step] == kNoChain ? 1 : 0);
    if (counts[step] > left) {
      left = counts[step];
      last = step;
    }
  }

  const bool any = left > 0;
  while (left > 0) {
    if (chains_[last] == kNoChain) {
      chains_[last] = chain;
      --left;
    }
    for (const std::uint32_t earlier : dependencies.of(last)) {
      last = counts[earlier] == left ? earlier : last;
    }
  }
  return any;
}

void Precedence::find_joins(const Dependencies& dependencies) {
  std::ranges::fill(joins_, joins_.size());
  for (std::uint32_t step = joins_.size(); step-- > 0;) {
    if (chains_[step] != kNoChain) {
      joins_[step] = step;
    }
    for (const std::uint32_t earlier : dependencies.of(step)) {
      joins_[earlier] = std::min(joins_[earlier], joins_[step]);
    }
  }
}

}  // namespace actuon
