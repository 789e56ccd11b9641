#pragma once

#include <cstddef>
#include <span>

#include "backends/cpu/context.h"
#include "core/memory/planner.h"
#include "core/runtime/backend.h"

namespace actuon::cpu {

/// What all of a model's policies share.
struct Model {
  Program program;
  BackendSettings settings;
  Machine machine;
  MemoryPlan memory;
  std::size_t thread_scratch_floats = 0;
  std::span<std::byte* const> constants;  ///< By buffer; null for the other kinds.
};

/// What `start_executor` takes from its arena.
std::size_t executor_bytes(const Model& model);

/// Touches all of the policy's memory, so that running it faults no page in.
Result<Executor*> start_executor(const Model& model, Arena& arena);

}  // namespace actuon::cpu
