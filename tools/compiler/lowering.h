// From a graph to the buffers and steps of core's Program.
#pragma once

#include <vector>

#include "core/program/program.h"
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

/// A program. It owns everything, and outlives its graph.
struct Lowered {
  std::vector<Buffer> buffers;        ///< The graph's inputs come first, in order.
  std::vector<SharedData> constants;  ///< By buffer; null for other kinds.
  /// Those of the prompt's method and then those of the chunk's, which is an order that runs.
  std::vector<LoweredStep> steps;
  std::size_t prompt_steps = 0;
  View output;                    ///< All of the result's output buffer.
  std::vector<BufferId> carried;  ///< The output buffer of each carried value.
  Provenance provenance;
  std::vector<LoweredTap> taps;  ///< In the order of their steps.

  /// `data` is for a constant.
  BufferId add_buffer(BufferKind kind, DType type, const Dims& shape, SharedData data = nullptr);

  /// The steps as core takes them. They refer to this object.
  std::vector<Step> method_steps() const;
  /// Divides `method_steps()`. The chunk's method is last, after the prompt's if that has a step.
  std::vector<Method> methods(std::span<const Step> all) const;
  const char* method_of(std::size_t step) const;
};

/// Lowers the nodes on which an output depends. If there are `prompt` inputs, what depends on no
/// others goes in a method of its own, and reaches the chunk's through state buffers.
Lowered lower(const Graph& graph, std::span<const NodeId> prompt = {});

/// Runs core's verifier. The result refers to the arguments.
Result<Program> verify_program(const Lowered& lowered, std::span<const Method> methods);

}  // namespace actuon::compiler
