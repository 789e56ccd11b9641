#include "tests/backends/conformance/case_builder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>

#include "backends/reference/elements.h"
#include "backends/reference/tensor.h"

namespace actuon::conformance {
namespace {

constexpr std::int64_t kGuardElements = 64;

// Two NaNs, as float32 and as halves, that no arithmetic makes.
constexpr std::uint32_t kGuard = 0x7fd17fd1;
constexpr std::uint32_t kPoison = 0x7feb7feb;

void repeat(std::uint32_t pattern, std::span<std::byte> bytes) {
  for (std::size_t index = 0; index < bytes.size(); ++index) {
    bytes[index] = static_cast<std::byte>(pattern >> (index % 4 * 8));
  }
}

Dims strides_of(const Dims& shape, Layout layout) {
  const int last = shape.rank - 1;
  Dims strides = shape;
  std::int64_t stride = layout == Layout::Strided ? 3 : 1;
  for (int depth = 0; depth <= last; ++depth) {
    int axis = last - depth;
    if (layout == Layout::Reversed) {
      axis = depth;
    } else if (layout == Layout::Transposed && last >= 1 && depth < 2) {
      axis = last - 1 + depth;
    }
    strides[axis] = stride;
    stride *= shape[axis];
    if (layout == Layout::Padded) {
      stride = (stride / 16 + 1) * 16;
    } else if (layout == Layout::Ragged) {
      stride = (stride + 1) | 1;
    }
  }
  return strides;
}

}  // namespace

const char* name_of(Layout layout) {
  constexpr std::array kNames{"whole",  "dense",   "misaligned", "padded",
                              "ragged", "strided", "transposed", "reversed"};
  return kNames[static_cast<std::size_t>(layout)];
}

Scenario CaseBuilder::build(const std::string& name,
                            const std::function<void(CaseBuilder&)>& write) {
  CaseBuilder builder(name);
  write(builder);
  if (builder.scenario_.script.empty()) {
    builder.run();
  }
  return std::move(builder.scenario_);
}

CaseBuilder::CaseBuilder(const std::string& name) {
  for (const char character : name) {
    random_state_ = next_random() ^ static_cast<unsigned char>(character);
  }
}

// SplitMix64. The standard's distributions differ between libraries, and a case must not.
std::uint64_t CaseBuilder::next_random() {
  std::uint64_t bits = random_state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

void CaseBuilder::randomise(const View& view, std::span<std::byte> buffer, float mean,
                            float deviation) {
  const std::size_t size = size_of(view.type);
  reference::for_each_index(view.shape, [&](const Dims& index) {
    const std::int64_t place = reference::place_of(view, index);
    const std::uint64_t bits = next_random();
    if (view.type == DType::U8 || view.type == DType::I32) {
      std::memcpy(&buffer[place * size], &bits, size);
    } else {
      const double unit = (static_cast<double>(bits >> 11) * 0x1p-52 - 1) * std::numbers::sqrt3;
      reference::store_element(view.type, buffer.data(), place,
                               static_cast<float>(mean + deviation * unit));
    }
  });
}

View CaseBuilder::allocate(BufferKind kind, const Dims& shape, Layout layout, DType type) {
  const std::int64_t guard = layout == Layout::Whole ? 0 : kGuardElements;
  const std::int64_t offset = guard + (layout == Layout::Misaligned ? 1 : 0);
  View view{0, type, offset, shape, strides_of(shape, layout)};
  view.buffer = scenario_.program.add_buffer(kind, type, view.end() + guard);
  return view;
}

std::span<std::byte> CaseBuilder::contents(BufferId buffer) {
  const Buffer& described = scenario_.program.buffers()[buffer];
  if (described.kind == BufferKind::Constant) {
    return scenario_.program.contents(buffer);
  }
  return scenario_.inputs.try_emplace(buffer, described.bytes()).first->second;
}

View CaseBuilder::operand(const Operand& wanted) {
  const BufferKind kind = wanted.constant ? BufferKind::Constant : BufferKind::Input;
  const View view = allocate(kind, wanted.shape, wanted.layout, wanted.type);
  repeat(kGuard, contents(view.buffer));
  randomise(view, contents(view.buffer), wanted.mean, wanted.deviation);
  return view;
}

View CaseBuilder::input(const Dims& shape, Layout layout, DType type) {
  return operand({shape, layout, type});
}

View CaseBuilder::weight(const Dims& shape, std::int64_t terms, Layout layout, DType type) {
  const float deviation = 1 / std::sqrt(static_cast<float>(terms));
  return operand({shape, layout, type, true, 0, deviation});
}

void CaseBuilder::set(const View& view, const Dims& index, float value) {
  reference::store_element(view.type, contents(view.buffer).data(),
                           reference::place_of(view, index), value);
}

void CaseBuilder::fill(const View& view, const std::function<float(const Dims&)>& value_at) {
  reference::for_each_index(view.shape,
                            [&](const Dims& index) { set(view, index, value_at(index)); });
}

void CaseBuilder::fill_integers(const View& view,
                                const std::function<std::int64_t(const Dims&)>& value_at) {
  const std::span<std::byte> buffer = contents(view.buffer);
  reference::for_each_index(view.shape, [&](const Dims& index) {
    const auto value = static_cast<std::int32_t>(value_at(index));
    const std::size_t size = size_of(view.type);
    std::memcpy(&buffer[reference::place_of(view, index) * size], &value, size);
  });
}

View CaseBuilder::blank(BufferKind kind, const Dims& shape, DType type) {
  return scenario_.program.add_tensor(kind, shape, type);
}

MethodId CaseBuilder::begin_method(const std::string& name) {
  return scenario_.program.begin_method(name);
}

View CaseBuilder::compute(const Operator& op, const std::vector<View>& inputs) {
  const View described = scenario_.program.describe_output(op, inputs);
  const View result = blank(BufferKind::Activation, described.shape, described.type);
  step(op, inputs, result);
  return result;
}

View CaseBuilder::check(const Operator& op, const std::vector<View>& inputs, Layout layout) {
  const View described = scenario_.program.describe_output(op, inputs);
  const View result = output(described.shape, layout, described.type);
  step(op, inputs, result);
  return result;
}

View CaseBuilder::output(const Dims& shape, Layout layout, DType type) {
  testing::ProgramBuilder& program = scenario_.program;
  const View view = allocate(BufferKind::Output, shape, layout, type);
  const Dims whole{program.buffers()[view.buffer].elements};
  const View poison = program.add_tensor(BufferKind::Input, whole, type);
  repeat(kPoison, contents(poison.buffer));
  program.add_step(Copy{}, {poison}, dense_view(view.buffer, type, whole));
  const auto method = static_cast<MethodId>(program.method_count() - 1);
  scenario_.outputs.push_back({view.buffer, poison.buffer, method, {}});
  return view;
}

void CaseBuilder::step(const Operator& op, const std::vector<View>& inputs,
                       const View& destination) {
  scenario_.program.add_step(op, inputs, destination);
  for (CheckedOutput& checked : scenario_.outputs) {
    if (checked.buffer == destination.buffer) {
      checked.views.push_back(destination);
    }
  }

  Tolerance inherited{.same_bits = true};
  for (const View& view : inputs) {
    if (scenario_.tolerances.contains(view.buffer)) {
      inherited = looser_of(inherited, scenario_.tolerances[view.buffer]);
    }
  }
  Tolerance own = tolerance_of(op, inputs);
  own.absolute *= amplification_;
  own.relative *= amplification_;
  const Tolerance total = std::holds_alternative<Copy>(op)
                              ? inherited
                              : stored_as(destination.type, passed_on(inherited) + own);
  Tolerance& kept = scenario_.tolerances.try_emplace(destination.buffer, total).first->second;
  kept = looser_of(kept, total);
}

void CaseBuilder::expect_same_bits(const View& view) {
  scenario_.tolerances[view.buffer] = {.same_bits = true};
}

Dims CaseBuilder::shape_of(const Operator& op, const std::vector<View>& inputs) {
  return scenario_.program.describe_output(op, inputs).shape;
}

void CaseBuilder::run(MethodId method) {
  scenario_.script.push_back({.kind = Action::Kind::Run, .policy = policy_, .method = method});
}

void CaseBuilder::reset() {
  scenario_.script.push_back({.kind = Action::Kind::Reset, .policy = policy_});
}

void CaseBuilder::rewrite(const View& view, std::size_t rows, std::size_t gap) {
  Bytes packed(contents(view.buffer).size());
  randomise(view, packed, 0, 1);
  const std::size_t row_bytes = packed.size() / rows;
  Action write{.kind = Action::Kind::Write, .policy = policy_, .input = view.buffer};
  write.rows = rows;
  write.pitch = row_bytes + gap;
  write.bytes.resize(rows * write.pitch - gap);
  repeat(kGuard, write.bytes);
  for (std::size_t row = 0; row < rows; ++row) {
    std::memcpy(&write.bytes[row * write.pitch], &packed[row * row_bytes], row_bytes);
  }
  scenario_.script.push_back(std::move(write));
}

void CaseBuilder::use_policy(int policy) {
  policy_ = policy;
  scenario_.policies = std::max(scenario_.policies, policy + 1);
}

}  // namespace actuon::conformance
