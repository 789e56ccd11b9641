#include <cmath>

#include "tests/backends/conformance/cases/cases.h"

namespace actuon::conformance {
namespace {

struct Sizes {
  int outer;
  int length;
  int inner;
  int count;

  Dims data() const { return {outer, length, inner}; }
  Dims updates() const { return {outer, count, inner}; }
};

/// Indices that differ between lines, and within a line until every place has been taken.
View indices_of(CaseBuilder& test, const Sizes& sizes, Layout layout = Layout::Dense) {
  constexpr int kPrime = 1009;
  const View indices = test.input(sizes.updates(), layout, DType::I32);
  test.fill_integers(indices, [&](const Dims& at) {
    return (3 * at[0] + kPrime * at[1] + 5 * at[2]) % sizes.length;
  });
  return indices;
}

void check_scatter(CaseBuilder& test, const Sizes& sizes, DType type, const View& indices,
                   Layout layout = Layout::Dense) {
  test.check(
      Scatter{},
      {test.input(sizes.data(), layout, type), indices, test.input(sizes.updates(), layout, type)},
      layout);
}

void along_each_axis(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes[] = {{1, 1, 1, 1},   {1, 50, 1, 7},  {37, 9, 1, 4},
                              {1, 6, 300, 2}, {3, 17, 20, 5}, {1, 300, 8, 300}};
  for (const Sizes& sizes : kSizes) {
    check_scatter(test, sizes, type, indices_of(test, sizes));
  }
}

void in_every_layout(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{2, 9, 16, 4};
  for (const Layout layout : kAwkwardLayouts) {
    check_scatter(test, kSizes, type, indices_of(test, kSizes, layout), layout);
  }
}

void whole_rows(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{2, 20, 24, 6};
  const View rows = test.operand({{1, kSizes.count, 1}, Layout::Whole, DType::I32, true});
  test.fill_integers(rows, [](const Dims& at) { return 19 - 3 * at[1]; });
  check_scatter(test, kSizes, type, broadcast(rows, kSizes.updates()));
}

void one_scalar(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{3, 11, 7, 4};
  const auto scalar = [&](const Dims& shape) {
    return broadcast(test.weight({1, 1, 1}, 1, Layout::Whole, type), shape);
  };
  const View indices = indices_of(test, kSizes);
  const View data = test.input(kSizes.data(), Layout::Dense, type);
  test.check(Scatter{}, {data, indices, scalar(kSizes.updates())});
  test.check(Scatter{}, {scalar(kSizes.data()), indices, scalar(kSizes.updates())});
}

void equal_indices(CaseBuilder& test, DType type) {
  for (const Sizes& sizes : {Sizes{2, 5, 9, 23}, Sizes{1, 3, 1, 700}, Sizes{2, 1, 40, 3}}) {
    check_scatter(test, sizes, type, indices_of(test, sizes));
  }
}

void indices_out_of_range(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{4, 10, 6, 4};
  constexpr std::int64_t kWrong[] = {-1, kSizes.length, std::numeric_limits<std::int32_t>::min(),
                                     std::numeric_limits<std::int32_t>::max()};
  // Good indices come before and after the wrong ones, and most lines have none.
  const View indices = indices_of(test, kSizes);
  for (int outer = 0; outer < kSizes.outer; ++outer) {
    const View one = slice(slice(slice(indices, 0, outer, 1), 1, outer, 1), 2, 5 - outer, 1);
    test.fill_integers(one, [&](const Dims& /*index*/) { return kWrong[outer]; });
  }
  check_scatter(test, kSizes, type, indices);
  check_scatter(test, kSizes, type, broadcast(slice(indices, 2, 5, 1), kSizes.updates()));
  check_scatter(test, kSizes, type, broadcast(slice(indices, 2, 2, 1), kSizes.updates()));
}

void bits_are_kept(CaseBuilder& test, DType type) {
  constexpr Sizes kSizes{1, 7, 5, 3};
  const float edges[] = {-0.0f, 1e-39f, 1e-7f, -kInfinity, -std::nanf("0x120000")};
  const auto of_edges = [&](const Dims& shape, int shift) {
    const View view = test.input(shape, Layout::Dense, type);
    test.fill(view, [&](const Dims& at) { return edges[(at[2] + shift) % std::ssize(edges)]; });
    return view;
  };
  test.expect_same_bits(test.check(Scatter{}, {of_edges(kSizes.data(), 0), indices_of(test, kSizes),
                                               of_edges(kSizes.updates(), 1)}));
}

}  // namespace

void add_scatter_cases(Cases& cases) {
  add_typed(cases, kFloatTypes, along_each_axis, "scatter/along each axis");
  add_typed(cases, kFloatTypes, in_every_layout, "scatter/in every layout");
  add_typed(cases, kFloatTypes, whole_rows, "scatter/whole rows, by constant indices");
  add_typed(cases, kFloatTypes, one_scalar, "scatter/a scalar goes to every index");
  add_typed(cases, kFloatTypes, equal_indices, "scatter/the last of equal indices wins");
  add_typed(cases, kFloatTypes, indices_out_of_range,
            "scatter/an index out of range turns its line to NaN");
  add_typed(cases, kFloatTypes, bits_are_kept, "scatter/every bit is kept");
}

}  // namespace actuon::conformance
