#include <cmath>

#include "tests/backends/conformance/cases/cases.h"

namespace actuon::conformance {
namespace {

struct Sizes {
  int batch;
  int heads;
  int key_heads;
  int queries;
  int keys;
  int depth;
  int value_depth;

  Dims mask() const { return {batch, heads, queries, keys}; }
  Attention op() const { return {1 / std::sqrt(static_cast<float>(depth))}; }
};

std::vector<View> operands_of(CaseBuilder& test, const Sizes& sizes,
                              Layout layout = Layout::Dense) {
  return {test.input({sizes.batch, sizes.heads, sizes.queries, sizes.depth}, layout),
          test.input({sizes.batch, sizes.key_heads, sizes.keys, sizes.depth}, layout),
          test.input({sizes.batch, sizes.key_heads, sizes.keys, sizes.value_depth}, layout),
          {}};
}

void add_sizes(Cases& cases) {
  constexpr Sizes kSizes[] = {
      {1, 1, 1, 1, 1, 1, 1},      {1, 2, 2, 5, 1, 8, 8},      {1, 4, 4, 1, 77, 64, 64},
      {2, 3, 3, 7, 9, 8, 8},      {1, 2, 2, 17, 33, 36, 36},  {1, 2, 2, 64, 64, 64, 64},
      {1, 1, 1, 65, 129, 64, 64}, {1, 2, 2, 31, 63, 72, 72},  {1, 1, 1, 9, 40, 264, 264},
      {1, 1, 1, 130, 15, 16, 16}, {1, 1, 1, 10, 602, 32, 32}, {1, 2, 2, 13, 21, 5, 19},
      {1, 1, 1, 6, 35, 128, 3},   {2, 6, 2, 11, 37, 16, 16},  {1, 4, 1, 1, 50, 256, 256},
  };
  for (const Sizes& sizes : kSizes) {
    const auto build = [sizes](CaseBuilder& test) {
      test.check(sizes.op(), operands_of(test, sizes));
    };
    add(cases, build, "attention/%d of %d heads on %d, %d queries, %d keys, depths %d and %d",
        sizes.batch, sizes.heads, sizes.key_heads, sizes.queries, sizes.keys, sizes.depth,
        sizes.value_depth);
  }
}

void add_layouts(Cases& cases) {
  static constexpr Sizes kSizes{2, 2, 2, 8, 20, 16, 16};
  for (const Layout layout : kAwkwardLayouts) {
    const auto build = [layout](CaseBuilder& test) {
      std::vector<View> dense = operands_of(test, kSizes);
      std::vector<View> awkward = operands_of(test, kSizes, layout);
      dense[Attention::kMask] = test.input(kSizes.mask());
      awkward[Attention::kMask] = test.input(kSizes.mask(), layout);
      for (int slot = 0; slot < Attention::kSlotCount; ++slot) {
        std::vector<View> inputs = dense;
        inputs[slot] = awkward[slot];
        test.check(kSizes.op(), inputs);
      }
      test.check(kSizes.op(), dense, layout);
    };
    add(cases, build, "attention/each operand %s in turn", name_of(layout));
  }
}

/// A mask, shared by the batch and heads, that hides the keys for which `hidden(query, key)`.
void check_masked(CaseBuilder& test, const Sizes& sizes,
                  bool (*hidden)(std::int64_t query, std::int64_t key)) {
  const View mask = test.weight({1, 1, sizes.queries, sizes.keys});
  test.fill(mask, [hidden](const Dims& at) { return hidden(at[2], at[3]) ? -kInfinity : 0.0f; });
  std::vector<View> inputs = operands_of(test, sizes);
  inputs[Attention::kMask] = broadcast(mask, sizes.mask());
  test.check(sizes.op(), inputs);
}

void causal_mask(CaseBuilder& test) {
  check_masked(test, {2, 2, 1, 70, 70, 16, 16},
               [](std::int64_t query, std::int64_t key) { return key > query; });
}

void leading_keys_hidden(CaseBuilder& test) {
  // A running maximum stays at minus infinity over whole blocks of keys.
  check_masked(test, {1, 2, 2, 12, 300, 8, 8},
               [](std::int64_t query, std::int64_t key) { return key < 27 * query; });
}

void row_with_every_key_hidden(CaseBuilder& test) {
  check_masked(test, {1, 2, 2, 5, 40, 8, 8},
               [](std::int64_t query, std::int64_t key) { return query == 2 || key % 3 == 0; });
}

void padding_mask_of_the_lowest_float(CaseBuilder& test) {
  constexpr Sizes kSizes{2, 2, 2, 6, 150, 8, 8};
  const View mask = test.input({2, 1, 1, kSizes.keys});
  test.fill(mask, [](const Dims& at) {
    const bool padding = at[0] == 0 ? at[3] < 140 : at[3] >= 9;
    return padding ? std::numeric_limits<float>::lowest() : 0.0f;
  });
  std::vector<View> inputs = operands_of(test, kSizes);
  inputs[Attention::kMask] = broadcast(mask, kSizes.mask());
  test.check(kSizes.op(), inputs);
}

void scores_that_overflow_an_exponential(CaseBuilder& test) {
  constexpr Sizes kSizes{1, 2, 2, 9, 140, 16, 16};
  constexpr float kSharpness = 40;
  test.amplify_rounding(2 * kSharpness);
  const std::vector<View> inputs = operands_of(test, kSizes);
  test.check(Attention{kSharpness * kSizes.op().scale}, inputs);
  test.check(Attention{-kSharpness * kSizes.op().scale}, inputs);
}

void heads_within_one_projection(CaseBuilder& test) {
  const Dims heads_first{0, 2, 1, 3};
  const View projection = permute(test.input({2, 37, 12, 32}), heads_first);
  const View output = permute(test.output({2, 37, 4, 32}), heads_first);
  test.step(Attention{0.17f},
            {slice(projection, 1, 0, 4), slice(projection, 1, 4, 4), slice(projection, 1, 8, 4)},
            output);
}

void constant_and_broadcast_operands(CaseBuilder& test) {
  const View query = broadcast(test.weight({1, 3, 10, 16}), {2, 3, 10, 16});
  const View memory = broadcast(test.input({2, 1, 23, 16}), {2, 3, 23, 16});
  test.check(Attention{0.25f}, {query, memory, memory});
  test.check(Attention{0.25f},
             {test.input({1, 2, 4, 16}), test.weight({1, 2, 19, 16}), test.weight({1, 2, 19, 16})});
}

void nan_in_each_operand(CaseBuilder& test) {
  constexpr Sizes kSizes{1, 5, 5, 6, 70, 12, 12};
  std::vector<View> inputs = operands_of(test, kSizes);
  inputs[Attention::kMask] = test.input(kSizes.mask());
  test.set(inputs[Attention::kQuery], {0, 0, 5, 11}, kNan);
  test.set(inputs[Attention::kKey], {0, 1, 0, 0}, kNan);
  test.set(inputs[Attention::kValue], {0, 2, 69, 3}, kNan);
  test.set(inputs[Attention::kMask], {0, 3, 1, 35}, kNan);
  test.check(kSizes.op(), inputs);
}

}  // namespace

void add_attention_cases(Cases& cases) {
  add_sizes(cases);
  add_layouts(cases);
  add(cases, causal_mask, "attention/causal mask");
  add(cases, leading_keys_hidden, "attention/leading keys hidden");
  add(cases, row_with_every_key_hidden, "attention/a row with every key hidden");
  add(cases, padding_mask_of_the_lowest_float, "attention/padding mask of the lowest float");
  add(cases, scores_that_overflow_an_exponential, "attention/scores that overflow an exponential");
  add(cases, heads_within_one_projection, "attention/heads within one projection");
  add(cases, constant_and_broadcast_operands, "attention/constant and broadcast operands");
  add(cases, nan_in_each_operand, "attention/NaN in each operand");
}

}  // namespace actuon::conformance
