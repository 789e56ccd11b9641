#include <cmath>

#include "backends/cuda/plain/arguments.h"
#include "tests/backends/cuda/cases/cases.h"

namespace actuon::conformance {
namespace {

// A little more than the largest tile, so that every tile has whole and partial ones.
constexpr std::int64_t kRows = cuda::kLargeTile.rows + 3;
constexpr int kColumns = cuda::kLargeTile.columns;
constexpr int kDepth = cuda::kSmallTile.depth;

void add_matmuls(Cases& cases) {
  cases.push_back({"matmul of packed operands, three rounds", [](CaseBuilder& test) {
                     const int depth = 2 * kDepth + 4;
                     check_finished(test, Matmul{}, test.input({2, kRows, depth}),
                                    test.weight({2, kColumns + 4, depth}, depth), full_finish());
                   }});
  cases.push_back({"matmul of awkward operands", [](CaseBuilder& test) {
                     const int depth = kDepth + 1;
                     check_finished(
                         test, Matmul{}, test.input({2, kRows, depth}, Layout::Ragged),
                         test.weight({2, kColumns + 1, depth}, depth, Layout::Transposed),
                         full_finish(Layout::Strided), Layout::Misaligned);
                   }});
  for (const MatmulForm& form : kMatmulForms) {
    add(
        cases,
        [form](CaseBuilder& test) {
          const View left = test.input({1, kRows, kDepth + 1}, Layout::Ragged);
          form.check(test, form.operands(test, left, kColumns + 1, Layout::Strided), full_finish());
        },
        "%s matmul of awkward operands", form.name);
  }
}

void add_convolutions(Cases& cases) {
  const auto build = [](int channels, int filters, Layout layout) {
    return [=](CaseBuilder& test) {
      const Convolution convolution{.window = {.stride = {1, 1, 2},
                                               .dilation = {1, 2, 1},
                                               .pad_before = {0, 2, 1},
                                               .pad_after = {0, 2, 1}},
                                    .groups = 2};
      check_finished(test, convolution, test.input({2, 1, kRows / 8 + 1, 7, 2 * channels}, layout),
                     test.weight({2 * filters, 1, 3, 3, channels}, 9 * channels, layout),
                     full_finish(layout), layout);
    };
  };
  cases.push_back({"convolution of packed operands", build(8, kColumns + 4, Layout::Dense)});
  cases.push_back({"convolution of awkward operands", build(3, kColumns + 1, Layout::Ragged)});
}

void add_attention(Cases& cases) {
  const auto build = [](int depth, int value_depth, Layout layout) {
    return [=](CaseBuilder& test) {
      constexpr int kQueries = cuda::kManyQueries + 1;
      constexpr int kKeys = cuda::kAttentionTile + 6;
      // Odd queries see nothing in the first tile of keys.
      const View mask = test.weight({1, 1, kQueries, kKeys});
      test.fill(mask, [](const Dims& at) {
        return at[2] % 2 == 1 && at[3] < cuda::kAttentionTile ? -kInfinity : 0.0f;
      });
      test.check(
          Attention{1 / std::sqrt(static_cast<float>(depth))},
          {test.input({2, 2, kQueries, depth}, layout), test.input({2, 1, kKeys, depth}, layout),
           test.input({2, 1, kKeys, value_depth}, layout),
           broadcast(mask, {2, 2, kQueries, kKeys})},
          layout);
    };
  };
  cases.push_back({"attention of packed operands", build(64, 64, Layout::Dense)});
  cases.push_back({"attention of awkward operands, wide heads", build(67, 65, Layout::Ragged)});
}

void add_scatters(Cases& cases) {
  // Updates repeat their targets, within one warp's look at the indices and across several.
  const auto build = [](const Dims& data, std::int64_t count, std::int64_t index_columns,
                        DType type) {
    return [=](CaseBuilder& test) {
      const Dims updates{data[0], count, data[2]};
      const View indices = test.input({data[0], count, index_columns}, Layout::Dense, DType::I32);
      test.fill_integers(indices, [&](const Dims& at) {
        const bool stray = at[0] == 1 && at[1] == count - 1 && at[2] == 0;
        return stray ? data[1] : (at[1] / 2 * 7 + at[2]) % data[1];
      });
      test.check(Scatter{}, {test.input(data, Layout::Dense, type), broadcast(indices, updates),
                             test.input(updates, Layout::Dense, type)});
    };
  };
  cases.push_back(
      {"scatter of rows wider than a warp takes", build({2, 5, 300}, 3, 1, DType::BF16)});
  cases.push_back({"scatter of many narrow rows", build({2, 37, 22}, 150, 1, DType::F32)});
  cases.push_back({"scatter of single elements", build({2, 37, 3}, 150, 3, DType::F16)});
}

void add_rows(Cases& cases) {
  constexpr std::int64_t kMostHeld = 2 * cuda::kQuad * cuda::kMaxRowThreads;
  for (const Dims& shape : {Dims{1, 2, kMostHeld + 24}, Dims{3, 11, 24}}) {
    add_typed(
        cases, kFloatTypes,
        [=](CaseBuilder& test, DType type) {
          const View input = test.input(shape, Layout::Dense, type);
          Finish finish = full_finish();
          finish.result_type = DType::BF16;
          check_finished(test, Norm{}, input, test.weight({shape[2]}), finish);
          test.check(Softmax{}, {input});
        },
        "norm and softmax of %s", text_of(shape).c_str());
  }
}

/// Every row has the same gate and bias, from a table of one row for each iteration.
void adaptive_norm(CaseBuilder& test) {
  const Dims shape{1, 5, 1024};
  const View modulation = slice(test.weight({1, 3, 2 * shape[2]}), 1, 1, 1);
  test.check(Norm{NormKind::Rms, 1e-6f, {.result = DType::BF16}},
             {test.input(shape),
              {},
              test.weight({shape[2]}),
              broadcast(slice(modulation, 2, shape[2], shape[2]), shape)});
}

/// Each half of a head feeds both halves of the result, and all heads share the factors.
void rotary_embedding(CaseBuilder& test, DType type) {
  const Dims shape{5, 3, 2, 32};
  const View heads = slice(test.input({5, 4, 2, 32}, Layout::Dense, type), 1, 0, 3);
  const auto half = [&](int index) { return broadcast(slice(heads, 2, index, 1), shape); };
  const auto factors = [&] { return broadcast(test.input({5, 1, 2, 32}), shape); };
  test.check(expression({{Opcode::Input, 0},
                         {Opcode::Input, 1},
                         {Opcode::Input, 2},
                         {Opcode::Input, 3},
                         {Opcode::Multiply, 0, 1},
                         {Opcode::Multiply, 2, 3},
                         {Opcode::Add, 4, 5}},
                        type),
             {half(0), factors(), half(1), factors()}, Layout::Padded);
}

/// Reads all its values before it uses any, and never reads the last input.
void widest_expression(CaseBuilder& test) {
  constexpr std::uint8_t kValues = Pointwise::kMaxInstructions / 2;
  constexpr int kReadInputs = Pointwise::kMaxInputs - 1;
  std::vector<Instruction> code(2 * kValues - 1);
  for (std::uint8_t index = 0; index < kValues; ++index) {
    code[index] = {Opcode::Input, static_cast<std::uint8_t>(index % kReadInputs)};
  }
  for (std::uint8_t index = 0; index < kValues - 1; ++index) {
    code[kValues + index] = {Opcode::Subtract, index,
                             static_cast<std::uint8_t>(kValues + index - 1)};
  }
  const auto input = [&](DType type, Layout layout = Layout::Dense) {
    return test.input({23, 24}, layout, type);
  };
  test.check(expression(code),
             {input(DType::F32), input(DType::F16), input(DType::BF16), input(DType::U8),
              input(DType::F32, Layout::Ragged), input(DType::F16, Layout::Ragged),
              input(DType::BF16), input(DType::F32)});
}

}  // namespace

void add_plain_cases(Cases& cases) {
  add_matmuls(cases);
  add_convolutions(cases);
  add_attention(cases);
  add_scatters(cases);
  add_rows(cases);
  add(cases, adaptive_norm, "RMS norm with a gate of one row");
  add_typed(cases, kFloatTypes, rotary_embedding, "rotary embedding");
  cases.push_back(
      {"pointwise with the most results alive, and an unread input", widest_expression});
}

}  // namespace actuon::conformance
