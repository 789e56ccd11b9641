#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/passes/precision.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// Whether the step is linear in constants that have one run of elements for each output channel.
bool has_foldable_weights(const Graph& graph, const Node& node) {
  const bool one_matrix = node.as<Matmul>() != nullptr && node.shape[0] == 1;
  if (!one_matrix && node.as<Convolution>() == nullptr) {
    return false;
  }
  const View& bias = node.inputs[Epilogue::kBias];
  return has_plain_epilogue(node) && graph.is_constant(node.inputs[Convolution::kWeight]) &&
         (!bias.present() || graph.is_constant(bias));
}

bool is_scaling(Opcode opcode) {
  return opcode == Opcode::Multiply || opcode == Opcode::Divide;
}

float apply(Opcode opcode, float value, float constant) {
  switch (opcode) {
    case Opcode::Add:
      return value + constant;
    case Opcode::Subtract:
      return value - constant;
    case Opcode::Multiply:
      return value * constant;
    default:
      return value / constant;
  }
}

/// Applies each channel's constant to its run of `values`. False if a result is not finite: an
/// infinite weight gives NaN where the original gave infinity.
bool apply_by_channel(Opcode opcode, std::span<float> values, std::span<const float> constants) {
  const std::size_t run = values.size() / constants.size();
  for (std::size_t channel = 0; channel < constants.size(); ++channel) {
    for (float& value : values.subspan(channel * run, run)) {
      value = apply(opcode, value, constants[channel]);
    }
  }
  return std::all_of(values.begin(), values.end(),
                     [](float value) { return std::isfinite(value); });
}

/// Whether the same constant scales the result of every step that reads the layer's weight. If each
/// iteration of a loop has a scale of its own, each would need a weight of its own.
bool is_always_scaled(const Graph& graph, const Node& layer, const Operation& scaling) {
  const auto scales = [&](const Use& use) {
    const std::optional<Operation> operation = as_operation(graph[use.node], use.slot);
    return operation && operation->opcode == scaling.opcode &&
           operation->other.buffer == scaling.other.buffer &&
           operation->other.offset == scaling.other.offset;
  };
  const std::vector<Use>& readers = graph.producer(layer.inputs[Convolution::kWeight]).uses;
  return std::all_of(readers.begin(), readers.end(), [&](const Use& reader) {
    const Node& node = graph[reader.node];
    return node.inputs[reader.slot] != layer.inputs[Convolution::kWeight] ||
           (node.uses.size() == 1 && scales(node.uses.front()));
  });
}

/// What is settled once for all the steps that read a weight.
struct SharedWeight {
  bool is_always_scaled = false;
  /// The last scale that was folded in, and the weight that it gave.
  Opcode opcode = Opcode::Multiply;
  View channels;
  View scaled;
};

using SharedWeights = ViewMap<SharedWeight>;

bool may_take_scale(const Graph& graph, const Node& layer, const Operation& scaling,
                    SharedWeights& weights) {
  const auto [entry, is_new] = weights.try_emplace(layer.inputs[Convolution::kWeight]);
  if (is_new) {
    entry->second.is_always_scaled = is_always_scaled(graph, layer, scaling);
  }
  return entry->second.is_always_scaled;
}

std::optional<View> scaled_weight(Graph& graph, const View& weight, Opcode opcode,
                                  const View& channels, SharedWeights& weights) {
  SharedWeight& shared = weights[weight];
  if (shared.opcode == opcode && shared.channels == channels && graph.is_constant(shared.scaled)) {
    return shared.scaled;
  }
  SharedData scaled = scaled_data(data_of(graph, weight), opcode, floats_of(graph, channels));
  if (find_element(*scaled, [](float value) { return !std::isfinite(value); })) {
    return std::nullopt;
  }
  shared = {true, opcode, channels, graph.add_constant(weight.shape, std::move(scaled))};
  return shared.scaled;
}

/// The inputs of `layer` with the operation folded in, if it can be.
std::optional<std::vector<View>> folded_inputs(Graph& graph, const Node& layer, Opcode opcode,
                                               const View& channels, SharedWeights& weights) {
  static_assert(+Matmul::kRight == +Convolution::kWeight);
  std::vector<View> inputs = layer.inputs;
  View& weight = inputs[Convolution::kWeight];
  View& bias = inputs[Epilogue::kBias];
  const bool scales = is_scaling(opcode);

  const std::vector<float> constants = floats_of(graph, channels);
  std::vector<float> biases =
      bias.present() ? floats_of(graph, bias) : std::vector<float>(constants.size());
  if (!apply_by_channel(opcode, biases, constants)) {
    return std::nullopt;
  }
  if (scales) {
    const std::optional<View> scaled = scaled_weight(graph, weight, opcode, channels, weights);
    if (!scaled) {
      return std::nullopt;
    }
    weight = *scaled;
  }
  if (!scales || bias.present()) {
    bias = add_floats(graph, channels.shape, biases);
  }
  return inputs;
}

Status fold(Graph& graph, NodeId id, bool may_scale, SharedWeights& weights) {
  for (std::size_t slot = 0; slot < 2; ++slot) {
    const std::optional<Operation> operation = as_operation(graph[id], slot);
    if (!operation || operation->opcode > Opcode::Divide || !graph.is_constant(operation->other) ||
        !consumes_step(graph, operation->operand)) {
      continue;
    }
    const Node& layer = graph.producer(operation->operand);
    if (!has_foldable_weights(graph, layer) ||
        (is_scaling(operation->opcode) &&
         !(may_scale && may_take_scale(graph, layer, *operation, weights)))) {
      continue;
    }
    const std::optional<View> other = aligned(operation->other, operation->operand, layer.shape);
    const std::optional<View> channels = other ? per_channel(*other) : std::nullopt;
    std::optional<std::vector<View>> inputs =
        channels ? folded_inputs(graph, layer, operation->opcode, *channels, weights)
                 : std::nullopt;
    if (inputs) {
      ACTUON_ASSIGN(const View result, graph.add_step(layer.op, std::move(*inputs)));
      graph.rewrite("fold_scale_and_shift", id, in_buffer(operation->operand, result.buffer));
      break;
    }
  }
  return ok();
}

}  // namespace

Status fold_scale_and_shift(Graph& graph) {
  // Robot units can be of any size: a spread of millimetres would make float16 weights subnormal.
  const bool rounds_weights = graph.product_type() != DType::F32;
  const std::vector<bool> exact = exact_results(graph);
  SharedWeights weights;
  for (const NodeId id : graph.order()) {
    ACTUON_TRY(fold(graph, id, !(rounds_weights && exact[id]), weights));
  }
  return ok();
}

}  // namespace actuon::compiler
