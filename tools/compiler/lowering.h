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

/// A program of one method. It owns everything, and outlives its graph.
struct Lowered {
  std::vector<Buffer> buffers;        ///< The graph's inputs come first, in order.
  std::vector<SharedData> constants;  ///< By buffer; null for other kinds.
  std::vector<LoweredStep> steps;
  View output;                    ///< All of the result's output buffer.
  std::vector<BufferId> carried;  ///< The output buffer of each carried value.
  Provenance provenance;

  /// `data` is for a constant.
  BufferId add_buffer(BufferKind kind, DType type, const Dims& shape, SharedData data = nullptr);

  /// The steps as core takes them. They refer to this object.
  std::vector<Step> method_steps() const;
};

/// Lowers the nodes on which an output depends.
Lowered lower(const Graph& graph);

/// Runs core's verifier. The result refers to the arguments.
Result<Program> verify_program(const Lowered& lowered, const Method& method);

}  // namespace actuon::compiler
