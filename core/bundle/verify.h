// Checks that what a bundle says about its policy fits its verified program.
#pragma once

#include "core/bundle/contents.h"

namespace actuon {

class Prompt;

constexpr std::size_t kMaxInputs = 256;
constexpr std::size_t kMaxDraws = 1 << 16;
constexpr std::size_t kMaxCarried = 256;
constexpr std::size_t kMaxScheduleEntries = 256;

/// The parts of `verify_signature` that need no program.
Status verify_draws(std::span<const Draw> draws);
Status verify_guidance(const GuidanceSettings& settings);

Status verify_signature(const Signature& signature, const Program& program);

/// `signature` has been verified.
Status verify_schedule(const Schedule& schedule, const Signature& signature,
                       const Program& program);
Status verify_prompt(const Prompt& prompt, const Signature& signature, const Program& program);
Status verify_tests(const TestCases& tests, const Signature& signature);

}  // namespace actuon
