#include "tests/fuzz/bundle/random_step.h"

#include <numeric>

#include "core/program/schema.h"

namespace actuon::fuzz {
namespace {

using Views = std::vector<View>;

/// Draws are made inside braces or in statements of their own, where their order is fixed.
class StepMaker {
 public:
  StepMaker(Draft& draft, Dice& dice) : draft_(draft), dice_(dice), type_(any_float()) {}

  template <std::size_t Kind = 0>
  DraftStep make(int kind) {
    if constexpr (Kind + 1 < kOperatorCount) {
      if (kind != Kind) {
        return make<Kind + 1>(kind);
      }
    }
    std::variant_alternative_t<Kind, Operator> op;
    Views inputs = fill(op);
    return finish({op, std::move(inputs)});
  }

 private:
  std::int64_t size() { return random_size(dice_); }
  std::int32_t few() { return dice_.one_in(2) ? 1 : dice_.between(2, 3); }
  DType any_float() { return dice_.among({DType::F32, DType::F32, DType::F16, DType::BF16}); }
  DType any_type() { return dice_.enumerator<DType>(kDTypeCount); }

  Dims any_shape() {
    Dims shape;
    for (std::int64_t axis = dice_.below(kMaxRank + 1); axis > 0; --axis) {
      shape.push_back(axis <= 2 ? size() : few());
    }
    return shape;
  }

  /// Axes in any order and with gaps. Only what is read may reach an element twice.
  Dims awkward_strides(const Dims& shape, bool read) {
    std::array<int, kMaxRank> order{};
    std::iota(order.begin(), order.end(), 0);
    for (int axis = 1; axis < shape.rank; ++axis) {
      if (dice_.one_in(3)) {
        std::swap(order[axis], order[dice_.below(axis)]);
      }
    }
    Dims strides = shape;
    std::int64_t reach = 1;
    for (int place = shape.rank - 1; place >= 0; --place) {
      const int axis = order[place];
      strides[axis] = read && dice_.one_in(6) ? dice_.below(2) : reach + dice_.among({0, 0, 1, 3});
      reach = std::min(kMaxElements, std::max(reach, strides[axis] * shape[axis]));
    }
    return strides;
  }

  View tensor(const Dims& shape, DType type, bool read = true) {
    constexpr std::int64_t kLargestConstant = 1 << 16;
    View view{.type = type, .shape = shape, .strides = shape};
    std::int64_t elements = 1;
    if (check_shape(shape).ok()) {
      const bool plain = !dice_.one_in(3);
      view.strides = plain ? dense_strides(shape) : awkward_strides(shape, read);
      view.offset = plain ? 0 : dice_.among({0, 1, 4, 16});
      elements = view.end();
    }
    BufferKind kind = BufferKind::Output;
    if (read && elements <= kLargestConstant && !dice_.one_in(4)) {
      kind = BufferKind::Constant;
    } else if (!read && dice_.one_in(4)) {
      kind = dice_.among({BufferKind::Activation, BufferKind::State});
    }
    view.buffer = draft_.add_buffer(kind, type, elements);
    draft_.add_buffer(kind, DType::U8, Arena::kAlignment);
    return view;
  }

  View optional(const Dims& shape, DType type) {
    return dice_.one_in(2) ? View() : tensor(shape, type);
  }

  Window window() {
    Window window;
    const bool plain = dice_.one_in(2);
    for (int axis = dice_.below(3); axis < 3; ++axis) {
      const auto value = [&] { return dice_.one_in(40) ? 1 << 15 : few(); };
      window.stride[axis] = plain ? 1 : value();
      window.dilation[axis] = plain || dice_.one_in(2) ? 1 : value();
      window.pad_before[axis] = value() - 1;
      window.pad_after[axis] = value() - 1;
    }
    return window;
  }

  Window::Axes window_size() {
    const std::int32_t side = dice_.among({1, 2, 3, 3, 5, 7});
    return {dice_.one_in(6) ? 2 : 1, dice_.one_in(3) ? 1 : side, side};
  }

  /// One that a window of `taps` fits.
  Dims image(const Window::Axes& taps, const Window& window, std::int64_t channels) {
    Dims shape{dice_.one_in(4) ? 2 : 1};
    for (int axis = 0; axis < 3; ++axis) {
      const std::int64_t least = std::int64_t{taps[axis] - 1} * window.dilation[axis] + 1 -
                                 window.pad_before[axis] - window.pad_after[axis];
      shape.push_back(std::max(least, axis == 0 || taps[axis] < taps[2] ? few() : size()));
    }
    shape.push_back(channels);
    return shape;
  }

  Views fill(Matmul& op) {
    const Dims sizes{few(), size(), size(), size()};
    const bool scaled = dice_.one_in(4);
    op.paired = dice_.one_in(4);
    const std::int64_t columns = sizes[2] * (op.paired ? 2 : 1);
    Views inputs{tensor({sizes[0], sizes[1], sizes[3]}, type_),
                 tensor({sizes[0], columns, sizes[3]}, scaled ? DType::U8 : type_)};
    if (scaled) {
      inputs.resize(Matmul::kScales);
      inputs.push_back(tensor({columns}, DType::F32));
    }
    return inputs;
  }

  Views fill(Convolution& op) {
    op.window = window();
    op.groups = dice_.one_in(4) ? few() : 1;
    const Window::Axes taps = window_size();
    const Dims weight{size() * op.groups, taps[0], taps[1], taps[2], size()};
    return {tensor(image(taps, op.window, weight[4] * op.groups), type_), tensor(weight, type_)};
  }

