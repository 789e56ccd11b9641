#include <bit>
#include <cmath>

#include "backends/cuda/gemm/arguments.h"
#include "tests/backends/cuda/cases/cases.h"

namespace actuon::conformance {
namespace {

using Build = void (*)(CaseBuilder&, DType);

// More than half of the largest tile, so that all are offered, and a multiple of none.
constexpr int kRows = cuda::gemm::k256x128.rows / 2 + 3;
constexpr int kColumns = cuda::gemm::k256x128.columns / 2 + 8;

int stage_depth(DType type) {
  return cuda::gemm::kStageRowBytes / static_cast<int>(size_of(type));
}

int chunk_depth(DType type) {
  return stage_depth(type) / 8;
}

View weight_of(CaseBuilder& test, const Dims& shape, DType type, Layout layout = Layout::Whole) {
  const std::int64_t depth = shape.rank == 3 ? shape[2] : element_count(shape) / shape[0];
  return test.weight(shape, depth, layout, type);
}

/// Deep enough to go round every pipeline and to be split. NaNs follow each row's last chunk.
void deep_matmul(CaseBuilder& test, DType type) {
  const int depth = 8 * stage_depth(type) + chunk_depth(type);
  check_finished(test, Matmul{}, test.input({1, kRows, depth}, Layout::Padded, type),
                 weight_of(test, {1, kColumns, depth}, type, Layout::Padded), full_finish(),
                 Layout::Padded);
}

/// Wide enough for every tile of warpgroups, and deep enough to go twice round their rings.
void long_ring(CaseBuilder& test, DType type) {
  const int depth = 25 * stage_depth(type) + chunk_depth(type);
  const int columns = cuda::gemm::kGroups128x256In4.columns / 2 + 8;
  check_finished(test, Matmul{}, test.input({1, 65, depth}, Layout::Padded, type),
                 weight_of(test, {1, columns, depth}, type, Layout::Padded),
                 {.bias = true, .residual = true});
}

/// Each factor in turn serves all batches. Then rows overlap, which no tensor map describes.
void shared_factors(CaseBuilder& test, DType type) {
  const Dims shape{3, 20, 72};
  const View own = test.input(shape, Layout::Padded, type);
  const View shared = broadcast(weight_of(test, {1, 20, 72}, type), shape);
  test.check(Matmul{}, {own, shared});
  test.check(Matmul{}, {shared, own});
  test.check(Matmul{}, {broadcast(test.input({3, 1, 72}, Layout::Dense, type), shape), shared});
}

/// A stage holds parts of several taps.
void grouped_convolution(CaseBuilder& test, DType type) {
  const Convolution convolution{.window = {.stride = {1, 1, 2},
                                           .dilation = {1, 2, 1},
                                           .pad_before = {1, 2, 0},
                                           .pad_after = {0, 1, 2}},
                                .groups = 2};
  const int channels = chunk_depth(type);
  check_finished(test, convolution, test.input({2, 2, 8, 9, 2 * channels}, Layout::Padded, type),
                 weight_of(test, {2 * kColumns, 2, 3, 3, channels}, type),
                 {.epilogue = {.last = Activation::Relu}, .bias = true, .residual = true});
}

void stem(CaseBuilder& test, DType type) {
  const Convolution convolution{{{1, 2, 2}, {1, 1, 1}, {0, 3, 3}, {0, 3, 3}}};
  check_finished(test, convolution, test.input({1, 1, 21, 25, 3}, Layout::Dense, type),
                 weight_of(test, {kColumns, 1, 7, 7, 3}, type),
                 {.epilogue = {.first = Activation::Relu}, .bias = true});
}

void one_operand_gathered(CaseBuilder& test, DType type) {
  const int depth = 8 * stage_depth(type) + chunk_depth(type);
  for (const bool left : {true, false}) {
    test.check(Matmul{},
               {test.input({2, 9, depth}, left ? Layout::Ragged : Layout::Padded, type),
                weight_of(test, {2, 11, depth}, type, left ? Layout::Padded : Layout::Transposed)});
  }
}

/// With as many taps as a mask has bits, and with more along an axis that needs none.
void long_windows(CaseBuilder& test, DType type) {
  constexpr int kHalf = cuda::gemm::kTapBits / 2;
  test.check(Convolution{{.pad_before = {0, 7, 7}, .pad_after = {0, 7, 7}}},
             {test.input({1, 1, 3, 9, 1}, Layout::Dense, type),
              weight_of(test, {8, 1, kHalf, kHalf, 1}, type)});
  test.check(
      Convolution{{.pad_before = {0, 1, 0}}},
      {test.input({1, 1, 3, 44, 1}, Layout::Dense, type), weight_of(test, {8, 1, 2, 40, 1}, type)});
}

void several_bands(CaseBuilder& test, DType type) {
  test.check(Matmul{}, {test.input({1, cuda::gemm::kBandRows + kRows, 8}, Layout::Dense, type),
                        weight_of(test, {1, 40, 8}, type)});
}

/// The right operand must not be read before the step that writes it has ended. The matmul waits
/// for nothing else, or it would not start early.
void computed_right_operand(CaseBuilder& test, DType type) {
  const View left = test.weight({1, 70, 64}, 1, Layout::Whole, type);
  const View right = test.compute(Copy{}, {weight_of(test, {1, 40, 64}, type)});
  test.check(Copy{}, {test.compute(Matmul{{.result = type}}, {left, right})});
}

/// Each operand of the epilogue in float32, while the others have 16 bits; and then all of them.
void mixed_epilogues(CaseBuilder& test, DType type) {
  const View left = test.input({1, kRows, 16}, Layout::Dense, type);
  const View right = weight_of(test, {1, kColumns, 16}, type);
  for (const int wide : {1, 2, 4, 7}) {
    const auto type_for = [&](int bit) { return (wide & bit) != 0 ? DType::F32 : type; };
    check_finished(test, Matmul{}, left, right,
                   {.epilogue = {Activation::Silu, Activation::Relu},
                    .bias = true,
                    .gate = true,
                    .residual = true,
                    .result_type = type_for(1),
                    .gate_type = type_for(2),
                    .residual_type = type_for(4)});
  }
}

/// A GPU makes NaNs with every bit set, which overflow when they are rounded as integers. Split
/// float32 gives NaN for an infinity, so the gate is zero there, which makes NaN of both.
void non_finite_factors(CaseBuilder& test, DType type) {
  const View left = test.input({1, 9, 32}, Layout::Dense, type);
  const View right = weight_of(test, {1, 16, 32}, type);
  const View gate = test.input({1, 9, 16}, Layout::Dense, type);
  test.set(left, {0, 1, 5}, std::bit_cast<float>(0x7fffffff));
  test.set(right, {0, 2, 31}, std::bit_cast<float>(0xffffffff));
  test.set(left, {0, 3, 0}, kInfinity);
  test.set(right, {0, 4, 7}, -kInfinity);
  test.fill(gate, [&](const Dims& at) {
    return type == DType::F32 && (at[1] == 3 || at[2] == 4) ? 0.0f : 1.0f;
  });
  test.check(Matmul{{.result = type}}, {left, right, {}, gate});
}

/// With terms of one sign, errors of one sign add up. A tensor core's would, if float32 were summed
/// within it; and so would those of factors that were cut off.
void positive_terms(CaseBuilder& test, int depth) {
  const auto positive = [&](int rows, float mean) {
    return test.operand({.shape = {1, rows, depth}, .mean = mean, .deviation = mean / 4});
  };
  test.check(Matmul{}, {positive(9, 1), positive(16, 8.0f / static_cast<float>(depth))});
}

/// Through every pipeline and split, with an epilogue that the kernel applies itself.
void deep_form(CaseBuilder& test, const MatmulForm& form, DType type) {
  const int depth = 8 * stage_depth(type) + 16;
  const View left = test.input({1, kRows, depth}, Layout::Padded, type);
  const int columns = form.paired ? kColumns / 2 + 4 : kColumns;
  const Finish finish = form.paired ? Finish{.epilogue = {Activation::GeluTanh}}
                                    : Finish{.bias = true, .residual = true};
  form.check(test, form.operands(test, left, columns, Layout::Padded), finish, Layout::Padded);
}

/// Results of each width, over several matrices and tiles. Pairs with a residual take two launches.
void epilogues_of_form(CaseBuilder& test, const MatmulForm& form, DType type) {
  const View left = test.input({2, kRows / 2 + 1, 16}, Layout::Dense, type);
  const std::vector<View> inputs = form.operands(test, left, kColumns);
  for (const DType result : {type, DType::F32}) {
    form.check(test, inputs,
               {.epilogue = {Activation::Silu}, .bias = true, .gate = true, .result_type = result});
  }
  form.check(test, inputs, {.epilogue = {Activation::Relu}, .residual = true});
}

void gathered_pairs(CaseBuilder& test, DType type) {
  constexpr MatmulForm kPaired{.paired = true};
  kPaired.check(test, kPaired.operands(test, test.input({1, 9, 21}, Layout::Ragged, type), 40),
                {.epilogue = {Activation::Silu}});
}

/// Those of vision transformers. A filter of 14 x 14 x 3 is not whole chunks either.
void patches(CaseBuilder& test, DType type) {
  for (const int side : {14, 16}) {
    const View image = test.input({2, 1, 2 * side, 3 * side, 3}, Layout::Dense, type);
    const View positions = test.weight({1, 1, 2, 3, 24});
    test.check(Convolution{.window = {.stride = {1, side, side}}},
               {image,
                weight_of(test, {24, 1, side, side, 3}, type),
                test.weight({24}),
                {},
                broadcast(positions, {2, 1, 2, 3, 24})});
  }
}

/// A rounding to TF32 is 2^13 times one to float32, but a sum has only one for each factor.
void add_tf32(Cases& cases, Build build, const std::string& name, double amplification = 1 << 10) {
  const auto amplified = [=](CaseBuilder& test) {
    test.amplify_rounding(amplification);
    build(test, DType::F32);
  };
  cases.push_back({.name = name + ", TF32", .build = amplified, .tf32 = true});
}

}  // namespace

void add_gemm_cases(Cases& cases) {
  const auto add_types = [&](std::span<const DType> types, Build build, const char* name) {
    for (const DType type : types) {
      add(
          cases, [=](CaseBuilder& test) { build(test, type); }, "%s, %s", name, name_of(type));
    }
  };
  // The two 16-bit types differ only in their arithmetic.
  constexpr DType kEachSize[] = {DType::F32, DType::BF16};
  add_types(kFloatTypes, deep_matmul, "deep matmul");
  add_types(kHalfTypes, long_ring, "long ring");
  add_types({{DType::BF16}}, shared_factors, "shared factors");
  add_types(kEachSize, grouped_convolution, "grouped convolution");
  add_types(kFloatTypes, stem, "stem");
  add_types(kEachSize, one_operand_gathered, "one operand gathered");
  add_types(kEachSize, long_windows, "long windows");
  add_types(kEachSize, computed_right_operand, "computed right operand");
  add_types({{DType::F16}}, several_bands, "several bands");
  add_types(kHalfTypes, mixed_epilogues, "mixed epilogues");
  add_types(kFloatTypes, non_finite_factors, "non-finite factors");
  add(
      cases, [](CaseBuilder& test) { positive_terms(test, 4608); }, "positive terms");
  add_types(kEachSize, gathered_pairs, "gathered pairs");
  add_types({{DType::BF16}}, patches, "patches");
  add_types({{DType::BF16}}, check_gated_rows, "a gate of one row, and a float32 residual");
  add_types({{DType::BF16}}, check_computed_bytes, "computed bytes and scales");
  for (const MatmulForm& form : kMatmulForms) {
    add_typed(
        cases, form.scaled && !form.paired ? std::span<const DType>(kFloatTypes) : kEachSize,
        [form](CaseBuilder& test, DType type) { deep_form(test, form, type); }, "deep matmul, %s",
        form.name);
    add_typed(
        cases, {{DType::F16}},
        [form](CaseBuilder& test, DType type) { epilogues_of_form(test, form, type); },
        "epilogues, %s", form.name);
  }

  add_tf32(cases, gathered_pairs, "gathered pairs", 1 << 11);
  add_tf32(cases, deep_matmul, "deep matmul");
  add_tf32(cases, stem, "stem");
  add_tf32(cases, non_finite_factors, "non-finite factors");
  add_tf32(
      cases, [](CaseBuilder& test, DType) { positive_terms(test, 256); }, "positive terms", 16);
}

}  // namespace actuon::conformance
