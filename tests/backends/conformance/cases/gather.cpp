#include <cmath>

#include "tests/backends/conformance/cases/cases.h"

namespace actuon::conformance {
namespace {

constexpr std::array kTypes{DType::F32, DType::F16, DType::BF16, DType::I32, DType::U8};

/// Indices below `length` that differ between lines and within them.
View indices_of(CaseBuilder& test, const Dims& shape, std::int64_t length,
                Layout layout = Layout::Dense) {
  const View indices = test.input(shape, layout, DType::I32);
  test.fill_integers(
      indices, [=](const Dims& at) { return (3 * at[0] + 1009 * at[1] + 5 * at[2]) % length; });
  return indices;
}

void along_each_axis(CaseBuilder& test, DType type) {
  constexpr std::pair<Dims, int> kShapesAndCounts[] = {
      {{1, 1, 1}, 1}, {{1, 50, 1}, 7}, {{37, 9, 1}, 4}, {{1, 6, 300}, 2}, {{3, 5, 20}, 17}};
  for (const auto& [shape, count] : kShapesAndCounts) {
    test.check(Gather{}, {test.input(shape, Layout::Dense, type),
                          indices_of(test, {shape[0], count, shape[2]}, shape[1])});
  }
}

void in_every_layout(CaseBuilder& test, DType type) {
  for (const Layout layout : kAwkwardLayouts) {
    const View data = test.input({2, 9, 16}, layout, type);
    test.check(Gather{}, {data, indices_of(test, {2, 4, 16}, 9, layout)}, layout);
    const View rows = broadcast(indices_of(test, {2, 4, 1}, 9, layout), {2, 4, 16});
    test.check(Gather{}, {data, rows});
    test.check(Gather{}, {test.input({2, 9, 16}, Layout::Dense, type), rows}, layout);
  }
}

void rows_of_a_table(CaseBuilder& test, DType type) {
  for (const int width : {3, 64, 133}) {
    const View table = test.operand({{1, 40, width}, Layout::Whole, type, true});
    test.check(Gather{}, {broadcast(table, {2, 40, width}),
                          broadcast(indices_of(test, {2, 11, 1}, 40), {2, 11, width})});
  }
}

void indices_out_of_range(CaseBuilder& test, DType type) {
  static constexpr std::int64_t kIndices[] = {0, -1, 9, 10, 4, kNotAnInteger, INT32_MAX};
  const View data = test.input({2, 10, 8}, Layout::Dense, type);
  const View indices = test.input({2, 7, 8}, Layout::Dense, DType::I32);
  test.fill_integers(indices, [](const Dims& at) { return kIndices[(at[1] + at[2]) % 7]; });
  test.check(Gather{}, {data, indices});
  test.check(Gather{}, {data, broadcast(slice(indices, 2, 0, 1), indices.shape)});

  // Token ids, as an embedding takes them.
  const View table = test.operand({{1, 10, 133}, Layout::Whole, type, true});
  const View tokens = test.input({1, 7, 1}, Layout::Dense, DType::I32);
  test.fill_integers(tokens, [](const Dims& at) { return kIndices[at[1]]; });
  test.check(Gather{}, {table, broadcast(tokens, {1, 7, 133})});
}

void bits_are_kept(CaseBuilder& test, DType type) {
  const float edges[] = {-0.0f, 1e-39f, 1e-7f, -kInfinity, -std::nanf("0x120000")};
  const View data = test.input({1, 5, 4}, Layout::Dense, type);
  test.fill(data, [&](const Dims& at) { return edges[at[1]]; });
  test.expect_same_bits(test.check(Gather{}, {data, indices_of(test, {1, 6, 4}, 5)}));
}

}  // namespace

void add_gather_cases(Cases& cases) {
  add_typed(cases, kTypes, along_each_axis, "gather/along each axis");
  add_typed(cases, kTypes, in_every_layout, "gather/in every layout");
  add_typed(cases, kTypes, rows_of_a_table, "gather/rows of a constant table");
  add_typed(cases, std::span(kTypes).first(4), indices_out_of_range,
            "gather/an index out of range is loud");
  add_typed(cases, std::span(kTypes).last(1), indices_out_of_range,
            "gather/an index out of range gives 0");
  add_typed(cases, kFloatTypes, bits_are_kept, "gather/every bit is kept");
}

}  // namespace actuon::conformance
