// Builds a graph from operations in PyTorch's shapes and axis order.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "core/bundle/contents.h"
#include "tools/compiler/graph.h"

namespace actuon::compiler {

/// All of a node's result, row-major. A default one is an absent optional argument.
using Value = View;

/// A value is row-major, so it takes any shape of its element count. An absent one stays absent.
Value with_shape(const Value& value, const Dims& shape);

struct Feature {
  std::string name;
  InputKind kind = InputKind::Vector;
  PixelFormat format = PixelFormat::None;
  Dims shape;  ///< Of one tick.
  std::uint32_t history = 1;
  std::vector<std::string> names;  ///< Of each element of a vector with one axis, or none.

  /// Valid while `names` stays as it is.
  std::vector<const char*> name_pointers() const;
};

/// What a chunk reads beside the features. Each buffer is a place among the graph's inputs.
struct Episode {
  struct Tensor {
    std::string name;
    BufferId buffer = kNoBuffer;
  };
  std::vector<Draw> draws;
  BufferId key = kNoBuffer;
  BufferId supplied = kNoBuffer;
  std::vector<Tensor> carried;
  PromptInputs prompt;
  /// The prompt holds the state, so nothing that is computed from it outlasts a chunk.
  bool prompt_changes_every_chunk = false;
  GuidanceInputs guidance;
  BufferId hints = kNoBuffer;
  std::vector<std::string> reasons;  ///< Of each check.
};

/// A finished graph and its inputs, in order.
struct Traced {
  Graph graph;
  std::vector<Feature> features;
  Episode episode;
};

struct PromptValues {
  Value tokens;  ///< Int32 [length].
  Value mask;    ///< Float32 [length]: 1 for a token, and 0 for padding.
};

/// As `GuidanceInputs`.
struct GuidanceValues {
  Value previous;
  Value weights;
  Value max_weight;
};

/// Each list has one entry for each spatial axis.
struct WindowArguments {
  Dims stride;
  Dims padding;
  Dims dilation;
};

/// One axis of a resize: output `i` is the sum over `j` of `weights[i, j] * input[starts[i] + j]`.
struct Taps {
  Value starts;
  Value weights;
};

/// Builds naively: each view operation is a copy, which the passes remove. An axis may be negative.
class Builder {
 public:
  /// Starts the source node to which the following calls belong.
  SourceId set_source(Source source) { return graph_.begin_source(std::move(source)); }
  /// Goes back to one, for another iteration of its loop.
  Status resume_source(SourceId source) { return graph_.resume_source(source); }
  /// Asks where `value` will be in the program; `Lowered::taps` has the answer.
  void tap(std::uint32_t number, const Value& value) { graph_.add_tap({number, value}); }

  /// With a history, the value has the ticks as its first axis. Inputs precede the rest here.
  Result<Value> input(Feature feature);
  /// All the draws of a chunk, in LeRobot's order. One step makes all that are alike.
  Result<std::vector<Value>> draws(std::span<const Draw> draws);
  /// A float32 tensor as the last chunk left it. A `resident` one stays in a state buffer, and so
  /// is in neither the signature nor a snapshot.
  Result<Value> carried(std::string name, const Dims& shape, bool resident = false);
  /// Leaves `next` in that tensor for the next chunk.
  Status carry(const std::string& name, const Value& next);
  /// What the bundle's text section makes of the task, and with `every_chunk` of the state too.
  Result<PromptValues> prompt(std::int64_t length, bool every_chunk = false);
  /// What real-time chunking reads.
  Result<GuidanceValues> guidance(std::int64_t chunk_length, std::int64_t joints);

  /// Float32 [count]: a test call's hints, and zeros at any other time.
  Result<Value> hints(std::int64_t count);

  /// Begins the chunk's one loop, and gives its variables as a run finds them.
  Result<std::vector<Value>> begin_loop(std::span<const Value> initial);
  /// Gives the variables as the last run leaves them. That is the first in which the truth value
  /// `done` is not 0, or number `most_runs`. There may be more, which must keep `done` set, and
  /// keep each variable that is read after the loop.
  Result<std::vector<Value>> end_loop(std::span<const Value> next, const Value& done,
                                      std::uint32_t most_runs);
  /// Unless the truth value is 0, the runtime gives this reason in place of the chunk.
  Status fail_if(const Value& failed, std::string reason);

