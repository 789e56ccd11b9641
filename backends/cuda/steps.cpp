#include "backends/cuda/steps.h"

#include <algorithm>
#include <array>
#include <bit>

#include "backends/cuda/problem.h"

namespace actuon::cuda {
namespace {

/// A view with all but its address: the buffer says only whether it is a constant, and the offset
/// only how it is aligned.
View without_address(const Program& program, View view) {
  if (view.present()) {
    view.offset = static_cast<std::int64_t>(alignment_of(view));
    view.buffer = program.buffers()[view.buffer].kind == BufferKind::Constant ? 1 : 0;
  }
  return view;
}

bool are_alike(const Program& program, const Step& left, const Step& right) {
  const auto same = [&](const View& one, const View& other) {
    return without_address(program, one) == without_address(program, other);
  };
  return left.op == right.op && same(left.output, right.output) &&
         std::ranges::equal(left.inputs, right.inputs, same);
}

/// Equal for steps that are alike. It takes in every number that may run through many values, as
/// the first draw or a constant does in an unrolled loop: steps that collide take quadratic time.
class StepHash {
 public:
  explicit StepHash(const Step& step) : value_(step.op.index()) {
    add(step.output);
    for (const View& input : step.inputs) {
      add(input);
    }
    std::visit([this](const auto& op) { add_attributes(op); }, step.op);
  }

  std::uint64_t value() const { return value_; }

 private:
  void add(std::int64_t number) {
    value_ = (value_ ^ number) * 0x9e3779b97f4a7c15;
    value_ ^= value_ >> 32;
  }
  /// Both zeros are equal.
  void add_float(float number) { add(std::bit_cast<std::uint32_t>(number + 0.0f)); }
  void add_all(std::span<const std::int32_t> numbers) {
    for (const std::int32_t number : numbers) {
      add(number);
    }
  }
  void add(const View& view) {
    for (int axis = 0; axis < view.shape.rank; ++axis) {
      add(view.shape[axis]);
      add(view.strides[axis]);
    }
  }
  void add(const Window& window) {
    for (const auto& axes : {window.stride, window.dilation, window.pad_before, window.pad_after}) {
      add_all(axes);
    }
  }

  template <typename Op>
  void add_attributes(const Op& /*op*/) {}
  void add_attributes(const Convolution& op) { add(op.window); }
  void add_attributes(const Attention& op) { add_float(op.scale); }
  void add_attributes(const Norm& op) { add_float(op.epsilon); }
  void add_attributes(const GroupNorm& op) { add_float(op.epsilon); }
  void add_attributes(const Random& op) { add_all(std::array{op.first_draw, op.bound}); }
  void add_attributes(const Pool& op) {
    add_all(op.size);
    add(op.window);
  }
  void add_attributes(const Pointwise& op) {
    for (const Instruction& instruction : op.instructions()) {
      add_all(std::array<std::int32_t, 4>{static_cast<std::int32_t>(instruction.opcode),
                                          instruction.left, instruction.right,
                                          instruction.condition});
      add_float(instruction.constant);
    }
  }

  std::uint64_t value_;
};

/// Of an open hash table that is never more than half full.
std::size_t slot_count(const Program& program) {
  return 2 * program.step_count() + 1;
}

}  // namespace

Result<Steps> Steps::find(const Program& program, Arena& arena, Arena scratch) {
  Steps steps;
  ACTUON_ASSIGN(steps.entries_, arena.allocate<Entry>(program.step_count()));
  ACTUON_ASSIGN(const auto kinds, scratch.allocate<const Entry*>(slot_count(program)));
  std::size_t number = 0;
  for (const Method& method : program.methods()) {
    for (const Step& step : method.steps) {
      std::size_t slot = StepHash(step).value() % kinds.size();
      while (kinds[slot] != nullptr && !are_alike(program, *kinds[slot]->step, step)) {
        slot = (slot + 1) % kinds.size();
      }
      Entry& entry = steps.entries_[number];
      entry = {&step, number++};
      if (kinds[slot] != nullptr) {
        entry.first_alike = kinds[slot]->first_alike;
      } else if (are_alike(program, step, step)) {  // One with a NaN constant is like no other.
        kinds[slot] = &entry;
      }
    }
  }
  return steps;
}

std::size_t Steps::table_bytes(const Program& program) {
  return Arena::bytes_for<Entry>(program.step_count());
}

std::size_t Steps::scratch_bytes(const Program& program) {
  return Arena::bytes_for<const Entry*>(slot_count(program));
}

std::size_t first_step_of(const Program& program, MethodId method) {
  std::size_t number = 0;
  for (const Method& earlier : program.methods().first(method)) {
    number += earlier.steps.size();
  }
  return number;
}

}  // namespace actuon::cuda
