#include "backends/cuda/streaming/arguments.h"
#include "tests/backends/cuda/cases/cases.h"

namespace actuon::conformance {
namespace {

/// bfloat16 differs from float16 in one instruction, so the largest cases leave it out.
constexpr std::array kBothSizes{DType::F32, DType::F16};

/// One chunk more than takes the longest ring round once.
std::int64_t long_depth(DType type) {
  constexpr cuda::StreamingTile kTile = cuda::kStreaming16x16;
  return (kTile.stages() * kTile.line_bytes + 16) / static_cast<std::int64_t>(size_of(type));
}

void add_matmuls(Cases& cases) {
  add_typed(
      cases, kBothSizes,
      [](CaseBuilder& test, DType type) {
        const std::int64_t depth = long_depth(type);
        check_finished(test, Matmul{}, test.input({1, 50, depth}, Layout::Dense, type),
                       test.weight({1, 68, depth}, depth, Layout::Whole, type), full_finish());
      },
      "matmul with a partial tile along each axis");
  add_typed(
      cases, kFloatTypes,
      [](CaseBuilder& test, DType type) {
        const std::int64_t depth = long_depth(type);
        check_finished(test, Matmul{}, test.input({2, 1, depth}, Layout::Padded, type),
                       test.weight({2, 19, depth}, depth, Layout::Padded, type),
                       full_finish(Layout::Strided), Layout::Misaligned);
      },
      "matmuls of one row, with an awkward epilogue");
  add(
      cases,
      [](CaseBuilder& test) {
        const View right = test.compute(Copy{}, {test.weight({1, 20, 96}, 96)});
        // It waits for that step alone, so the two may overlap.
        test.check(Copy{}, {test.compute(Matmul{}, {test.weight({1, 5, 96}), right})});
      },
      "matmul waits for a right operand that the step before it writes");
  add(
      cases,
      [](CaseBuilder& test) {
        const View left = test.input({1, 4, 96});
        test.set(left, {0, 1, 40}, kInfinity);
        test.set(left, {0, 2, 95}, kNan);
        test.check(Matmul{}, {left, test.weight({1, 20, 96}, 96)});
      },
      "split precision keeps an infinity and a NaN");
}

void add_forms(Cases& cases) {
  for (const MatmulForm& form : kMatmulForms) {
    // Large enough to be offered every tile, and a chunk of bytes past a whole stage.
    add_typed(
        cases, form.scaled ? kHalfTypes : kBothSizes,
        [form](CaseBuilder& test, DType type) {
          const View left = test.input({1, 35, 784}, Layout::Padded, type);
          form.check(test, form.operands(test, left, form.paired ? 67 : 134, Layout::Padded),
                     full_finish(), Layout::Padded);
        },
        "%s matmul with a partial tile along each axis", form.name);
  }
  add_typed(cases, {{DType::BF16}}, check_gated_rows, "a gate of one row, and a float32 residual");
  add_typed(cases, {{DType::BF16}}, check_computed_bytes, "computed bytes and scales");
}

void add_convolutions(Cases& cases) {
  add_typed(
      cases, kBothSizes,
      [](CaseBuilder& test, DType type) {
        const auto channels = static_cast<std::int64_t>(528 / size_of(type));
        const Convolution convolution{.window = {.pad_before = {0, 0, 2}, .pad_after = {0, 0, 2}}};
        check_finished(test, convolution, test.input({1, 1, 1, 16, channels}, Layout::Dense, type),
                       test.weight({32, 1, 1, 5, channels}, 5 * channels, Layout::Whole, type),
                       full_finish());
      },
      "convolution whose taps end within stages");
  add(
      cases,
      [](CaseBuilder& test) {
        constexpr DType kType = DType::BF16;
        const Convolution convolution{.window = {.stride = {1, 1, 2},
                                                 .dilation = {1, 2, 1},
                                                 .pad_before = {1, 2, 1},
                                                 .pad_after = {0, 2, 1}},
                                      .groups = 2};
        check_finished(test, convolution, test.input({2, 2, 3, 5, 2 * 56}, Layout::Padded, kType),
                       test.weight({2 * 18, 2, 3, 3, 56}, 18 * 56, Layout::Whole, kType),
                       full_finish(Layout::Ragged), Layout::Reversed);
      },
      "grouped convolution of volumes, with several taps in a stage");
}

}  // namespace

void add_streaming_cases(Cases& cases) {
  add_matmuls(cases);
  add_forms(cases);
  add_convolutions(cases);
}

}  // namespace actuon::conformance
