// Matmuls whose columns come in pairs, whose right operand is bytes with scales, or both.
#include <cmath>

#include "tests/backends/conformance/cases/cases.h"

namespace actuon::conformance {
namespace {

/// Of the output.
struct Size {
  int batch = 1;
  int rows = 1;
  int columns = 1;
  int depth = 1;
};

/// The inputs of a step with no epilogue operands.
std::vector<View> operands_of(CaseBuilder& test, const MatmulForm& form, const Size& size,
                              DType type, Layout layout = Layout::Whole, bool constant = true) {
  const View left = test.input({size.batch, size.rows, size.depth},
                               layout == Layout::Whole ? Layout::Dense : layout, type);
  return form.operands(test, left, size.columns, layout, constant);
}

/// Gated as a transformer's feed-forward layer is, where the form has pairs.
Finish usual_finish() {
  return {.epilogue = {Activation::Silu}, .bias = true, .residual = true};
}

void at_edge_sizes(CaseBuilder& test, const MatmulForm& form, DType type) {
  constexpr Size kSizes[] = {{1, 1, 1, 1},   {1, 1, 67, 33}, {1, 7, 17, 9}, {1, 13, 33, 31},
                             {1, 37, 5, 18}, {3, 5, 12, 24}, {1, 3, 9, 603}};
  for (const Size& size : kSizes) {
    form.check(test, operands_of(test, form, size, type), usual_finish());
  }
}

/// Rows of whole 16-byte vectors, in any type.
void at_aligned_sizes(CaseBuilder& test, const MatmulForm& form, DType type) {
  constexpr Size kSizes[] = {{1, 1, 40, 128}, {1, 4, 8, 1040}, {1, 66, 36, 48}, {2, 17, 72, 32}};
  for (const Size& size : kSizes) {
    form.check(test, operands_of(test, form, size, type), usual_finish());
  }
}

void in_every_layout(CaseBuilder& test, const MatmulForm& form, DType type) {
  constexpr Size kSize{2, 5, 16, 32};
  for (const Layout layout : kAwkwardLayouts) {
    const bool constant = layout == Layout::Misaligned || layout == Layout::Transposed;
    form.check(test, operands_of(test, form, kSize, type, layout, constant), full_finish(layout),
               layout);
  }
  form.check(test, operands_of(test, form, kSize, type, Layout::Dense, false), {});
}

void every_epilogue(CaseBuilder& test, const MatmulForm& form, DType type) {
  const std::vector<View> inputs = operands_of(test, form, {1, 5, 24, 16}, type);
  for (const std::span<const Finish> menu : {every_finish(), mixed_finishes()}) {
    for (const Finish& finish : menu) {
      form.check(test, inputs, finish);
    }
  }
}

void shared_weights(CaseBuilder& test, const MatmulForm& form, DType type) {
  std::vector<View> inputs = operands_of(test, form, {1, 7, 20, 32}, type);
  View& right = inputs[Matmul::kRight];
  inputs[Matmul::kLeft] = test.input({3, 7, 32}, Layout::Padded, type);
  right = broadcast(right, {3, right.shape[1], 32});
  form.check(test, inputs, usual_finish(), Layout::Padded);

  inputs = operands_of(test, form, {1, 7, 20, 32}, type);
  inputs[Matmul::kRight] = slice(inputs[Matmul::kRight], 1, 3, 14);
  if (form.scaled) {
    inputs[Matmul::kScales] = broadcast(slice(inputs[Matmul::kScales], 0, 3, 1), {14});
  }
  form.check(test, inputs, {});
}

/// ReLU makes many of a pair's first sums zero, which must not hide a NaN in the second.
void nans_through_relu(CaseBuilder& test, const MatmulForm& form, DType type) {
  for (const Size& size : {Size{1, 9, 19, 21}, Size{1, 9, 24, 32}}) {
    const std::vector<View> inputs = operands_of(test, form, size, type);
    test.set(inputs[Matmul::kLeft], {0, 3, 20}, kNan);
    for (const int column : {4, 17}) {
      if (form.scaled) {
        test.set(inputs[Matmul::kScales], {column}, kNan);
      } else {
        test.set(inputs[Matmul::kRight], {0, column, 7}, kNan);
      }
    }
    form.check(test, inputs, {.epilogue = {Activation::Relu, Activation::Relu}});
  }
}

/// The left operand picks single weights, and the scales are powers of two, so nothing rounds.
void every_byte_is_exact(CaseBuilder& test, DType type) {
  const View left = test.input({1, 16, 16}, Layout::Dense, type);
  const View right = test.weight({1, 16, 16}, 1, Layout::Whole, DType::U8);
  const View scales = test.weight({16});
  test.fill(left, [](const Dims& at) { return at[1] == at[2] ? 1.f : 0.f; });
  test.fill_integers(right, [](const Dims& at) { return 16 * at[1] + at[2]; });
  test.fill(scales, [](const Dims& at) {
    return std::ldexp(at[0] % 3 == 0 ? -1.f : 1.f, 8 - 3 * static_cast<int>(at[0]));
  });
  test.amplify_rounding(0);
  test.check(Matmul{}, {left, right, {}, {}, {}, scales});
}

}  // namespace

std::vector<View> MatmulForm::operands(CaseBuilder& test, const View& left, std::int64_t columns,
                                       Layout layout, bool constant) const {
  const Dims shape{left.shape[0], paired ? 2 * columns : columns, left.shape[2]};
  const float deviation = 1 / std::sqrt(static_cast<float>(shape[2]));
  const DType type = scaled ? DType::U8 : left.type;
  std::vector<View> inputs{left, test.operand({shape, layout, type, constant, 0, deviation})};
  inputs.resize(Epilogue::kSlotCount);
  if (scaled) {
    constexpr float kByteDeviation = 74;
    const float scale = deviation / kByteDeviation;
    inputs.push_back(test.operand({{shape[1]}, layout, DType::F32, constant, scale, scale / 4}));
  }
  return inputs;
}

void MatmulForm::check(CaseBuilder& test, const std::vector<View>& inputs, Finish finish,
                       Layout output) const {
  if (paired) {
    finish.bias = finish.gate = false;
  }
  check_finished(test, Matmul{.paired = paired}, inputs, finish, output);
}

void add_matmul_form_cases(Cases& cases) {
  using Build = void (*)(CaseBuilder&, const MatmulForm&, DType);
  constexpr std::pair<const char*, Build> kBuilds[] = {
      {"edge sizes", at_edge_sizes},        {"aligned sizes", at_aligned_sizes},
      {"in every layout", in_every_layout}, {"every epilogue", every_epilogue},
      {"shared weights", shared_weights},   {"NaNs through ReLU", nans_through_relu}};
  for (const MatmulForm& form : kMatmulForms) {
    for (const auto& [name, build] : kBuilds) {
      const auto typed = [form, build = build](CaseBuilder& test, DType type) {
        build(test, form, type);
      };
      add_typed(cases, kFloatTypes, typed, "matmul/%s, %s", form.name, name);
    }
  }
  add_typed(cases, kFloatTypes, every_byte_is_exact, "matmul/int8, every byte is exact");
}

}  // namespace actuon::conformance
