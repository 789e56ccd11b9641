// The compiler's form of a method.
//
// Each node's result is a row-major tensor, and each operand is a strided view of one: a View
// whose `buffer` is a node. A graph can be lowered and run before, between and after any passes.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "core/program/schema.h"
#include "tools/compiler/constant_data.h"
#include "tools/compiler/lineage.h"

namespace actuon::compiler {

using NodeId = BufferId;

enum class NodeKind : std::uint8_t {
  Input,
  Constant,
  Step,         ///< One of core's operators.
  Concatenate,  ///< Its inputs side by side along `axis`.
  Output,       ///< Its one input, in an output buffer of the method.
  Shared,       ///< A buffer in which other nodes are kept, some of them in turn. Never an operand.
  Removed,
};

/// How the weights of matmuls and the tables of gathers are stored.
enum class WeightFormat : std::uint8_t {
  Float,
  Int8,  ///< As bytes and scales, wherever those express the values.
};

struct Use {
  NodeId node = kNoBuffer;
  std::size_t slot = 0;
  bool operator==(const Use&) const = default;
};

/// A value of the traced graph, followed through the passes so that it can be found in the program.
struct Tap {
  std::uint32_t number = 0;  ///< The caller's.
  View value;                ///< In the traced shape.
};

struct Node {
  NodeKind kind = NodeKind::Removed;
  DType type = DType::F32;
  Dims shape;
  std::vector<View> inputs;  ///< Canonical. A step has one for each slot, absent ones included.
  Operator op;               ///< Of a step.
  int axis = 0;              ///< Of a concatenation.
  SharedData data;           ///< Of a constant.
  View storage;           ///< Where the result is kept: all of this node, or a part of a later one.
  std::vector<Use> uses;  ///< In no useful order.
  /// By slot: where that use stands among the producer's, of which a weight may have thousands.
  std::vector<std::uint32_t> use_places;
  Lineage origin;
  std::vector<Tap> taps;  ///< Those that lie in its result.

  /// The attributes, if this is a step of that operator; otherwise null.
  template <typename Attributes>
  const Attributes* as() const {
    return kind == NodeKind::Step ? std::get_if<Attributes>(&op) : nullptr;
  }

  /// Whether the node only moves its inputs, each to one of `destinations`.
  bool only_copies() const;
  /// The part of `storage` that each input fills.
  std::vector<View> destinations() const;
};

struct Replacement {
  NodeId node = kNoBuffer;
  /// Of the node's shape, and not depending on the node. Absent if nothing uses the node.
  View value;
};

/// Steps that run again and again, until `done` is not 0. To the passes, its variables are so many
/// inputs and outputs; each has one buffer in the program.
struct Loop {
  struct Variable {
    NodeId initial = kNoBuffer;  ///< An output: what the first run finds.
    NodeId current = kNoBuffer;  ///< An input: what a run finds.
    NodeId next = kNoBuffer;     ///< An output: what a run leaves.
    NodeId last = kNoBuffer;     ///< An input: what the last run left.
  };
  std::vector<Variable> variables;
  NodeId done = kNoBuffer;  ///< An output.
  std::uint32_t most_runs = 1;
};

/// The same as values, with an entry in each list for each variable. There is no loop without
/// `done`.
struct LoopValues {
  std::vector<View> initial, current, next, last;
  View done;
  std::uint32_t most_runs = 1;
};

/// A carried tensor that stays on the backend. It too has one buffer in the program.
struct Resident {
  NodeId current = kNoBuffer;  ///< An input: what a chunk finds.
  NodeId next = kNoBuffer;     ///< An output: what it leaves.
};

struct ResidentValues {
  View current, next;
};

/// What a chunk gives beside its result.
struct SideResults {
  std::span<const View> carried;  ///< What it leaves for the next chunk.
  View failures;                  ///< The values of the checks, if there are any.
  LoopValues loop;
  std::span<const ResidentValues> residents;
};

class Graph {
 public:
  /// Nodes added from now on come from `source`, until `finish`. Needed before the first node.
  /// If it adds no step, it has the fate that it came with, or else was folded by "build".
  SourceId begin_source(Source source);
  /// Likewise, for a source that was begun before.
  Status resume_source(SourceId source);