  /// Copies the elements that `layout` addresses in `data`. Its strides may be negative.
  Result<Value> constant(const std::byte* data, const View& layout);
  /// A float32 constant that is read where it lies, until the bundle has been written.
  Result<Value> weight(const Dims& shape, Borrowed borrowed);
  Result<Value> scalar(float value);

  Result<Value> reshape(const Value& value, const Dims& shape);
  Result<Value> permute(const Value& value, const Dims& axes);
  Result<Value> slice(const Value& value, std::int64_t axis, std::int64_t start, std::int64_t stop,
                      std::int64_t step = 1);
  Result<Value> expand(const Value& value, const Dims& shape);
  Result<Value> concatenate(std::span<const Value> values, std::int64_t axis);

  Result<Value> to_float(const Value& value);
  /// Rounds toward zero.
  Result<Value> to_integer(const Value& value);
  Result<Value> unary(Opcode opcode, const Value& value);
  /// Broadcasts.
  Result<Value> binary(Opcode opcode, const Value& left, const Value& right);
  /// `left` where `condition` is not 0, and else `right`. All three broadcast.
  Result<Value> select(const Value& condition, const Value& left, const Value& right);

  /// [..., rows, depth] by [..., depth, columns]. The leading axes broadcast.
  Result<Value> matmul(const Value& left, const Value& right);
  /// [..., depth] by weight [columns, depth].
  Result<Value> linear(const Value& value, const Value& weight, const Value& bias);
  /// [batch, channels, 1 to 3 spatial axes] by weight [filters, channels / groups, the same axes].
  Result<Value> convolution(const Value& value, const Value& weight, const Value& bias,
                            const WindowArguments& arguments, std::int32_t groups = 1);
  Result<Value> max_pool(const Value& value, const Dims& size, const WindowArguments& arguments,
                         bool ceil_mode = false);
  /// Over the last `axes` axes, whose shape `scale` and `shift` have.
  Result<Value> norm(NormKind kind, const Value& value, int axes, const Value& scale,
                     const Value& shift, float epsilon);
  /// [batch, channels, any other axes], with a `scale` and `shift` of [channels].
  Result<Value> group_norm(const Value& value, std::int32_t groups, const Value& scale,
                           const Value& shift, float epsilon);
  Result<Value> softmax(const Value& value, std::int64_t axis);
  /// [batch, heads, tokens, depth] each. The mask broadcasts.
  Result<Value> attention(const Value& query, const Value& key, const Value& value,
                          const Value& mask, float scale);

  /// Leaves `axis` with a size of 1.
  Result<Value> reduce(ReduceKind kind, const Value& value, std::int64_t axis);
  /// The int32 places of the `count` largest elements along `axis`, the largest first.
  Result<Value> top_k(const Value& value, std::int64_t axis, std::int32_t count);
  /// The elements at the int32 `indices` along `axis`. They have the data's shape but for that
  /// axis.
  Result<Value> gather(const Value& data, std::int64_t axis, const Value& indices);
  /// `data` with `updates` put at the int32 `indices` along `axis`. Those two have one shape, which
  /// is the data's but for that axis.
  Result<Value> scatter(const Value& data, std::int64_t axis, const Value& indices,
                        const Value& updates);
  /// [batch, channels, height, width], filtered along the last two.
  Result<Value> resize(const Value& value, const Taps& rows, const Taps& columns);

  /// Gives away everything built so far.
  Traced finish(const Value& result, DType product_type = DType::F32) &&;

 private:
  Status check_source(const char* operation) const;
  /// Also gives its place among the graph's inputs.
  struct Carrying {
    std::string name;
    Value next;
    Value resident;  ///< What a chunk finds, if the tensor stays on the backend.
  };

  Value add_episode_input(DType type, const Dims& shape, BufferId& place);
  Result<Value> copy(const View& view) { return graph_.add_step(Copy{}, {view}); }
  /// `value` broadcast to `leading` and its own last two axes, as [batch, those two].
  Result<Value> as_matrices(const Value& value, const Dims& leading);

  Graph graph_;
  std::vector<Feature> features_;
  Episode episode_;
  std::vector<Carrying> carrying_;
  std::vector<Value> failures_;
  LoopValues loop_;
};

}  // namespace actuon::compiler