  Views fill(Attention& /*op*/) {
    const Dims key{few(), few(), size(), size()};
    const Dims query{key[0], key[1] * few(), size(), key[3]};
    return {tensor(query, type_), tensor(key, type_),
            tensor({key[0], key[1], key[2], size()}, type_),
            optional({query[0], query[1], query[2], key[2]}, DType::F32)};
  }

  Views fill(Norm& op) {
    op.kind = dice_.enumerator<NormKind>(kNormKindCount);
    const Dims shape{few(), size(), size()};
    return {tensor(shape, type_), optional({shape[2]}, DType::F32)};
  }

  Views fill(Softmax& /*op*/) { return {tensor({few(), size(), size()}, type_)}; }

  Views fill(Pool& op) {
    op.window = window();
    op.size = window_size();
    return {tensor(image(op.size, op.window, size()), type_)};
  }

  Views fill(Pointwise& op) {
    const Dims shape = any_shape();
    Views inputs(dice_.between(1, dice_.one_in(4) ? Pointwise::kMaxInputs : 2));
    for (View& input : inputs) {
      input = tensor(shape, any_type());
      op.code[op.length] = {Opcode::Input, static_cast<std::uint8_t>(op.length)};
      ++op.length;
    }
    const auto earlier = [&] { return static_cast<std::uint8_t>(dice_.below(op.length)); };
    for (; op.length < Pointwise::kMaxInstructions && !dice_.one_in(6); ++op.length) {
      op.code[op.length] = {static_cast<Opcode>(dice_.between(1, kOpcodeCount - 1)), earlier(),
                            earlier(), dice_.among({0.0f, -1.0f, 0.5f, 3e9f}), earlier()};
    }
    op.result = dice_.one_in(4) ? DType::I32 : type_;
    return inputs;
  }

  Views fill(Copy& /*op*/) {
    const DType type = any_type();
    return {tensor(any_shape(), type)};
  }

  Views fill(Scatter& /*op*/) {
    const Dims data{few(), size(), size()};
    const Dims updates{data[0], size(), data[2]};
    return {tensor(data, type_), tensor(updates, DType::I32), tensor(updates, type_)};
  }

  Views fill(Resize& /*op*/) {
    const Dims shape{few(), size(), size(), few()};
    Views inputs{tensor(shape, type_)};
    for (const int axis : {1, 2}) {
      const Dims weights{size(), std::min(size(), shape[axis])};
      inputs.push_back(tensor({weights[0]}, DType::I32));
      inputs.push_back(tensor(weights, DType::F32));
    }
    return inputs;
  }

  Views fill(GroupNorm& op) {
    op.groups = dice_.between(1, 8);
    const Dims shape{few(), size(), size() * op.groups};
    return {tensor(shape, type_), optional({shape[2]}, DType::F32)};
  }

  Views fill(Reduce& op) {
    op.kind = dice_.enumerator<ReduceKind>(kReduceKindCount);
    op.result = gives_index(op.kind) ? DType::I32 : any_float();
    return {tensor({few(), size(), size()}, type_)};
  }

  Views fill(TopK& op) {
    const Dims shape{few(), size(), size()};
    op.count = std::min(size(), shape[1]);
    return {tensor(shape, type_)};
  }

  Views fill(Gather& /*op*/) {
    const Dims data{few(), size(), size()};
    return {tensor(data, any_type()), tensor({data[0], size(), data[2]}, DType::I32)};
  }

  Views fill(Random& op) {
    op.distribution = dice_.enumerator<Distribution>(kDistributionCount);
    op.bound = op.distribution == Distribution::Integer ? size() : 0;
    op.first_draw = size();
    op.draws = few();
    op.count = size();
    return {tensor({Random::kKeyWords}, DType::I32), optional({op.draws, op.count}, DType::F32)};
  }

  /// Adds the epilogue and the output.
  DraftStep finish(DraftStep step) {
    Epilogue* const epilogue = epilogue_of(step.op);
    if (epilogue != nullptr) {
      *epilogue = {dice_.enumerator<Activation>(kActivationCount),
                   dice_.enumerator<Activation>(kActivationCount), any_float()};
      step.inputs.resize(std::max<std::size_t>(step.inputs.size(), Epilogue::kSlotCount));
    }
    const Result<TensorType> output = infer_output(step.op, step.inputs);
    if (!output.ok()) {
      return step;
    }
    const Dims& shape = output.value().shape;
    if (epilogue != nullptr) {
      const auto* matmul = std::get_if<Matmul>(&step.op);
      if (matmul == nullptr || !matmul->paired) {
        step.inputs[Epilogue::kBias] = optional({shape[shape.rank - 1]}, DType::F32);
        step.inputs[Epilogue::kGate] = optional(shape, any_float());
      }
      step.inputs[Epilogue::kResidual] = optional(shape, any_float());
    }
    step.output = tensor(shape, output.value().type, /*read=*/false);
    return step;
  }

  Draft& draft_;
  Dice& dice_;
  DType type_;
};

}  // namespace

std::int64_t random_size(Dice& dice) {
  if (dice.one_in(50)) {
    return dice.among<std::int64_t>({1 << 15, 46341, 1 << 24, 1 << 30, kMaxElements});
  }
  if (dice.one_in(4)) {
    const std::int64_t tile = dice.among({8, 16, 16, 32, 32, 64, 128, 256, 1024});
    return tile + dice.between(-1, 1);
  }
  return dice.between(1, 7);
}

DraftStep random_step(int kind, Draft& draft, Dice& dice) {
  return StepMaker(draft, dice).make(kind);
}

}  // namespace actuon::fuzz
