// The CPU backend for each instruction set. `actuon_backend_cpu()` gives the widest that runs here.
#pragma once

#include <cstdint>

#include "core/runtime/backend.h"

namespace actuon::cpu {

enum class InstructionSet : std::uint8_t { Portable, Avx2, Avx512, Neon, NeonBf16 };

/// Null if this build or this processor lacks the instruction set.
const Backend* backend_for(InstructionSet set);

/// Of the widest, as `actuon_model_info.device` gives it.
const char* kernels_name();

/// Fills `bytes` with the scratch that each step has in the widest's memory plan, for tools.
/// `scratch` needs that backend's `scratch_bytes`.
Status find_step_scratch(const Program& program, int threads, std::span<std::size_t> bytes,
                         Arena scratch);

}  // namespace actuon::cpu
