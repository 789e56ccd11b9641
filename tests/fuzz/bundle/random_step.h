#pragma once

#include "tests/fuzz/bundle/draft.h"
#include "tests/fuzz/support.h"

namespace actuon::fuzz {

constexpr int kOperatorCount = std::variant_size_v<Operator>;

/// Mostly small, often beside a tile's size, and now and then at a limit.
std::int64_t random_size(Dice& dice);

/// A step of `Operator`'s alternative number `kind`, on new buffers of `draft`. Most are valid.
/// Each buffer is followed by one that nothing uses, which the target poisons.
DraftStep random_step(int kind, Draft& draft, Dice& dice);

}  // namespace actuon::fuzz
