#include "core/memory/precedence.h"

namespace actuon {

Result<Precedence> Precedence::find(const Dependencies& dependencies, std::size_t step_count,
                                    Arena& arena) {
  Precedence found;
  ACTUON_ASSIGN(found.clocks_, arena.allocate<Clock>(step_count));
  ACTUON_ASSIGN(found.chains_, arena.allocate<std::uint8_t>(step_count));

  Clock tails;  // One more than the last step on each chain.
  for (std::uint32_t step = 0; step < step_count; ++step) {
    Clock& clock = found.clocks_[step];
    for (const std::uint32_t earlier : dependencies.of(step)) {
      clock.merge(found.clocks_[earlier]);
    }
    // Extend the most recent chain whose tail this step follows; an empty chain comes last.
    int chosen = Clock::kChains;
    for (int chain = 0; chain < Clock::kChains; ++chain) {
      const bool follows_tail = clock.reached[chain] == tails.reached[chain];
      if (follows_tail &&
          (chosen == Clock::kChains || tails.reached[chain] > tails.reached[chosen])) {
        chosen = chain;
      }
    }
    found.chains_[step] = static_cast<std::uint8_t>(chosen);
    if (chosen != Clock::kChains) {
      clock.reached[chosen] = tails.reached[chosen] = step + 1;
    }
  }
  return found;
}

std::size_t Precedence::bytes_for(std::size_t step_count) {
  return Arena::bytes_for<Clock>(step_count) + Arena::bytes_for<std::uint8_t>(step_count);
}

Clock Precedence::end_of(std::size_t step) const {
  Clock clock;
  if (!chains_.empty()) {
    clock.reached[chains_[step]] = step + 1;
  }
  return clock;
}

}  // namespace actuon