  // Each gives the whole of the new node's result. References to nodes stay valid.
  View add_input(DType type, const Dims& shape);
  /// An input that a loop's variable or a resident tensor supplies, and the host does not.
  View add_variable(DType type, const Dims& shape);
  View add_constant(DType type, const Dims& shape, Bytes data);
  View add_constant(const Dims& shape, SharedData data);
  Result<View> add_step(const Operator& op, std::vector<View> inputs);
  /// The parts must have one type, and differ in shape along `axis` alone.
  View add_concatenation(std::vector<View> parts, int axis);

  /// A pass that computes the value no more, or only a part of it, loses the tap.
  void add_tap(const Tap& tap);

  /// Names the results. Passes run after this.
  void finish(const View& result, DType product_type, const SideResults& side = {});

  /// The only way to replace or remove a node.
  ///
  /// The users of each node read its replacement instead, through a copy where strides cannot
  /// express that. The nodes, and all that only they used, are removed. Their sources pass to the
  /// replacements; they count as folded if that is a constant, and as dead if there is none.
  /// Those of a view of an input or a concatenation pass to the view's users.
  void rewrite(const char* pass, std::span<const Replacement> replacements);
  void rewrite(const char* pass, NodeId node, const View& value);

  /// Keeps the result of `node` in `storage`, a part of `owner`'s, so that `owner` need not copy
  /// it. The node takes on the owner's sources. No rewrite may follow.
  void place(const char* pass, NodeId node, NodeId owner, const View& storage);

  /// Changes how a resident tensor is stored, or a variable whose last value nothing reads. `nodes`
  /// are its input and outputs. The caller then retypes the steps that read it, and gives its
  /// outputs operands of that type.
  void retype_state(const char* pass, std::span<const NodeId> nodes, DType type);
  /// `value` holds the same as the output's operand, in the output's type.
  void convert_output(NodeId output, const View& value);

  /// A buffer to place nodes in, which is no result itself.
  NodeId add_shared_buffer(DType type, const Dims& shape);

  const Node& operator[](NodeId node) const { return nodes_[node]; }
  /// The node that `operand` reads.
  const Node& producer(const View& operand) const { return nodes_[operand.buffer]; }
  bool is_constant(const View& operand) const;
  View result_of(NodeId node) const;

  /// The float type that the factors of matmul, convolution and attention are to have. They are
  /// float32 until `assign_types` runs.
  DType product_type() const { return product_type_; }

  WeightFormat weight_format() const { return weight_format_; }
  void set_weight_format(WeightFormat format) { weight_format_ = format; }

  /// Removed nodes included.
  std::size_t size() const { return nodes_.size(); }
  /// The nodes on which an output depends, each after its inputs. The result's output is last.
  std::vector<NodeId> order() const;
  /// In the order of their adding, removed ones included.
  const std::vector<NodeId>& inputs() const { return inputs_; }
  /// All of them. That of the result is last.
  const std::vector<NodeId>& outputs() const { return outputs_; }
  /// The outputs of the carried values, in order.
  const std::vector<NodeId>& carried() const { return carried_; }
  const std::vector<Resident>& residents() const { return residents_; }
  /// The output of the checks, or `kNoBuffer`.
  NodeId failures() const { return failures_; }
  const std::optional<Loop>& loop() const { return loop_; }
  const std::vector<Source>& sources() const { return sources_; }

 private:
  Lineage current_origin() const;
  Turn turn_of(const char* pass);
  View add(Node node);
  NodeId add_output(const View& value);
  void add_use(const Use& use);
  void remove_use(const Use& use);
  std::vector<NodeId> redirect_uses(const Replacement& replacement);
  void move_taps(const Replacement& replacement);
  void remove_unused(NodeId first, Lineage& removed);
  std::vector<NodeId> find_order() const;
  void record_fate(const Lineage& origin, Fate fate, const char* pass);

  std::deque<Node> nodes_;
  std::vector<NodeId> inputs_;
  std::vector<NodeId> outputs_;
  std::vector<NodeId> carried_;
  std::vector<Resident> residents_;
  NodeId failures_ = kNoBuffer;
  std::optional<Loop> loop_;
  mutable std::vector<NodeId> order_;  ///< Empty if the graph has changed since it was asked for.
  DType product_type_ = DType::F32;
  WeightFormat weight_format_ = WeightFormat::Float;
  std::vector<Source> sources_;
  SourceId current_source_ = 0;
  Turn turn_;  ///< The latest.
};

}  // namespace actuon::compiler
