#include "tests/backends/cpu/cases.h"

#include <cmath>
#include <limits>

#include "platform/half.h"
#include "tests/backends/conformance/cases/cases.h"

namespace actuon::cpu {
namespace {

using namespace conformance;
using Size = std::int64_t;

constexpr Epilogue kReluLast{.last = Activation::Relu};

Window padded_by(int pad, int stride = 1) {
  return {.stride = {1, stride, stride}, .pad_before = {0, pad, pad}, .pad_after = {0, pad, pad}};
}

/// A square convolution with a bias, a residual and ReLU.
Case convolution(const std::string& name, const Dims& input, Size filters, Size taps,
                 const Window& window, Layout layout = Layout::Dense, DType type = DType::F32) {
  return {name, [=](CaseBuilder& test) {
            const Convolution op{.window = window,
                                 .epilogue = {.last = Activation::Relu, .result = type}};
            const View image = test.input(input, layout, type);
            const View weight = test.weight({filters, 1, taps, taps, input[4]},
                                            taps * taps * input[4], Layout::Whole, type);
            const View residual = test.input(test.shape_of(op, {image, weight}), layout, type);
            test.check(op, {image, weight, test.weight({filters}), {}, residual}, layout);
          }};
}

void add_winograd(Cases& cases) {
  const Window same = padded_by(1);
  cases.push_back(convolution("winograd/whole tiles", {1, 1, 8, 12, 16}, 16, 3, same));
  cases.push_back(convolution("winograd/ragged tiles", {2, 1, 7, 9, 19}, 21, 3, same));
  cases.push_back(convolution("winograd/one row", {1, 1, 1, 26, 16}, 17, 3, same));
  cases.push_back(convolution("winograd/no padding", {1, 1, 11, 13, 17}, 16, 3, padded_by(0)));
  cases.push_back(convolution("winograd/tiles of padding", {1, 1, 2, 3, 16}, 16, 3, padded_by(7)));
  cases.push_back(convolution("winograd/uneven padding", {1, 1, 9, 9, 16}, 16, 3,
                              {.pad_before = {0, 2, 0}, .pad_after = {0, 0, 3}}));
  cases.push_back(convolution("winograd/several planes", {2, 3, 5, 4, 16}, 16, 3, same));
  cases.push_back(convolution("winograd/blocks of tiles", {1, 1, 41, 43, 16}, 16, 3, same));
  cases.push_back(convolution("winograd/own weights in blocks", {1, 1, 5, 9, 150}, 135, 3, same));
  cases.push_back(convolution("winograd/shared weights in blocks", {1, 1, 5, 9, 70}, 83, 3, same));
  cases.push_back(convolution("winograd/gaps", {2, 1, 6, 7, 32}, 32, 3, same, Layout::Ragged));
  cases.push_back(convolution("winograd/phases", {2, 1, 21, 24, 32}, 32, 5, padded_by(0, 2)));
  cases.push_back(
      convolution("winograd/ragged phases in blocks", {1, 1, 14, 19, 70}, 21, 5, padded_by(3, 2)));
  cases.push_back({"winograd/computed weights, gate, strided output", [=](CaseBuilder& test) {
                     const View weight = test.operand({.shape = {20, 1, 3, 3, 18},
                                                       .layout = Layout::Reversed,
                                                       .deviation = 0.08f});
                     const Convolution op{.window = same, .epilogue = {.first = Activation::Silu}};
                     test.check(op,
                                {test.input({1, 1, 9, 10, 18}),
                                 weight,
                                 {},
                                 test.input({1, 1, 9, 10, 20}, Layout::Transposed)},
                                Layout::Strided);
                   }});
  cases.push_back({"winograd/a NaN stays near its pixel", [=](CaseBuilder& test) {
                     const View image = test.input({1, 1, 20, 20, 16});
                     test.set(image, {0, 0, 3, 4, 5}, std::numeric_limits<float>::quiet_NaN());
                     test.check(Convolution{.window = same, .epilogue = kReluLast},
                                {image, test.weight({16, 1, 3, 3, 16}, 144)});
                   }});
}

/// 5 taps along the width, with a bias, a residual and ReLU.
Case line(const std::string& name, const Dims& input, Size filters, int before = 2, int after = 2,
          Layout layout = Layout::Dense, DType type = DType::F32) {
  return {"line winograd/" + name, [=](CaseBuilder& test) {
            const Convolution op{
                .window = {.pad_before = {0, 0, before}, .pad_after = {0, 0, after}},
                .epilogue = {.last = Activation::Relu, .result = type}};
            const View pixels = test.input(input, layout, type);
            const View weight =
                test.weight({filters, 1, 1, 5, input[4]}, 5 * input[4], Layout::Whole, type);
            const View residual = test.input(test.shape_of(op, {pixels, weight}), layout, type);
            test.check(op, {pixels, weight, test.weight({filters}), {}, residual}, layout);
          }};
}

void add_line_winograd(Cases& cases) {
  cases.push_back(line("whole blocks", {1, 1, 1, 16, 64}, 128));
  cases.push_back(line("ragged tiles, channels and filters", {1, 1, 1, 27, 75}, 83));
  cases.push_back(line("bands across lines", {2, 2, 3, 11, 33}, 17));
  cases.push_back(line("no padding", {1, 1, 1, 19, 32}, 16, 0, 0));
  cases.push_back(line("tiles of padding", {1, 1, 1, 3, 32}, 16, 13, 4));
  cases.push_back(line("gaps", {2, 1, 1, 8, 40}, 32, 2, 2, Layout::Ragged));
  for (const DType type : kHalfTypes) {
    cases.push_back(line(name_of(type), {1, 1, 1, 27, 75}, 83, 2, 2, Layout::Dense, type));
  }
  cases.push_back({"line winograd/computed weights", [](CaseBuilder& test) {
                     const View weight = test.operand({.shape = {20, 1, 1, 5, 35},
                                                       .layout = Layout::Reversed,
                                                       .deviation = 0.08f});
                     test.check(Convolution{}, {test.input({1, 1, 1, 20, 35}), weight});
                   }});
}

void add_unpadded(Cases& cases) {
  const Window halving = padded_by(0, 2);
  cases.push_back(convolution("unpadded/stem", {2, 1, 21, 38, 3}, 32, 7, halving));
  cases.push_back(convolution("unpadded/blocks of runs", {1, 1, 20, 17, 37}, 123, 5, halving));
  cases.push_back(convolution("unpadded/one tap", {1, 1, 16, 13, 9}, 5, 1, halving));
  cases.push_back(convolution("unpadded/strided planes, dilated rows", {2, 5, 12, 15, 4}, 19, 3,
                              {.stride = {2, 3, 1}, .dilation = {1, 2, 1}}));
}

void add_direct(Cases& cases) {
  cases.push_back(convolution("direct/stem", {2, 1, 21, 38, 3}, 64, 7, padded_by(3, 2)));
  cases.push_back(convolution("direct/stem on planar channels", {1, 1, 12, 15, 3}, 16, 7,
                              padded_by(3, 2), Layout::Reversed));
  cases.push_back(
      convolution("direct/window wider than the image", {1, 1, 3, 2, 5}, 9, 7, padded_by(4)));
  cases.push_back(
      convolution("direct/depth blocks split a tap", {1, 1, 7, 9, 130}, 70, 3, padded_by(1, 2)));
  cases.push_back(convolution("direct/depth blocks split a tap with gaps", {1, 1, 5, 6, 130}, 20, 3,
                              padded_by(1, 2), Layout::Ragged));
  cases.push_back(convolution("direct/3x3 with strided channels", {1, 1, 9, 9, 16}, 16, 3,
                              padded_by(1), Layout::Strided));
}

Case matmul(const std::string& name, Size rows, Size columns, Size depth,
            Layout layout = Layout::Dense, DType type = DType::F32) {
  return {name, [=](CaseBuilder& test) {
            test.check(Matmul{{.last = Activation::Relu, .result = type}},
                       {test.input({1, rows, depth}, layout, type),
                        test.weight({1, columns, depth}, depth, Layout::Whole, type),
                        test.weight({columns}),
                        {},
                        test.input({1, rows, columns}, layout, type)},
                       layout);
          }};
}

void add_products(Cases& cases) {
  cases.push_back(matmul("product/blocks of rows", 251, 80, 9));
  cases.push_back(matmul("product/groups of columns", 7, 1100, 21));
  cases.push_back(matmul("product/blocks of depth", 13, 133, 1101));
  cases.push_back(
      matmul("product/every kind of block, gathered", 125, 66, 520, Layout::Transposed));
  cases.push_back({"product/every tile shape", [](CaseBuilder& test) {
                     for (const Size columns : {3, 8, 13, 30, 47, 64}) {
                       const View weight = test.weight({1, columns, 7}, 7);
                       for (Size rows = 1; rows <= 6; ++rows) {
                         test.check(Matmul{}, {test.input({1, rows, 7}), weight});
                       }
                     }
                   }});
  cases.push_back(
      {"product/a shared weight over a batch with gaps", [](CaseBuilder& test) {
         const View weight = broadcast(test.weight({1, 70, 33}, 33), {5, 70, 33});
         test.check(Matmul{}, {test.input({5, 4, 33}, Layout::Ragged), weight}, Layout::Padded);
       }});
}

/// Packed at load if `layout` is whole, and else as the step runs.
void form_in_blocks(CaseBuilder& test, const MatmulForm& form, DType type, Layout layout) {
  const Finish finish{.epilogue = {Activation::GeluTanh}, .bias = true, .residual = true};
  for (const auto& [rows, columns, depth] : {std::array{125, 35, 21}, {2, 565, 19}, {8, 69, 530}}) {
    const View left = test.input({1, rows, depth}, Layout::Dense, type);
    form.check(test, form.operands(test, left, columns, layout), finish);
  }
}

void add_forms(Cases& cases) {
  for (const MatmulForm& form : kMatmulForms) {
    for (const Layout layout : {Layout::Whole, Layout::Ragged}) {
      const auto build = [=](CaseBuilder& test, DType type) {
        form_in_blocks(test, form, type, layout);
      };
      add_typed(cases, std::array{DType::F32, DType::BF16}, build,
                "product/%s in every kind of block, %s", form.name, name_of(layout));
    }
  }
  cases.push_back(
      {"constant/bytes as a table and as a weight", [](CaseBuilder& test) {
         const MatmulForm form{.scaled = true};
         const std::vector<View> inputs = form.operands(test, test.input({1, 3, 24}), 70);
         const View row = test.input({1, 1, 1}, Layout::Dense, DType::I32);
         test.fill_integers(row, [](const Dims& /*at*/) { return 67; });
         test.check(Gather{}, {inputs[Matmul::kRight], broadcast(row, {1, 1, 24})});
         form.check(test, inputs, {});
       }});
}

void add_constants(Cases& cases) {
  cases.push_back({"constant/two shapes of panels", [](CaseBuilder& test) {
                     const View weight = test.weight({1, 96, 20}, 30);
                     test.check(Matmul{}, {test.input({1, 3, 20}), weight});
                     test.check(Matmul{}, {test.input({1, 3, 40}), reshape(weight, {1, 48, 40})});
                   }});
  cases.push_back({"constant/both sides of a product", [](CaseBuilder& test) {
                     const View weight = test.weight({1, 20, 20}, 5);
                     test.check(Matmul{}, {weight, weight});
                   }});
  cases.push_back({"constant/copied, then a weight", [](CaseBuilder& test) {
                     const View weight = test.weight({1, 70, 9}, 9);
                     test.check(Copy{}, {weight});
                     test.check(Matmul{}, {test.input({1, 3, 9}), weight});
                   }});
  cases.push_back({"constant/packed for a matmul and a convolution", [](CaseBuilder& test) {
                     const View weight = test.weight({1, 70, 144}, 144);
                     test.check(Matmul{}, {test.input({1, 3, 144}), weight});
                     test.check(
                         Convolution{.window = padded_by(1)},
                         {test.input({1, 1, 8, 12, 16}), reshape(weight, {70, 1, 3, 3, 16})});
                   }});
}

void add_tasks(Cases& cases) {
  cases.push_back({"tasks/attention over blocks of queries and keys", [](CaseBuilder& test) {
                     test.check(Attention{0.2f},
                                {test.input({1, 2, 101, 24}), test.input({1, 1, 203, 24}),
                                 test.input({1, 1, 203, 70}), test.input({1, 2, 101, 203})});
                   }});
  cases.push_back({"tasks/long rows", [](CaseBuilder& test) {
                     const View rows = test.input({2, 9, 2100});
                     test.check(Norm{}, {rows, test.weight({2100})});
                     test.check(Softmax{}, {rows});
                   }});
  cases.push_back({"tasks/pool", [](CaseBuilder& test) {
                     test.check(Pool{.size = {1, 3, 3}, .window = padded_by(1, 2)},
                                {test.input({2, 1, 41, 43, 35})});
                   }});
  cases.push_back(
      {"tasks/copy between unlike gaps", [](CaseBuilder& test) {
         test.check(Copy{}, {test.input({7, 71, 73}, Layout::Transposed)}, Layout::Ragged);
       }});
  for (const Size channels : {3, 5}) {
    cases.push_back(
        {"tasks/image of " + std::to_string(channels) + " channels", [=](CaseBuilder& test) {
           const Dims shape{151, 161, channels};
           test.check(expression({{Opcode::Input, 0},
                                  {.opcode = Opcode::Constant, .constant = 255},
                                  {Opcode::Divide, 0, 1},
                                  {Opcode::Input, 1},
                                  {Opcode::Subtract, 2, 3}}),
                      {test.input(shape, Layout::Dense, DType::U8),
                       broadcast(test.weight({1, 1, channels}), shape)});
         }});
  }
}

/// Blocks and tasks begin in the middle of runs, and the operands' runs differ.
void short_runs(CaseBuilder& test, DType type) {
  const Pointwise rotate = expression({{Opcode::Input, 0},
                                       {Opcode::Input, 1},
                                       {Opcode::Multiply, 0, 1},
                                       {Opcode::Input, 2},
                                       {Opcode::Input, 3},
                                       {Opcode::Multiply, 3, 4},
                                       {Opcode::Add, 2, 5}},
                                      type);
  for (const auto& [rows, length] : {std::pair{90, 2}, {40, 7}, {9, 16}, {47, 36}}) {
    const Dims shape{rows, 5, 2, length};
    const View halves = slice(test.input({rows, 7, 2, length}, Layout::Dense, type), 1, 1, 5);
    test.check(rotate,
               {broadcast(slice(halves, 2, 0, 1), shape),
                broadcast(test.input({rows, 1, 2, length}, Layout::Transposed), shape),
                broadcast(test.input({rows, 5, 1, 1}, Layout::Ragged, type), shape),
                broadcast(test.input({1, 5, 2, length}, Layout::Padded, DType::U8), shape)},
               Layout::Ragged);
  }
}

/// A block of queries spans heads, and a mask's rows lie in place or are gathered.
void heads_that_share_keys(CaseBuilder& test) {
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  for (const Layout layout : {Layout::Whole, Layout::Transposed}) {
    const View mask = test.input({2, 1, 19, 37}, layout);
    test.fill(mask, [](const Dims& at) { return at[3] > at[2] + 9 * at[0] ? kLowest : 0; });
    const View cache = permute(test.input({2, 37, 5, 8}), {0, 2, 1, 3});
    test.check(Attention{-0.3f},
               {permute(test.input({2, 19, 6, 8}), {0, 2, 1, 3}), slice(cache, 1, 1, 2),
                slice(cache, 1, 3, 2), broadcast(mask, {2, 6, 19, 37})},
               Layout::Ragged);
  }
}

void scatter_over_many_lines(CaseBuilder& test) {
  const Dims shape{3, 300, 50};
  const View indices = test.input(shape, Layout::Dense, DType::I32);
  test.fill_integers(indices, [](const Dims& at) {
    return at == Dims{1, 7, 20} ? -1 : (at[0] + at[1] * at[2]) % 200;
  });
  test.check(Scatter{}, {test.input({3, 200, 50}), indices, test.input(shape)});
}

void reductions_over_many_lines(CaseBuilder& test) {
  for (const Dims& shape : {Dims{3, 70, 333}, Dims{301, 170, 1}, Dims{2500, 5, 3}}) {
    const View input = test.input(shape);
    test.check(Reduce{ReduceKind::Variance}, {input}, Layout::Ragged);
    test.check(Reduce{ReduceKind::ArgMin, DType::I32}, {input});
    const View best = test.check(TopK{4}, {input});
    test.check(Gather{}, {input, best});
  }
}

void many_groups(CaseBuilder& test) {
  check_finished(test, GroupNorm{6}, test.input({2, 130, 120}), test.weight({120}), full_finish());
}

void many_draws(CaseBuilder& test) {
  const View key = test.input({Random::kKeyWords}, Layout::Dense, DType::I32);
  test.check(Random{Distribution::Normal, 0, 100, 448}, {key});
  test.check(Random{Distribution::Integer, 100, 2, 30001, 7}, {key});
}

void resize_over_many_rows(CaseBuilder& test) {
  const auto every_other = [&](Size count) {
    const View starts = test.input({count}, Layout::Dense, DType::I32);
    test.fill_integers(starts, [](const Dims& at) { return 2 * at[0]; });
    return starts;
  };
  test.check(Resize{}, {test.input({2, 61, 201, 3}), every_other(30), test.weight({30, 3}, 3),
                        every_other(100), test.weight({100, 3}, 3)});
}

void add_halves(Cases& cases) {
  for (const DType type : kHalfTypes) {
    const std::string name = name_of(type);
    const auto dense = Layout::Dense;
    cases.push_back(convolution(name + "/winograd, own weights", {1, 1, 5, 9, 150}, 135, 3,
                                padded_by(1), dense, type));
    cases.push_back(convolution(name + "/winograd, shared weights", {1, 1, 5, 9, 70}, 83, 3,
                                padded_by(1), dense, type));
    cases.push_back(convolution(name + "/winograd, phases", {1, 1, 14, 19, 19}, 21, 5,
                                padded_by(2, 2), dense, type));
    cases.push_back(convolution(name + "/depth blocks split a tap", {1, 1, 7, 9, 130}, 70, 3,
                                padded_by(1, 2), dense, type));
    cases.push_back(matmul(name + "/every kind of block", 125, 67, 520, dense, type));
    cases.push_back(matmul(name + "/groups of columns", 7, 1100, 21, dense, type));
  }
}

/// Products of bfloat16 take rows and columns in pairs, and terms in fours.
void every_remainder_of_a_tile(CaseBuilder& test) {
  constexpr DType kType = DType::BF16;
  for (Size rows = 1; rows <= 7; ++rows) {
    for (const Size columns : {1, 6, 11, 16, 17}) {
      const Size depth = rows + columns;
      test.check(Matmul{}, {test.input({1, rows, depth}, Layout::Ragged, kType),
                            test.weight({1, columns, depth}, depth, Layout::Whole, kType)});
    }
  }
}

/// Such weights are packed at each run, here from runs of three terms that straddle the fours.
void weights_with_gaps(CaseBuilder& test) {
  for (const Layout layout : {Layout::Ragged, Layout::Reversed}) {
    test.check(Convolution{}, {test.input({1, 1, 5, 6, 3}, Layout::Dense, DType::BF16),
                               test.weight({19, 1, 3, 3, 3}, 27, layout, DType::BF16)});
  }
}

/// Every value widened and narrowed again, and each tie narrowed with the floats either side of it.
void every_conversion(CaseBuilder& test, DType type) {
  constexpr Size kValues = 1 << 16;
  const auto value_of = [type](Size bits) {
    return (type == DType::F16 ? f16_to_float : bf16_to_float)(static_cast<std::uint16_t>(bits));
  };
  const View halves = test.input({kValues}, Layout::Dense, type);
  test.fill(halves,
            [&](const Dims& at) { return std::isnan(value_of(at[0])) ? kNan : value_of(at[0]); });
  test.check(expression({{Opcode::Input, 0}}), {halves});
  test.expect_same_bits(test.check(expression({{Opcode::Input, 0}}, type), {halves}));

  const View ties = test.input({kValues, 3});
  test.fill(ties, [&](const Dims& at) {
    // The gap is taken from the even neighbour, which is finite beside the largest value.
    const float value = value_of(at[0]);
    const float tie = value + (value_of(at[0] | 1) - value_of(at[0] & ~1)) / 2;
    const float towards[] = {0, tie, std::copysign(kInfinity, tie)};
    return std::isnan(tie) ? kNan : std::nextafter(tie, towards[at[1]]);
  });
  test.check(expression({{Opcode::Input, 0}}, type), {ties});
}

}  // namespace

std::vector<Case> path_cases() {
  Cases cases;
  add_winograd(cases);
  add_line_winograd(cases);
  add_unpadded(cases);
  add_direct(cases);
  add_products(cases);
  add_forms(cases);
  add_constants(cases);
  add_tasks(cases);
  add_typed(cases, kFloatTypes, short_runs, "tasks/pointwise over short runs");
  add(cases, heads_that_share_keys, "tasks/attention over heads that share keys");
  add(cases, scatter_over_many_lines, "tasks/scatter");
  add(cases, resize_over_many_rows, "tasks/resize");
  add(cases, reductions_over_many_lines, "tasks/reduce, top-k and gather");
  add(cases, many_groups, "tasks/group norm");
  add(cases, many_draws, "tasks/random");
  add_halves(cases);
  add(cases, every_remainder_of_a_tile, "bfloat16/every remainder of a tile");
  add(cases, weights_with_gaps, "bfloat16/weights with gaps");
  add_typed(cases, kHalfTypes, every_conversion, "conversion/every value and every tie");
  return cases;
}

}  // namespace actuon::cpu
