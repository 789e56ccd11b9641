// A loop that appends new rows to the same prefix in each iteration gets one buffer for all its
// concatenations. A part may be only some columns of a step's result, as the values are of a merged
// projection. The step then writes all its columns there, and the buffer's rows are that much
// wider. A prefix that no step computes, such as a carried cache, is copied there once.
//
// Core orders steps as if they ran in turn, and that includes a write after a read. So it is enough
// that every reader of one iteration's rows comes before the next one's writers in `Graph::order`.
#include <algorithm>
#include <map>
#include <set>

#include "tools/compiler/passes/passes.h"
#include "tools/compiler/passes/patterns.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

constexpr const char* kPass = "share_prefixes";

/// A row of the buffer is at most this many times as wide as a row of the concatenations.
constexpr std::int64_t kMostWidening = 32;

/// Concatenations of one shape and one first part, in order.
using Family = std::vector<NodeId>;

std::vector<Family> find_families(const Graph& graph, std::span<const NodeId> order) {
  std::vector<Family> families;
  std::map<NodeId, std::size_t> by_prefix;
  for (const NodeId id : order) {
    const Node& node = graph[id];
    if (node.kind != NodeKind::Concatenate) {
      continue;
    }
    const auto [entry, is_new] = by_prefix.try_emplace(node.inputs[0].buffer, families.size());
    Family& family = is_new ? families.emplace_back() : families[entry->second];
    const Node& first = is_new ? node : graph[family.front()];
    if (node.inputs[0] == first.inputs[0] && node.shape == first.shape && node.axis == first.axis) {
      family.push_back(id);
    }
  }
  std::erase_if(families, [](const Family& family) { return family.size() < 2; });
  return families;
}

/// A part of a concatenation, as the same columns of each row of a step's result.
struct Part {
  NodeId owner = kNoBuffer;
  View operand;
  std::int64_t first_row = 0;  ///< In the concatenation.
  std::int64_t width = 0;      ///< Of the step's rows.
};

/// The prefix comes once. Nothing unless each part is of a step of its own that is free to move.
std::optional<std::vector<Part>> parts_of(const Graph& graph, const Family& family) {
  std::vector<Part> parts;
  std::set<NodeId> steps;
  for (const NodeId id : family) {
    const int axis = graph[id].axis;
    std::int64_t row = 0;
    for (const View& operand : graph[id].inputs) {
      const Node& step = graph.producer(operand);
      if (row > 0 || id == family.front()) {
        const std::int64_t width = element_count(step.shape) / operand.shape[axis];
        if (step.kind != NodeKind::Step || step.only_copies() ||
            step.storage.buffer != operand.buffer || !steps.insert(operand.buffer).second ||
            width * operand.shape[axis] != element_count(step.shape) ||
            sliced(operand, axis, 0, 1).end() > width) {
          return std::nullopt;
        }
        parts.push_back({id, operand, row, width});
      }
      row += operand.shape[axis];
    }
  }
  return parts;
}

/// Whether each iteration's rows have been read for the last time when the next one's are written.
bool takes_turns(const Graph& graph, std::span<const Part> suffixes,
                 std::span<const std::size_t> positions) {
  const auto last_read = [&](NodeId id) {
    std::size_t last = 0;
    for (const Use& use : graph[id].uses) {
      last = std::max(last, positions[use.node]);
    }
    return last;
  };
  NodeId iteration = kNoBuffer;
  std::size_t reads_end = 0;
  std::size_t earlier_reads_end = 0;
  for (const Part& part : suffixes) {
    if (part.owner != iteration) {
      iteration = part.owner;
      earlier_reads_end = reads_end;
    }
    if (positions[part.operand.buffer] < earlier_reads_end) {
      return false;
    }
    reads_end =
        std::max({reads_end, last_read(part.owner) + 1, last_read(part.operand.buffer) + 1});
  }
  return true;
}

struct Placement {
  NodeId node = kNoBuffer;
  NodeId owner = kNoBuffer;
  View storage;
};

struct Layout {
  Dims shape;  ///< [rows, pitch].
  std::vector<Placement> placements;
};

/// Lays the steps' rows over each other so that the columns which are concatenated coincide.
std::optional<Layout> layout_of(const Graph& graph, const Family& family,
                                std::span<const Part> parts) {
  const Node& first = graph[family.front()];
  const int axis = first.axis;
  std::int64_t column = 0;
  std::int64_t rest = 0;
  for (const Part& part : parts) {
    column = std::max(column, part.operand.offset);
    rest = std::max(rest, part.width - part.operand.offset);
  }
  const std::int64_t pitch = column + rest;
  Layout layout{{first.shape[axis], pitch}};
  if (element_count(layout.shape) >
      std::min(kMaxElements, kMostWidening * element_count(first.shape))) {
    return std::nullopt;
  }
  View whole{kNoBuffer, first.type, column, first.shape, first.inputs[0].strides};
  whole.strides[axis] = pitch;
  for (const NodeId id : family) {
    layout.placements.push_back({id, id, whole});
  }
  for (const Part& part : parts) {
    const Node& step = graph.producer(part.operand);
    const std::int64_t rows = part.operand.shape[axis];
    const std::int64_t offset = part.first_row * pitch + column - part.operand.offset;
    const std::optional<View> storage =
        reshaped({kNoBuffer, first.type, offset, {rows, part.width}, {pitch, 1}}, step.shape);
    if (!storage || !writes_well(step, *storage) ||
        composed(part.operand, *storage) != sliced(whole, axis, part.first_row, rows)) {
      return std::nullopt;
    }
    layout.placements.push_back({part.operand.buffer, part.owner, *storage});
  }
  return layout;
}

