#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/memory/arena.h"
#include "core/program/program.h"

namespace actuon {

enum class StepOrder : std::uint8_t {
  Sequential,  ///< Each step ends before the next begins.
  Concurrent,  ///< A step waits only for its dependencies.
};

struct PlanRequest {
  StepOrder order = StepOrder::Sequential;
  std::size_t alignment = Arena::kAlignment;  ///< Of every offset. A power of two.
  /// Bytes that each step needs while it runs, over all methods in order. Empty means none.
  std::span<const std::size_t> step_scratch;
};

/// Where everything but the constants lives within one policy's block.
///
/// The block holds the inputs, then the outputs, then the state, each kind in one stretch; then the
/// activations and step scratch, which share bytes wherever the steps' order already allows it.
struct MemoryPlan {
  struct Stretch {
    std::size_t offset = 0;
    std::size_t bytes = 0;
  };
  std::span<const std::size_t> buffer_offsets;   ///< By buffer; 0 for a constant.
  std::span<const std::size_t> scratch_offsets;  ///< By step, over all methods in order.
  Stretch inputs;
  Stretch outputs;
  Stretch state;
  std::size_t bytes = 0;
};

/// Lays out `program`, the same way every time. The plan's tables come from `arena`, which needs
/// `plan_bytes(program)`; `scratch` needs `planner_scratch_bytes(program)`. The two must not
/// overlap.
Result<MemoryPlan> plan_memory(const Program& program, const PlanRequest& request, Arena& arena,
                               Arena scratch);
std::size_t plan_bytes(const Program& program);
std::size_t planner_scratch_bytes(const Program& program);

}  // namespace actuon
