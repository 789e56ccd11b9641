#include "tests/backends/conformance/cases/attention_sizes.h"
#include "tests/backends/cuda/cases/cases.h"

namespace actuon::conformance {
namespace {

using Sizes = AttentionSizes;

/// NaN follows every row, and the last key.
std::vector<View> operands_of(CaseBuilder& test, const Sizes& sizes, DType type) {
  const auto padded = [&](int heads, int rows, int columns) {
    return test.input({sizes.batch, heads, rows, columns}, Layout::Padded, type);
  };
  return {padded(sizes.heads, sizes.queries, sizes.depth),
          padded(sizes.key_heads, sizes.keys, sizes.depth),
          padded(sizes.key_heads, sizes.keys, sizes.value_depth),
          {}};
}

void add_sizes(Cases& cases) {
  // Each width of tile, whole and in part; and heads several tiles deep, or several wide.
  constexpr Sizes kSizes[] = {
      {1, 2, 1, 19, 330, 64, 64},  {2, 2, 2, 35, 70, 40, 56},   {1, 3, 1, 7, 200, 80, 80},
      {1, 1, 1, 18, 135, 72, 88},  {1, 2, 1, 9, 200, 128, 128}, {1, 1, 1, 5, 70, 104, 112},
      {1, 4, 1, 5, 101, 256, 256}, {1, 1, 1, 17, 37, 328, 24},  {1, 1, 1, 3, 70, 8, 520},
  };
  for (const Sizes& sizes : kSizes) {
    const auto build = [sizes](CaseBuilder& test, DType type) {
      test.check(sizes.op(), operands_of(test, sizes, type), Layout::Padded);
    };
    add_typed(cases, kFloatTypes, build, "%d keys, depths %d and %d", sizes.keys, sizes.depth,
              sizes.value_depth);
  }
}

/// Large enough to be offered the whole shortlist, and for the ring of tiles to go round.
void many_arrangements(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{1, 2, 1, 65, 530, 64, 64};
  test.check(kSizes.op(), operands_of(test, kSizes, type));
}

/// Each query sees a window of keys, so whole tiles, warps and splits before and after it see none.
/// The last sees none at all, and another has a NaN where it would otherwise see nothing.
void check_windows(CaseBuilder& test, const Sizes& sizes, DType type, Layout layout) {
  const View mask = test.input(sizes.mask(), layout);
  test.fill(mask, [&](const Dims& at) {
    const std::int64_t start = at[2] * sizes.keys / (sizes.queries - 1);
    const bool seen = at[3] >= start && at[3] < start + sizes.keys / 3;
    return seen ? static_cast<float>((at[0] + 2 * at[1] + at[3]) % 5) / 2 : -kInfinity;
  });
  test.set(mask, {0, 1, 1, sizes.keys - 1}, kNan);
  std::vector<View> inputs = operands_of(test, sizes, type);
  inputs[Attention::kMask] = mask;
  test.check(sizes.op(), inputs, layout);
}

void add_masks(Cases& cases) {
  for (const Layout layout : {Layout::Ragged, Layout::Transposed}) {
    const auto build = [layout](CaseBuilder& test, DType type) {
      check_windows(test, {2, 4, 2, 9, 203, 16, 16}, type, layout);
    };
    add_typed(cases, kFloatTypes, build, "windows of keys, %s", name_of(layout));
  }
  for (const int depth : {80, 128, 256}) {
    const auto build = [depth](CaseBuilder& test, DType type) {
      check_windows(test, {1, 3, 1, 6, 139, depth, depth}, type, Layout::Dense);
    };
    add_typed(cases, kFloatTypes, build, "windows of keys, heads of %d", depth);
  }
}

/// More than the second launch loads at once, into rows that end in half an octet.
void many_splits(CaseBuilder& test) {
  check_windows(test, {1, 2, 1, 4, 400, 8, 12}, DType::F32, Layout::Dense);
}

/// Shaped like an action expert, whose blocks have several warps along both rows and keys.
void wide_heads_on_one_key_head(CaseBuilder& test) {
  check_windows(test, {1, 8, 1, 9, 230, 256, 256}, DType::BF16, Layout::Dense);
}

/// Three warps along the rows by four along the keys, which is the largest block.
void twelve_warps(CaseBuilder& test) {
  check_windows(test, {1, 3, 1, 15, 1500, 64, 64}, DType::F32, Layout::Dense);
}

/// Hides the keys and the queries of a prompt's padding from all heads, with finite numbers.
View padding_mask(CaseBuilder& test, const Sizes& sizes, float hidden) {
  const View mask = test.input({1, 1, sizes.queries, sizes.keys});
  test.fill(mask, [&](const Dims& at) {
    const bool is_padding = at[2] % 4 == 1 || at[3] < sizes.keys / 2;
    return is_padding ? hidden : at[3] + 1 == sizes.keys ? -kInfinity : 0.0f;
  });
  return broadcast(mask, sizes.mask());
}

/// A prefix's keys and values stay in one buffer, whose last rows each iteration writes anew.
void check_cached_prefix(CaseBuilder& test, const Sizes& sizes, DType type, float hidden) {
  const Dims heads_first{0, 2, 1, 3};
  const int prefix = sizes.keys - sizes.queries;
  const View cache =
      test.blank(BufferKind::Activation, {1, sizes.keys, 2 * sizes.key_heads, sizes.depth}, type);
  const View keys = slice(cache, 2, 0, sizes.key_heads);
  const View values = slice(cache, 2, sizes.key_heads, sizes.key_heads);
  // Constants, so that each step waits for one other alone and may overlap it.
  const auto write = [&](int first, int count) {
    for (const View& whole : {keys, values}) {
      const View rows = slice(whole, 1, first, count);
      test.step(Copy{}, {test.weight(rows.shape, 1, Layout::Whole, type)}, rows);
    }
  };
  const View mask = padding_mask(test, sizes, hidden);
  const View query = test.input({1, sizes.heads, sizes.queries, sizes.depth}, Layout::Dense, type);
  write(0, prefix);
  for (int iteration = 0; iteration < 3; ++iteration) {
    write(prefix, sizes.queries);
    test.check(sizes.op(), {query, permute(keys, heads_first), permute(values, heads_first), mask});
  }
}

void cached_prefixes(CaseBuilder& test, DType type) {
  check_cached_prefix(test, {1, 6, 2, 7, 150, 64, 64}, type, -3.4028235e38f);
  check_cached_prefix(test, {1, 4, 1, 6, 140, 256, 256}, type, -2.3819763e38f);
}

void scales_that_cannot_be_folded(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{1, 1, 1, 20, 70, 8, 8};
  const std::vector<View> inputs = operands_of(test, kSizes, type);
  test.amplify_rounding(type == DType::F32 ? 4 : 1);
  for (const float scale : {-0.3f, 0.0f, 1.25f}) {
    test.check(Attention{scale}, inputs);
  }
}

}  // namespace

void add_attention_tile_cases(Cases& cases) {
  add_sizes(cases);
  add_masks(cases);
  add_typed(cases, kHalfTypes, many_arrangements, "many arrangements of warps");
  add(cases, wide_heads_on_one_key_head, "wide heads on one key head, bfloat16");
  add_typed(cases, kHalfTypes, cached_prefixes, "a padded prefix, whose cache is partly rewritten");
  add(cases, twelve_warps, "twelve warps");
  add(cases, many_splits, "many splits");
  add_typed(cases, kFloatTypes, scales_that_cannot_be_folded, "scales that cannot be folded");
}

}  // namespace actuon::conformance
