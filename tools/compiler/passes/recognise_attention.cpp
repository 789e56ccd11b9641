#include <cmath>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

/// The step behind `operand`, if nothing else uses it and `operand` reads it in its own order.
const Node* step_behind(const Graph& graph, const View& operand) {
  return operand.dense() && consumes_step(graph, operand) ? &graph.producer(operand) : nullptr;
}

bool is_bare_matmul(const Node& node) {
  return node.as<Matmul>() != nullptr && has_plain_epilogue(node) &&
         !node.inputs[Epilogue::kBias].present();
}

/// If `operand` is another tensor times a scalar, multiplies `scale` by that and gives the tensor.
std::optional<View> peel_scale(const Graph& graph, const View& operand, float& scale) {
  for (std::size_t slot = 0; slot < 2; ++slot) {
    const std::optional<Operation> operation = as_operation(graph.producer(operand), slot);
    if (!operation ||
        (operation->opcode != Opcode::Multiply && operation->opcode != Opcode::Divide)) {
      continue;
    }
    const std::optional<float> scalar = scalar_of(graph, operation->other);
    const std::optional<View> unscaled = composed(operand, operation->operand);
    if (!scalar || !unscaled || graph.producer(operand).uses.size() != 1) {
      continue;
    }
    const float product = operation->opcode == Opcode::Multiply ? scale * *scalar : scale / *scalar;
    if (std::isnormal(product) && product > 0) {
      scale = product;
      return unscaled;
    }
  }
  return std::nullopt;
}

View peel_scales(const Graph& graph, View operand, float& scale) {
  while (const std::optional<View> unscaled = peel_scale(graph, operand, scale)) {
    operand = *unscaled;
  }
  return operand;
}

/// scale * product + mask
struct Scores {
  const Node* product = nullptr;
  float scale = 1;
  View mask;
};

std::optional<Scores> match_scaled_product(const Graph& graph, const View& operand) {
  Scores scores;
  scores.product = step_behind(graph, peel_scales(graph, operand, scores.scale));
  if (scores.product == nullptr || !is_bare_matmul(*scores.product)) {
    return std::nullopt;
  }
  return scores;
}

std::optional<Scores> match_scores(const Graph& graph, const View& operand) {
  const Node* sum = step_behind(graph, operand);
  for (std::size_t slot = 0; sum != nullptr && slot < 2; ++slot) {
    const std::optional<Operation> operation = as_operation(*sum, slot);
    if (operation && operation->opcode == Opcode::Add) {
      if (std::optional<Scores> scores = match_scaled_product(graph, operation->operand)) {
        scores->mask = operation->other;
        return scores;
      }
    }
  }
  return match_scaled_product(graph, operand);
}

/// A mask that repeats over heads but not over the batch needs the two as separate axes.
std::optional<View> mask_by_head(const View& mask, const Dims& scores) {
  for (std::int64_t batch = 1; batch <= scores[0]; ++batch) {
    if (scores[0] % batch == 0) {
      if (const auto view = reshaped(mask, {batch, scores[0] / batch, scores[1], scores[2]})) {
        return view;
      }
    }
  }
  return std::nullopt;
}

/// Splitting an axis never needs a copy.
View by_head(const View& matrices, std::int64_t batch) {
  const Dims& shape = matrices.shape;
  return *reshaped(matrices, {batch, shape[0] / batch, shape[1], shape[2]});
}

Status recognise(Graph& graph, NodeId id) {
  const Node& weighted_sum = graph[id];
  if (!is_bare_matmul(weighted_sum)) {
    return ok();
  }
  const View& weights = weighted_sum.inputs[Matmul::kLeft];
  const Node* softmax = step_behind(graph, weights);
  if (softmax == nullptr || softmax->as<Softmax>() == nullptr ||
      softmax->shape[2] != weights.shape[2]) {
    return ok();
  }
  std::optional<Scores> scores = match_scores(graph, softmax->inputs.front());
  if (!scores || scores->product->shape != weights.shape) {
    return ok();
  }
  const std::optional<View> mask =
      scores->mask.present() ? mask_by_head(scores->mask, weights.shape) : View{};
  if (!mask) {
    return ok();
  }
  const std::int64_t batch = mask->present() ? mask->shape[0] : 1;
  const View query = peel_scales(graph, scores->product->inputs[Matmul::kLeft], scores->scale);
  const View key = peel_scales(graph, scores->product->inputs[Matmul::kRight], scores->scale);
  const View value = permuted(weighted_sum.inputs[Matmul::kRight], {0, 2, 1});
  ACTUON_ASSIGN(const View result, graph.add_step(Attention{scores->scale},
                                                  {by_head(query, batch), by_head(key, batch),
                                                   by_head(value, batch), *mask}));
  graph.rewrite("recognise_attention", id, *reshaped(result, weighted_sum.shape));
  return ok();
}

}  // namespace

Status recognise_attention(Graph& graph) {
  return visit_in_order(graph, recognise);
}

}  // namespace actuon::compiler
