#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr Instruction kChoice{.opcode = Opcode::Select, .left = 0, .right = 1, .condition = 2};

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
  /// If set, `mask` holds truth values, and this expression gives what is to be added for each.
  std::optional<Pointwise> addend;
};

std::optional<Scores> match_scaled_product(const Graph& graph, const View& operand) {
  Scores scores;
  scores.product = step_behind(graph, peel_scales(graph, operand, scores.scale));
  if (scores.product == nullptr || !is_bare_matmul(*scores.product)) {
    return std::nullopt;
  }
  return scores;
}

/// Adding the lowest float gives that float, whatever the score. So a row that is wholly masked
/// weighs its keys alike, as it does when they are all replaced by one finite `fill`. Unlike the
/// choice, the sum does not hide a masked score that is NaN.
Pointwise addend_for(float fill, std::size_t scores_slot) {
  Pointwise addend{.code = {{{}, {}, {Opcode::Input, 0}, kChoice}}, .length = 4};
  addend.code[1 - scores_slot].constant = std::min(fill, std::numeric_limits<float>::lowest());
  return addend;
}

/// The scores, if the node chooses between them and a huge negative number.
std::optional<Scores> match_choice(const Graph& graph, const Node& node) {
  const auto* expression = node.as<Pointwise>();
  const Pointwise plain{
      .code = {{{Opcode::Input, 0}, {Opcode::Input, 1}, {Opcode::Input, 2}, kChoice}}, .length = 4};
  for (std::size_t slot = 0; expression != nullptr && *expression == plain && slot < 2; ++slot) {
    const std::optional<float> fill = scalar_of(graph, node.inputs[1 - slot]);
    std::optional<Scores> scores = match_scaled_product(graph, node.inputs[slot]);
    if (scores && fill && *fill <= kMasked) {
      scores->mask = node.inputs[kChoice.condition];
      scores->addend = addend_for(*fill, slot);
      return scores;
    }
  }
  return std::nullopt;
}

std::optional<Scores> match_scores(const Graph& graph, const View& operand) {
  const Node* sum = step_behind(graph, operand);
  if (const auto scores = sum != nullptr ? match_choice(graph, *sum) : std::nullopt) {
    return scores;
  }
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

/// Splitting an axis never needs a copy.
View by_head(const View& matrices, std::int64_t batch) {
  const Dims& shape = matrices.shape;
  return *reshaped(matrices, {batch, shape[0] / batch, shape[1], shape[2]});
}

/// Reads past the copies that joined the batch and the heads. One that repeats heads is left for
/// `group_heads`.
View before_copies(const Graph& graph, View heads) {
  while (graph.producer(heads).as<Copy>() != nullptr) {
    const std::optional<View> source = composed(heads, graph.producer(heads).inputs.front());
    if (!source || without_broadcast(*source) != *source) {
      break;
    }
    heads = *source;
  }
  return heads;
}

/// Attention's operands, with the matrices split into a batch and heads so as to need the fewest
/// copies. A mask that repeats over heads but not over the batch leaves no choice.
std::optional<std::vector<View>> operands_of(const Graph& graph, std::span<const View> factors,
                                             const View& mask, const Dims& scores) {
  std::optional<std::vector<View>> best;
  std::size_t fewest = factors.size() + 1;
  for (std::int64_t batch = 1; batch <= scores[0] && fewest > 0; ++batch) {
    if (scores[0] % batch != 0) {
      continue;
    }
    std::vector<View> operands;
    std::size_t copies = 0;
    for (const View& factor : factors) {
      operands.push_back(before_copies(graph, by_head(factor, batch)));
      copies += graph.producer(operands.back()).as<Copy>() != nullptr ? 1 : 0;
    }
    const std::optional<View> split =
        mask.present() ? reshaped(mask, {batch, scores[0] / batch, scores[1], scores[2]}) : View{};
    if (split && copies < fewest) {
      operands.push_back(*split);
      best = std::move(operands);
      fewest = copies;
    }
  }
  return best;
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
  const View query = peel_scales(graph, scores->product->inputs[Matmul::kLeft], scores->scale);
  const View key = peel_scales(graph, scores->product->inputs[Matmul::kRight], scores->scale);
  const View value = permuted(weighted_sum.inputs[Matmul::kRight], {0, 2, 1});
  std::optional<std::vector<View>> operands =
      operands_of(graph, std::array{query, key, value}, scores->mask, weights.shape);
  if (!operands) {
    return ok();
  }
  if (scores->addend) {
    // Layers with one mask build the same step here, of which `remove_repeated` keeps one.
    View& mask = (*operands)[Attention::kMask];
    ACTUON_ASSIGN(const View addends, graph.add_step(*scores->addend, {without_broadcast(mask)}));
    mask = *expanded(addends, mask.shape);
  }
  ACTUON_ASSIGN(const View result, graph.add_step(Attention{scores->scale}, std::move(*operands)));
  graph.rewrite("recognise_attention", id, *reshaped(result, weighted_sum.shape));
  return ok();
}

}  // namespace

Status recognise_attention(Graph& graph) {
  return visit_in_order(graph, recognise);
}

}  // namespace actuon::compiler