/// Every reader must find its operand in the buffer, and no step may read the buffer that it
/// writes.
bool suits_readers(const Graph& graph, const Layout& layout) {
  std::set<NodeId> members;
  for (const Placement& placement : layout.placements) {
    members.insert(placement.node);
  }
  return std::all_of(
      layout.placements.begin(), layout.placements.end(), [&](const Placement& each) {
        const std::vector<Use>& uses = graph[each.node].uses;
        return is_readable_in(graph, each.node, each.storage) &&
               std::none_of(uses.begin(), uses.end(), [&](const Use& use) {
                 const bool is_concatenated =
                     graph[each.node].kind == NodeKind::Step && graph[use.node].only_copies();
                 return members.contains(use.node) && !is_concatenated;
               });
      });
}

std::vector<std::size_t> positions_in(const Graph& graph, std::span<const NodeId> order) {
  std::vector<std::size_t> positions(graph.size());
  for (std::size_t position = 0; position < order.size(); ++position) {
    positions[order[position]] = position;
  }
  return positions;
}

/// Whether the prefix is an input or a concatenation, and longer than the rest, which steps compute
/// in turn. Those may later be placed in the buffer.
bool is_worth_a_copy(const Graph& graph, const Family& family,
                     std::span<const std::size_t> positions) {
  const Node& first = graph[family.front()];
  const NodeKind kind = graph.producer(first.inputs[0]).kind;
  if ((kind != NodeKind::Input && kind != NodeKind::Concatenate) ||
      2 * first.inputs[0].shape[first.axis] <= first.shape[first.axis]) {
    return false;
  }
  std::vector<Part> suffixes;
  for (const NodeId id : family) {
    for (const View& operand : std::span(graph[id].inputs).subspan(1)) {
      const Node& step = graph.producer(operand);
      if (step.kind != NodeKind::Step || step.only_copies()) {
        return false;
      }
      suffixes.push_back({id, operand});
    }
  }
  return takes_turns(graph, suffixes, positions);
}

/// Gives the concatenations that replace the family. They start with one copy of its prefix.
Result<Family> with_copied_prefix(Graph& graph, const Family& family) {
  ACTUON_ASSIGN(const View copy, graph.add_step(Copy{}, {graph[family.front()].inputs[0]}));
  Family replaced;
  for (const NodeId id : family) {
    std::vector<View> parts = graph[id].inputs;
    parts[0] = copy;
    const View whole = graph.add_concatenation(std::move(parts), graph[id].axis);
    graph.rewrite(kPass, id, whole);
    replaced.push_back(whole.buffer);
  }
  return replaced;
}

void place_with_copied_prefix(Graph& graph, const Family& family) {
  const Node& first = graph[family.front()];
  const NodeId buffer = graph.add_shared_buffer(first.type, first.shape);
  for (const NodeId id : family) {
    graph.place(kPass, id, id, graph.result_of(buffer));
  }
  graph.place(kPass, first.inputs[0].buffer, family.front(), first.destinations()[0]);
}

}  // namespace

Status share_prefixes(Graph& graph) {
  // The turns follow the graph's order, which a loop's methods do not keep.
  if (graph.loop()) {
    return ok();
  }
  std::vector<NodeId> order = graph.order();
  std::vector<std::size_t> positions = positions_in(graph, order);
  std::vector<Family> copied = find_families(graph, order);
  std::erase_if(copied,
                [&](const Family& each) { return !is_worth_a_copy(graph, each, positions); });
  // No rewrite may follow a placement.
  for (Family& family : copied) {
    ACTUON_ASSIGN(family, with_copied_prefix(graph, family));
  }
  for (const Family& family : copied) {
    place_with_copied_prefix(graph, family);
  }

  order = graph.order();
  positions = positions_in(graph, order);
  for (const Family& family : find_families(graph, order)) {
    const std::optional<std::vector<Part>> parts = parts_of(graph, family);
    if (!parts || !takes_turns(graph, std::span(*parts).subspan(1), positions)) {
      continue;
    }
    const std::optional<Layout> layout = layout_of(graph, family, *parts);
    if (layout && suits_readers(graph, *layout)) {
      const NodeId buffer = graph.add_shared_buffer(graph[family.front()].type, layout->shape);
      for (const Placement& placement : layout->placements) {
        graph.place(kPass, placement.node, placement.owner, in_buffer(placement.storage, buffer));
      }
    }
  }
  return ok();
}

}  // namespace actuon::compiler
