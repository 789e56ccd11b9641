// Hand-made programs for tests.
#pragma once

#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <vector>

#include "core/program/program.h"
#include "core/runtime/backend.h"

namespace actuon::testing {

using Bytes = std::vector<std::byte>;

/// Collects buffers and steps, and verifies them. A mistake on the way is reported by `build`.
class ProgramBuilder {
 public:
  /// A constant starts as zeros; see `contents`.
  BufferId add_buffer(BufferKind kind, DType type, std::int64_t elements);
  /// A new buffer, seen whole.
  View add_tensor(BufferKind kind, const Dims& shape, DType type = DType::F32);
  /// `values` has one for each element of `shape`.
  View add_constant(const Dims& shape, const std::vector<float>& values);

  /// Later steps belong to this method. Without it, the first step begins one named "main".
  MethodId begin_method(const std::string& name);
  /// Optional operands may be left off the end of `inputs`.
  void add_step(const Operator& op, std::vector<View> inputs, const View& output);
  /// The same, into a new dense buffer of the type and shape that the schema gives.
  View add_step(const Operator& op, const std::vector<View>& inputs,
                BufferKind kind = BufferKind::Activation);
  /// The type and shape that the schema gives, as a dense view that is in no buffer yet.
  View describe_output(const Operator& op, std::vector<View> inputs);

  /// The program refers to the builder, and is valid until that changes or moves.
  Result<Program> build();

  std::span<const Buffer> buffers() const { return buffers_; }
  std::size_t method_count() const { return drafts_.size(); }
  /// A constant's bytes.
  std::span<std::byte> contents(BufferId constant) { return constants_[constant]; }
  /// By buffer; empty for other kinds.
  std::span<const Bytes> constants() const { return constants_; }

 private:
  struct Draft {
    std::string name;
    std::vector<Step> steps;
  };

  void note(const Status& status);

  std::vector<Buffer> buffers_;
  std::vector<Bytes> constants_;
  std::deque<std::vector<View>> step_inputs_;
  std::vector<Draft> drafts_;
  std::vector<Method> methods_;
  Status first_mistake_;
};

/// Serves constants from memory, and refuses what a bundle's stream could not do: going back to an
/// earlier constant, or past the end of one.
class MemoryWeights final : public WeightSource {
 public:
  /// `constants` is by buffer, and outlives this.
  explicit MemoryWeights(std::span<const Bytes> constants) : constants_(constants) {}

  Status read(BufferId constant, std::span<std::byte> destination) override;

 private:
  std::span<const Bytes> constants_;
  BufferId current_ = 0;
  std::size_t position_ = 0;
};

/// Axis `i` of the result is axis `order[i]` of `view`.
View permute(const View& view, const Dims& order);
/// `count` indices of one axis, from `first` on.
View slice(const View& view, int axis, std::int64_t first, std::int64_t count);
/// Repeats the axes of size 1 to fill `shape`, which has the same rank.
View broadcast(const View& view, const Dims& shape);
/// The elements of a dense view in another shape.
View reshape(const View& view, const Dims& shape);

/// A pointwise operator with these instructions.
Pointwise expression(const std::vector<Instruction>& code, DType result = DType::F32);

}  // namespace actuon::testing
