// How a conformance case is written:
//
//     Case{"matmul/one column", [](CaseBuilder& test) {
//       test.check(Matmul{}, {test.input({1, 9, 64}), test.weight({1, 1, 64}, 64)});
//     }};
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "tests/backends/conformance/tolerance.h"
#include "tests/support/program_builder.h"

namespace actuon::conformance {

using testing::broadcast;
using testing::Bytes;
using testing::expression;
using testing::permute;
using testing::reshape;
using testing::slice;

/// How a tensor lies in its buffer. The rest of the buffer is NaN.
enum class Layout : std::uint8_t {
  Whole,       ///< Row-major, and all of the buffer.
  Dense,       ///< Row-major, from a cache line's start.
  Misaligned,  ///< Row-major, from one element later.
  Padded,      ///< With gaps after each axis; rows start at multiples of 16 elements.
  Ragged,      ///< With gaps after each axis; rows are an odd number of elements apart.
  Strided,     ///< Every third element of the last axis.
  Transposed,  ///< The last two axes are stored swapped.
  Reversed,    ///< Column-major.
};
const char* name_of(Layout layout);

/// A tensor of random values: uniform floats, or any bits for an integer type.
struct Operand {
  Dims shape;
  Layout layout = Layout::Dense;
  DType type = DType::F32;
  bool constant = false;  ///< Otherwise an input.
  float mean = 0;
  float deviation = 1;
};

/// One call of an executor.
struct Action {
  enum class Kind : std::uint8_t { Write, Run, Reset };
  Kind kind = Kind::Run;
  int policy = 0;
  MethodId method = 0;
  BufferId input = kNoBuffer;
  Bytes bytes;  ///< For a write: `rows` rows, `pitch` bytes apart.
  std::size_t rows = 1;
  std::size_t pitch = 0;
};

/// An output buffer: the views must match the reference, and all else must still be poison.
struct CheckedOutput {
  BufferId buffer = kNoBuffer;
  BufferId poison = kNoBuffer;  ///< The input that is copied over it first.
  MethodId method = 0;
  std::vector<View> views;
};

/// A built case.
struct Scenario {
  testing::ProgramBuilder program;
  std::map<BufferId, Bytes> inputs;  ///< Written to every policy before the script.
  std::vector<Action> script;
  std::vector<CheckedOutput> outputs;
  std::map<BufferId, Tolerance> tolerances;  ///< Of each buffer that a step writes to.
  int policies = 1;
};

/// Tolerances assume values of about unit size in every tensor but the weights; see `weight`.
class CaseBuilder {
 public:
  static Scenario build(const std::string& name, const std::function<void(CaseBuilder&)>& write);

  // Operands.
  View operand(const Operand& wanted);
  View input(const Dims& shape, Layout layout = Layout::Dense, DType type = DType::F32);
  /// A constant, scaled so that a sum of `terms` products has unit variance.
  View weight(const Dims& shape, std::int64_t terms = 1, Layout layout = Layout::Whole,
              DType type = DType::F32);
  /// Replaces one value, or all values, of an operand of a float type.
  void set(const View& view, const Dims& index, float value);
  void fill(const View& view, const std::function<float(const Dims&)>& value_at);
  /// Replaces all values of an int32 or uint8 operand.
  void fill_integers(const View& view, const std::function<std::int64_t(const Dims&)>& value_at);
  /// An activation or state buffer, or an input that is never written.
  View blank(BufferKind kind, const Dims& shape, DType type = DType::F32);

  // Steps. Optional operands may be left off the end of `inputs`.
  MethodId begin_method(const std::string& name);
  /// A step into a new activation.
  View compute(const Operator& op, const std::vector<View>& inputs);
  /// A step into a new output.
  View check(const Operator& op, const std::vector<View>& inputs, Layout layout = Layout::Dense);
  /// A poisoned output, for steps of the present method to write to.
  View output(const Dims& shape, Layout layout = Layout::Dense, DType type = DType::F32);
  void step(const Operator& op, const std::vector<View>& inputs, const View& destination);
  /// The shape of a step's output.
  Dims shape_of(const Operator& op, const std::vector<View>& inputs);
  /// Multiplies the tolerance of later steps, whose values amplify rounding by this much. Zero
  /// says that their arithmetic is exact, so that even the rounding of the result is fixed.
  void amplify_rounding(double factor) { amplification_ = factor; }
  /// After the steps that write to `view`: a zero's sign and a NaN's payload count too.
  void expect_same_bits(const View& view);

  // The script. Without one, the first method runs once. Outputs are compared after each run.
  void run(MethodId method = 0);
  void reset();
  /// Writes new random values to a `Whole` input, as `rows` rows with `gap` bytes between them.
  void rewrite(const View& view, std::size_t rows = 1, std::size_t gap = 0);
  /// Later calls go to this policy.
  void use_policy(int policy);

 private:
  explicit CaseBuilder(const std::string& name);

  std::uint64_t next_random();
  void randomise(const View& view, std::span<std::byte> buffer, float mean, float deviation);
  View allocate(BufferKind kind, const Dims& shape, Layout layout, DType type);
  std::span<std::byte> contents(BufferId buffer);

  Scenario scenario_;
  std::uint64_t random_state_ = 0;
  double amplification_ = 1;
  int policy_ = 0;
};

}  // namespace actuon::conformance
