// Small graphs for tests, and running them on the reference backend.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "tools/compiler/builder.h"
#include "tools/compiler/lowering.h"
#include "tools/compiler/passes/passes.h"

namespace actuon::compiler {

/// An input's values depend only on its number and size. Any buffer that steps write starts as NaN.
Bytes initial_bytes(const Lowered& program, BufferId id);

/// Verifies `program`, and runs it from `initial_bytes`.
std::vector<float> run_on_reference(const Lowered& program);

/// Requires finite values that agree, to a share of the largest that allows for rounding to `type`.
void require_close(const std::vector<float>& actual, const std::vector<float>& expected,
                   DType type = DType::F32);

/// "matmul pointwise".
std::string operators_of(const Lowered& program);

/// A builder whose calls must succeed. Each call is a source node, named for its operation.
class Sketch {
 public:
  using Pass = Status (*)(Graph&);

  /// Starts a source node, and gives the builder for any call that has no shorthand below.
  Builder& next(const char* name);
  static Value must(const Result<Value>& result);

  Value input(const Dims& shape);
  Value image(std::int64_t height, std::int64_t width);
  /// Random values from 0.25 to 1, of either sign.
  Value weight(const Dims& shape);
  Value constant(const Dims& shape, const std::vector<float>& values);
  Value scalar(float value) { return constant({}, {value}); }

  Value reshape(const Value& value, const Dims& shape);
  Value permute(const Value& value, const Dims& axes);
  Value slice(const Value& value, int axis, std::int64_t start, std::int64_t stop, int step = 1);
  Value concatenate(const std::vector<Value>& values, int axis);
  Value unary(Opcode opcode, const Value& value);
  Value binary(Opcode opcode, const Value& left, const Value& right);
  Value add(const Value& left, const Value& right) { return binary(Opcode::Add, left, right); }
  Value multiply(const Value& left, const Value& right);
  Value matmul(const Value& left, const Value& right);
  Value softmax(const Value& value, int axis = -1);
  Value linear(const Value& value, const Value& matrix, const Value& bias = {});
  /// With a new weight and bias.
  Value project(const Value& value, std::int64_t columns);
  /// In two dimensions, padded to keep the size at stride 1.
  Value convolve(const Value& value, const Value& filters, std::int64_t stride = 1);

  /// Into the last place along `axis`, and from there backwards.
  Value scatter(const Value& data, int axis, const Value& updates);
  /// Of [batch, channels, height, width] to a height and width of 2, with up to two taps.
  Value resize(const Value& value);

  Traced trace(const Value& result, DType product_type = DType::F32) {
    return std::move(builder_).finish(result, product_type);
  }

  /// Ends the graph and removes its copies, as the passes that match patterns expect.
  void finish(const Value& result, DType product_type = DType::F32);
  /// Ends the graph and leaves it as it was built.
  void finish_raw(const Value& result, DType product_type = DType::F32);

  /// Runs a pass, requires that the graph still gives the values that it gave as built, and gives
  /// `steps()`.
  std::string after(Pass pass);
  /// The operators of the graph's steps and "concatenate", in order, without the final output.
  std::string steps() const;

  const Graph& graph() const { return graph_; }
  /// Step `index` of `steps()`.
  const Node& step(std::size_t index) const;

 private:
  std::vector<NodeId> step_ids() const;
  Value integers(const Dims& shape, const std::vector<std::int32_t>& values);

  Builder builder_;
  Graph graph_;
  std::vector<float> expected_;
  std::minstd_rand random_;
  int input_count_ = 0;
};

}  // namespace actuon::compiler
