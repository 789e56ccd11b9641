#include <bit>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

std::size_t hash_of(const Node& node) {
  if (node.kind == NodeKind::Constant) {
    return node.data->hash();
  }
  std::size_t hash = node.op.index();
  for (const View& input : node.inputs) {
    hash = mixed(hash, ViewHash()(input));
  }
  if (const auto* expression = node.as<Pointwise>()) {
    for (const Instruction& instruction : expression->instructions()) {
      hash = mixed(mixed(hash, static_cast<std::uint64_t>(instruction.opcode)),
                   std::bit_cast<std::uint32_t>(instruction.constant));
    }
  }
  return hash;
}

/// Constants may differ in shape, since operands address their elements.
bool same_result(const Node& left, const Node& right) {
  if (left.kind != right.kind || left.type != right.type) {
    return false;
  }
  if (left.kind == NodeKind::Constant) {
    return same_elements(*left.data, *right.data);
  }
  return left.op == right.op && left.axis == right.axis && left.inputs == right.inputs;
}

/// A set of nodes by their results. One flat table is several times faster than a node for each.
class Results {
 public:
  explicit Results(std::size_t most) : entries_(2 * most + 1) {}

  /// The first node to be given that has this one's result, which may be itself.
  NodeId first_like(const Graph& graph, NodeId id) {
    // Neighbouring nodes have neighbouring hashes, which would crowd together.
    constexpr std::uint64_t kScatter = 0x9e3779b97f4a7c15;
    const auto hash = static_cast<std::uint32_t>(hash_of(graph[id]) * kScatter >> 32);
    for (std::size_t place = hash;; ++place) {
      Entry& entry = entries_[place % entries_.size()];
      if (entry.node == kNoBuffer) {
        entry = {hash, id};
        return id;
      }
      if (entry.hash == hash && same_result(graph[entry.node], graph[id])) {
        return entry.node;
      }
    }
  }

 private:
  struct Entry {
    std::uint32_t hash = 0;
    NodeId node = kNoBuffer;
  };
  std::vector<Entry> entries_;
};

}  // namespace

Status remove_repeated(Graph& graph) {
  const std::vector<NodeId> order = graph.order();
  Results results(order.size());
  for (const NodeId id : order) {
    const Node& node = graph[id];
    if (node.kind == NodeKind::Input || node.kind == NodeKind::Output) {
      continue;
    }
    if (const NodeId twin = results.first_like(graph, id); twin != id) {
      graph.rewrite("remove_repeated", id, dense_view(twin, node.type, node.shape));
    }
  }
  return ok();
}

}  // namespace actuon::compiler
