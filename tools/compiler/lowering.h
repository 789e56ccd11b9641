// From a graph to the buffers and steps of core's Program.
#pragma once

#include <optional>
#include <vector>

#include "core/bundle/contents.h"
#include "tools/compiler/graph.h"

namespace actuon::compiler {

struct LoweredStep {
  Operator op;
  std::vector<View> inputs;
  View output;
};

/// A tap whose value is in a buffer once `step` has run.
struct LoweredTap : Tap {
  std::size_t step = 0;
};

/// The steps from `first` up to `end` repeat.
struct LoweredLoop {
  std::size_t first = 0;
  std::size_t end = 0;
  BufferId done = kNoBuffer;
  std::uint32_t most_runs = 1;
};

/// A program. It owns everything, and outlives its graph.
struct Lowered {
  std::vector<Buffer> buffers;        ///< The graph's inputs come first, in order.
  std::vector<SharedData> constants;  ///< By buffer; null for other kinds.
  /// Method by method, which is an order that runs.
  std::vector<LoweredStep> steps;
  std::size_t prompt_steps = 0;
  std::optional<LoweredLoop> loop;
  BufferId failures = kNoBuffer;    ///< The output buffer of the checks.
  View output;                      ///< All of the result's output buffer.
  std::vector<BufferId> carried;    ///< The output buffer of each carried value.
  std::vector<BufferId> residents;  ///< The state buffer of each that stays on the backend.
  Provenance provenance;
  std::vector<LoweredTap> taps;  ///< In the order of their steps.

  /// `data` is for a constant.
  BufferId add_buffer(BufferKind kind, DType type, const Dims& shape, SharedData data = nullptr);

  /// The steps as core takes them. They refer to this object.
  std::vector<Step> method_steps() const;
  /// Divides `method_steps()`. The prompt's method, if it has a step, is first.
  std::vector<Method> methods(std::span<const Step> all) const;
  /// When each of those runs.
  std::vector<ScheduleEntry> entries() const;
  const char* method_of(std::size_t step) const;
};

/// Lowers the nodes on which an output depends. If there are `prompt` inputs, what depends on no
/// others goes in a method of its own, and reaches the chunk's through state buffers.
Lowered lower(const Graph& graph, std::span<const NodeId> prompt = {});

/// Runs core's verifier. The result refers to the arguments.
Result<Program> verify_program(const Lowered& lowered, std::span<const Method> methods);

}  // namespace actuon::compiler
