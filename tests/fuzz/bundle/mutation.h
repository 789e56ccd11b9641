#pragma once

#include "tests/fuzz/target.h"

namespace actuon::fuzz {

/// Mutates the bytes of one section, or edits the program as a program.
void mutate_bundle(Bytes& input, std::uint64_t seed, const MutateBytes& mutate_bytes);

}  // namespace actuon::fuzz
