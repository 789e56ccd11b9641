// Checks that what a bundle says about its policy fits its verified program.
#pragma once

#include "core/bundle/contents.h"
#include "core/bundle/limits.h"

namespace actuon {

class Prompt;

/// The parts of `verify_signature` that need no program.
Status verify_draws(std::span<const Draw> draws);
Status verify_guidance(const GuidanceSettings& settings);

/// Its lists are within their limits, as decoding leaves them.
Status verify_signature(const Signature& signature, const Program& program);

/// `signature` has been verified.
Status verify_schedule(const Schedule& schedule, const Signature& signature,
                       const Program& program);
Status verify_prompt(const Prompt& prompt, const Signature& signature, const Program& program);
/// The bits from `kFirstNamedFeature` on that such a bundle must require.
std::uint64_t named_features_of(const Signature& signature, const Schedule& schedule);

Status verify_tests(const TestCases& tests, const Signature& signature, const Program& program);

}  // namespace actuon
