#pragma once

#include "tests/fuzz/bundle/sections.h"

namespace actuon::fuzz {

/// A policy with two joints, a camera, a history, draws, a carried tensor, a prompt and guidance.
Sections complete_policy();

/// Policies of each kind, and several steps of each operator. Packed.
std::vector<Bytes> bundle_seeds();

}  // namespace actuon::fuzz
