#include "tools/compiler/passes/side_by_side.h"

#include <algorithm>
#include <unordered_map>

#include "tools/compiler/constants.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr int kWeightSlot = Matmul::kRight;
static_assert(kWeightSlot == Norm::kScale);

bool same_constants(const Graph& graph, const Siblings& left, const Siblings& right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(), [&](NodeId a, NodeId b) {
    return graph[a].inputs[kWeightSlot] == graph[b].inputs[kWeightSlot] &&
           graph[a].inputs[Epilogue::kBias] == graph[b].inputs[Epilogue::kBias];
  });
}

std::size_t hash_of_constants(const Graph& graph, const Siblings& siblings) {
  std::size_t hash = 0;
  for (const NodeId id : siblings) {
    hash = mixed(mixed(hash, ViewHash()(graph[id].inputs[kWeightSlot])),
                 ViewHash()(graph[id].inputs[Epilogue::kBias]));
  }
  return hash;
}

/// The sets, gathered by their constants.
std::vector<std::vector<Siblings>> families_of(const Graph& graph, std::span<const Siblings> sets) {
  std::vector<std::vector<Siblings>> families;
  std::unordered_map<std::size_t, std::vector<std::size_t>> by_hash;
  for (const Siblings& set : sets) {
    std::vector<std::size_t>& known = by_hash[hash_of_constants(graph, set)];
    const auto family = std::find_if(known.begin(), known.end(), [&](std::size_t index) {
      return same_constants(graph, families[index].front(), set);
    });
    if (family == known.end()) {
      known.push_back(families.size());
      families.push_back({set});
    } else {
      families[*family].push_back(set);
    }
  }
  return families;
}

JoinedConstants join_constants(Graph& graph, const Siblings& siblings) {
  std::vector<View> weights;
  std::vector<float> biases;
  bool biased = false;
  for (const NodeId id : siblings) {
    const View& bias = graph[id].inputs[Epilogue::kBias];
    const std::vector<float> values =
        bias.present() ? floats_of(graph, bias) : std::vector<float>(graph[id].shape[2]);
    weights.push_back(graph[id].inputs[kWeightSlot]);
    biases.insert(biases.end(), values.begin(), values.end());
    biased = biased || bias.present();
  }
  const int column_axis = graph[siblings.front()].as<Matmul>() != nullptr ? 1 : 0;
  return {add_concatenated_constant(graph, weights, column_axis),
          biased ? add_floats(graph, {std::ssize(biases)}, biases) : View{}};
}

void replace_by_columns(Graph& graph, const char* pass, const Siblings& siblings,
                        const View& whole) {
  std::vector<Replacement> replacements;
  std::int64_t start = 0;
  for (const NodeId id : siblings) {
    replacements.push_back({id, sliced(whole, 2, start, graph[id].shape[2])});
    start += graph[id].shape[2];
  }
  graph.rewrite(pass, replacements);
}

}  // namespace

bool can_stand_side_by_side(const Graph& graph, NodeId id) {
  const Node& node = graph[id];
  if ((node.as<Matmul>() == nullptr && node.as<Norm>() == nullptr) || node.shape[0] != 1) {
    return false;
  }
  const View& bias = node.inputs[Epilogue::kBias];
  if (!graph.is_constant(node.inputs[kWeightSlot]) ||
      (bias.present() && !graph.is_constant(bias)) || node.inputs[Epilogue::kGate].present() ||
      node.inputs[Epilogue::kResidual].present()) {
    return false;
  }
  const Dims wider{1, node.shape[1], node.shape[2] + 1};
  return is_readable_in(graph, id, sliced(dense_view(id, node.type, wider), 2, 0, node.shape[2]));
}

bool owns_weight(const Graph& graph, NodeId id) {
  return graph.producer(graph[id].inputs[kWeightSlot]).uses.size() == 1;
}

Result<bool> join_siblings(Graph& graph, const char* pass, std::span<const Siblings> sets,
                           Join join) {
  bool joined_any = false;
  for (const std::vector<Siblings>& family : families_of(graph, sets)) {
    const Siblings& first = family.front();
    if (family.size() == 1 && !std::all_of(first.begin(), first.end(),
                                           [&](NodeId id) { return owns_weight(graph, id); })) {
      continue;
    }
    const JoinedConstants constants = join_constants(graph, first);
    for (const Siblings& siblings : family) {
      ACTUON_ASSIGN(const View whole, join(graph, siblings, constants));
      replace_by_columns(graph, pass, siblings, whole);
    }
    joined_any = true;
  }
  return joined_any;
}

}  // namespace actuon::compiler
