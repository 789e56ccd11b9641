#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "store_as_bytes";

struct ByteMatrix {
  View bytes;   ///< Of the matrix's shape.
  View scales;  ///< [rows]
};

/// The byte form of each matrix that has one. All who read one view share it.
class ByteMatrices {
 public:
  /// `operand` is [batch, rows, depth].
  std::optional<ByteMatrix> of(Graph& graph, const View& operand) {
    if (!graph.is_constant(operand) || operand.type != DType::F32 || operand.strides[0] != 0) {
      return std::nullopt;
    }
    const auto [entry, is_new] = known_.try_emplace(operand);
    if (is_new) {
      entry->second = add(graph, operand);
    }
    return entry->second;
  }

 private:
  static std::optional<ByteMatrix> add(Graph& graph, const View& operand) {
    const View matrix = sliced(operand, 0, 0, 1);
    // A scale is no smaller than the few values that it would serve.
    if (matrix.shape[2] <= std::int64_t{sizeof(float)}) {
      return std::nullopt;
    }
    SharedData data = data_of(graph, matrix);
    std::optional<std::vector<float>> scales = byte_scales(*data, matrix.shape[2]);
    if (!scales) {
      return std::nullopt;
    }
    const View scale_view = add_floats(graph, {matrix.shape[1]}, *scales);
    const View bytes =
        graph.add_constant(matrix.shape, byte_data(std::move(data), std::move(*scales)));
    return ByteMatrix{*expanded(bytes, operand.shape), scale_view};
  }

  ViewMap<std::optional<ByteMatrix>> known_;
};

Status convert_product(Graph& graph, NodeId id, ByteMatrices& matrices) {
  const Node& node = graph[id];
  const std::optional<ByteMatrix> matrix = matrices.of(graph, node.inputs[Matmul::kRight]);
  if (!matrix) {
    return ok();
  }
  std::vector<View> inputs = node.inputs;
  inputs[Matmul::kRight] = matrix->bytes;
  inputs.push_back(matrix->scales);
  ACTUON_ASSIGN(const View result, graph.add_step(node.op, std::move(inputs)));
  graph.rewrite(kPass, id, result);
  return ok();
}

/// `(bytes - zero) * scales`.
Pointwise dequantising() {
  return {.code = {{{Opcode::Input, 0},
                    {.opcode = Opcode::Constant, .constant = Matmul::kByteOfZero},
                    {Opcode::Subtract, 0, 1},
                    {Opcode::Input, 1},
                    {Opcode::Multiply, 2, 3}}},
          .length = 5};
}

Status convert_lookup(Graph& graph, NodeId id, ByteMatrices& matrices) {
  const Node& node = graph[id];
  const View& indices = node.inputs[Gather::kIndices];
  const bool takes_whole_rows = indices.strides[2] == 0;
  const std::optional<ByteMatrix> table =
      takes_whole_rows ? matrices.of(graph, node.inputs[Gather::kData]) : std::nullopt;
  if (!table) {
    return ok();
  }
  const std::int64_t rows = table->scales.shape[0];
  const View column = *expanded(*reshaped(table->scales, {rows, 1}), {node.shape[0], rows, 1});
  ACTUON_ASSIGN(const View bytes, graph.add_step(Gather{}, {table->bytes, indices}));
  ACTUON_ASSIGN(const View scales, graph.add_step(Gather{}, {column, sliced(indices, 2, 0, 1)}));
  ACTUON_ASSIGN(const View result,
                graph.add_step(dequantising(), {bytes, *expanded(scales, node.shape)}));
  graph.rewrite(kPass, id, result);
  return ok();
}

}  // namespace

Status store_as_bytes(Graph& graph) {
  if (graph.weight_format() != WeightFormat::Int8) {
    return ok();
  }
  ByteMatrices matrices;
  for (const NodeId id : graph.order()) {
    if (graph[id].as<Matmul>() != nullptr) {
      ACTUON_TRY(convert_product(graph, id, matrices));
    } else if (graph[id].as<Gather>() != nullptr) {
      ACTUON_TRY(convert_lookup(graph, id, matrices));
    }
  }
  return ok();
}

}  // namespace actuon::compiler
