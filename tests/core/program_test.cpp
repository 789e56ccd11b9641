#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "core/program/schema.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

View operand(const Dims& shape, DType type = DType::F32) {
  return dense_view(0, type, shape);
}

std::string outcome_of(const Operator& op, const std::vector<View>& inputs) {
  const Result<TensorType> output = infer_output(op, inputs);
  return output.ok() ? text_of(output.value().shape).c_str() : output.status().message();
}

struct SchemaCase {
  const char* outcome;
  Operator op;
  std::vector<View> inputs;
};

TEST_CASE("the schema gives each operator's shape, or names what does not fit") {
  const View left = operand({1, 3, 4});
  const View right = operand({1, 5, 4});
  const View image = operand({2, 1, 15, 20, 6});
  const View filters = operand({8, 1, 3, 3, 3});
  const Window halving{{1, 2, 2}, {1, 1, 1}, {0, 1, 1}, {0, 1, 1}};
  const View query = operand({1, 4, 7, 8});
  const View key = operand({1, 2, 9, 8});
  const Pointwise identity = expression({{Opcode::Input}});
  const SchemaCase cases[] = {
      {"[1, 3, 5]", Matmul{}, {left, right, operand({5}), {}, operand({1, 3, 5})}},
      {"expected 5 input slots, got 2", Matmul{}, {left, right}},
      {"right is missing", Matmul{}, {left, {}, {}, {}, {}}},
      {"right: expected shape [1, 5, 4]", Matmul{}, {left, operand({1, 5, 2}), {}, {}, {}}},
      {"bias: expected float32", Matmul{}, {left, right, operand({5}, DType::I32), {}, {}}},
      {"gate: expected shape [1, 3, 5]", Matmul{}, {left, right, {}, left, {}}},
      {"activation number 99", Matmul{{.last = Activation{99}}}, {left, right, {}, {}, {}}},
      {"output: expected a shape",
       Matmul{},
       {operand({1, 1 << 16, 4}), operand({1, 1 << 16, 4}), {}, {}, {}}},
      {"[2, 1, 8, 10, 8]", Convolution{halving, 2}, {image, filters, {}, {}, {}}},
      {"in 0 groups", Convolution{halving, 0}, {image, filters, {}, {}, {}}},
      {"window stride", Convolution{{.stride{1, 0, 1}}, 2}, {image, filters, {}, {}, {}}},
      {"spans 17", Convolution{{.dilation{1, 8, 1}}, 2}, {image, filters, {}, {}, {}}},
      {"[2, 1, 8, 10, 6]", Pool{PoolKind::Max, {1, 3, 3}, halving}, {image}},
      {"window padding", Pool{.window{.pad_after{0, -1, 0}}}, {image}},
      {"[1, 4, 7, 3]", Attention{}, {query, key, operand({1, 2, 9, 3}), operand({1, 4, 7, 9})}},
      {"not a multiple", Attention{}, {key, query, query, {}}},
      {"value: expected shape", Attention{}, {query, key, query, {}}},
      {"mask: expected shape", Attention{}, {query, key, key, query}},
      {"scale: expected a finite", Attention{NAN}, {query, key, key, {}}},
      {"scale: expected shape [4]", Norm{}, {left, operand({3}), {}, {}, {}}},
      {"epsilon", Norm{.epsilon = -1}, {left, {}, {}, {}, {}}},
      {"expected rank 3", Softmax{}, {query}},
      {"input 1: expected shape", identity, {left, right}},
      {"[2]", identity, {operand({2}, DType::I32)}},
      {"does not precede", expression({{Opcode::Input}, {Opcode::Select, 0, 0, 0, 1}}), {left}},
      {"does not precede", expression({{Opcode::Input}, {Opcode::Select, 0, 1}}), {left}},
      {"operand out of range", expression({{.opcode = Opcode::Input, .condition = 32}}), {left}},
      {"result: expected a float", expression({{Opcode::Input}}, DType::U8), {left}},
      {"reads input 1 of 1", expression({{Opcode::Input, 1}}), {left}},
      {"does not precede", expression({{Opcode::Input}, {Opcode::Add, 0, 1}}), {left}},
      {"expected 1 to 32 instructions", Pointwise{}, {left}},
      {"expected a shape of 1 to", Copy{}, {operand({2, 0})}},
  };
  for (const SchemaCase& test : cases) {
    const std::string outcome = outcome_of(test.op, test.inputs);
    CHECK_MESSAGE(outcome.find(test.outcome) != std::string::npos, outcome);
  }
}

void check_types(std::span<const SchemaCase> cases) {
  for (const SchemaCase& test : cases) {
    const Result<TensorType> output = infer_output(test.op, test.inputs);
    const std::string outcome = output.ok() ? std::string("gives ") + name_of(output.value().type) +
                                                  " " + outcome_of(test.op, test.inputs)
                                            : output.status().message();
    CHECK_MESSAGE(outcome.find(test.outcome) != std::string::npos, outcome);
  }
}

TEST_CASE("the schema gives the type of a step with 16-bit operands, or names the misfit") {
  using enum DType;
  const View half = operand({1, 4, 4}, F16);
  const View brain = operand({1, 4, 4}, BF16);
  const View bytes = operand({1, 4, 4}, U8);
  const View image = operand({1, 1, 1, 1, 1}, BF16);
  const View head = operand({1, 1, 4, 4}, F16);
  const View wide_head = operand({1, 1, 4, 4});
  const SchemaCase cases[] = {
      {"gives float32", Matmul{}, {half, half, {}, {}, {}}},
      {"gives bfloat16", Matmul{{.result = BF16}}, {half, half, operand({4}), brain, half}},
      {"left: expected a float type, got uint8", Matmul{}, {bytes, bytes, {}, {}, {}}},
      {"right: expected float16, got bfloat16", Matmul{}, {half, brain, {}, {}, {}}},
      {"bias: expected float32, got float16", Matmul{}, {half, half, operand({4}, F16), {}, {}}},
      {"gate: expected a float type", Matmul{}, {half, half, {}, bytes, {}}},
      {"residual: expected a float type", Matmul{}, {half, half, {}, {}, bytes}},
      {"result: expected a float type, got int32",
       Matmul{{.result = I32}},
       {half, half, {}, {}, {}}},
      {"type number 5 is unknown", Matmul{{.result = DType{5}}}, {half, half, {}, {}, {}}},
      {"type number 200 is unknown", expression({{Opcode::Input}}, DType{200}), {half}},
      {"gives float16", Convolution{.epilogue{.result = F16}}, {image, image, {}, {}, {}}},
      {"weight: expected bfloat16", Convolution{}, {image, operand(image.shape), {}, {}, {}}},
      {"gives float16", Attention{}, {head, head, head, wide_head}},
      {"key: expected float16", Attention{}, {head, wide_head, head, {}}},
      {"value: expected float16", Attention{}, {head, head, wide_head, {}}},
      {"mask: expected float32", Attention{}, {head, head, head, head}},
      {"gives float16", Norm{.epilogue{.result = F16}}, {brain, operand({4}), {}, {}, {}}},
      {"scale: expected float32", Norm{}, {half, operand({4}, F16), {}, {}, {}}},
      {"gives bfloat16", Softmax{}, {brain}},
      {"input: expected a float type", Softmax{}, {bytes}},
      {"gives bfloat16", Pool{}, {image}},
      {"input: expected a float type", Pool{}, {operand(image.shape, I32)}},
  };
  check_types(cases);
}

TEST_CASE("the schema gives the output of a paired or int8 matmul, or names the misfit") {
  using enum DType;
  const Matmul paired{.paired = true};
  const View left = operand({1, 3, 4}, BF16);
  const View right = operand({1, 6, 4}, BF16);
  const View bytes = operand({1, 6, 4}, U8);
  const View scales = operand({6});
  const View halved = operand({1, 3, 3});
  const SchemaCase cases[] = {
      {"gives float32 [1, 3, 3]", paired, {left, right, {}, {}, halved}},
      {"gives float32 [1, 3, 6]", Matmul{}, {left, bytes, scales, {}, {}, scales}},
      {"gives float32 [1, 3, 3]", paired, {left, bytes, {}, {}, {}, scales}},
      {"expected columns in pairs, got 3", paired, {left, left, {}, {}, {}}},
      {"expected no bias or gate", paired, {left, right, operand({3}), {}, {}}},
      {"expected no bias or gate", paired, {left, right, {}, halved, {}}},
      {"residual: expected shape [1, 3, 3]", paired, {left, right, {}, {}, operand({1, 3, 6})}},
      {"right: expected bfloat16, got uint8", Matmul{}, {left, bytes, {}, {}, {}}},
      {"right: expected uint8, got bfloat16", Matmul{}, {left, right, {}, {}, {}, scales}},
      {"left: expected a float type", Matmul{}, {bytes, bytes, {}, {}, {}, scales}},
      {"scales is missing", Matmul{}, {left, bytes, {}, {}, {}, {}}},
      {"scales: expected float32", Matmul{}, {left, bytes, {}, {}, {}, operand({6}, BF16)}},
      {"scales: expected rank 1", Matmul{}, {left, bytes, {}, {}, {}, operand({1, 6})}},
      {"scales: expected shape [6]", paired, {left, bytes, {}, {}, {}, operand({3})}},
      {"expected 6 input slots, got 7", Matmul{}, {left, bytes, {}, {}, {}, scales, scales}},
  };
  check_types(cases);
}

TEST_CASE("the schema gives the output of a scatter or a resize, or names the misfit") {
  using enum DType;
  const View data = operand({2, 9, 3}, BF16);
  const View indices = operand({2, 4, 3}, I32);
  const View updates = operand({2, 4, 3}, BF16);
  const View image = operand({2, 8, 6, 3}, F16);
  const View starts = operand({5}, I32);
  const View taps = operand({5, 2});
  const SchemaCase cases[] = {
      {"gives bfloat16 [2, 9, 3]", Scatter{}, {data, indices, updates}},
      {"expected 3 input slots, got 2", Scatter{}, {data, indices}},
      {"updates is missing", Scatter{}, {data, indices, {}}},
      {"data: expected a float type", Scatter{}, {indices, indices, indices}},
      {"data: expected rank 3", Scatter{}, {operand({9}, BF16), indices, updates}},
      {"indices: expected int32", Scatter{}, {data, updates, updates}},
      {"indices: expected rank 3", Scatter{}, {data, starts, updates}},
      {"indices: expected shape [2, 4, 3]", Scatter{}, {data, operand({2, 4, 1}, I32), updates}},
      {"updates: expected bfloat16", Scatter{}, {data, indices, operand({2, 4, 3})}},
      {"updates: expected shape [2, 4, 3]", Scatter{}, {data, indices, data}},
      {"gives float16 [2, 5, 7, 3]",
       Resize{},
       {image, starts, taps, operand({7}, I32), operand({7, 6})}},
      {"expected 5 input slots, got 1", Resize{}, {image}},
      {"input: expected rank 4", Resize{}, {data, starts, taps, starts, taps}},
      {"input: expected a float type",
       Resize{},
       {operand(image.shape, U8), starts, taps, starts, taps}},
      {"rows: starts: expected int32", Resize{}, {image, operand({5}), taps, starts, taps}},
      {"rows: starts: expected shape [4]",
       Resize{},
       {image, starts, operand({4, 2}), starts, taps}},
      {"rows: weights: expected rank 2", Resize{}, {image, starts, operand({5}), starts, taps}},
      {"columns: starts is missing", Resize{}, {image, starts, taps, {}, taps}},
      {"columns: weights: expected float32",
       Resize{},
       {image, starts, taps, starts, operand({5, 2}, F16)}},
      {"columns: 7 taps do not fit a size of 6",
       Resize{},
       {image, starts, taps, starts, operand({5, 7})}},
  };
  check_types(cases);
}

TEST_CASE("the schema gives the output of a group norm or a reduction, or names the misfit") {
  using enum DType;
  using enum ReduceKind;
  const View rows = operand({2, 9, 6}, BF16);
  const View indices = operand(rows.shape, I32);
  const SchemaCase cases[] = {
      {"gives float32 [2, 9, 6]", GroupNorm{3}, {rows, operand({6}), operand({6}), rows, rows}},
      {"groups: expected a divisor of 6 channels, got 4", GroupNorm{4}, {rows, {}, {}, {}, {}}},
      {"groups: expected a divisor of 6 channels, got 0", GroupNorm{0}, {rows, {}, {}, {}, {}}},
      {"epsilon", GroupNorm{3, NAN}, {rows, {}, {}, {}, {}}},
      {"scale: expected shape [6]", GroupNorm{3}, {rows, operand({3}), {}, {}, {}}},
      {"expected 5 input slots, got 1", GroupNorm{3}, {rows}},
      {"gives float16 [2, 1, 6]", Reduce{Variance, F16}, {rows}},
      {"gives int32 [2, 1, 6]", Reduce{ArgMin, I32}, {rows}},
      {"result: expected int32, got float32", Reduce{ArgMax}, {rows}},
      {"result: expected a float type, got int32", Reduce{Sum, I32}, {rows}},
      {"result: expected a float type or int32, got uint8", Reduce{ArgMax, U8}, {rows}},
      {"reduction number 99 is unknown", Reduce{ReduceKind{99}}, {rows}},
      {"input: expected a float type", Reduce{}, {indices}},
      {"input: expected rank 3", Reduce{}, {operand({9})}},
      {"length: expected 1 to 16777216", Reduce{ArgMax, I32}, {operand({1, (1 << 24) + 1, 1})}},
      {"gives int32 [2, 9, 6]", TopK{9}, {rows}},
      {"count: expected 1 to 9, got 10", TopK{10}, {rows}},
      {"count: expected 1 to 9, got 0", TopK{0}, {rows}},
      {"input: expected a float type", TopK{}, {indices}},
  };
  check_types(cases);
}

TEST_CASE("the schema gives the output of a gather or a draw, or names the misfit") {
  using enum DType;
  using enum Distribution;
  const View data = operand({2, 9, 3}, BF16);
  const View indices = operand({2, 40, 3}, I32);
  const View key = operand({5}, I32);
  const SchemaCase cases[] = {
      {"gives bfloat16 [2, 40, 3]", Gather{}, {data, indices}},
      {"gives int32 [2, 40, 3]", Gather{}, {indices, indices}},
      {"gives uint8 [2, 40, 3]", Gather{}, {operand(data.shape, U8), indices}},
      {"data: type number 9 is unknown", Gather{}, {operand(data.shape, DType{9}), indices}},
      {"data is missing", Gather{}, {{}, indices}},
      {"data: expected rank 3", Gather{}, {key, indices}},
      {"indices: expected int32", Gather{}, {data, data}},
      {"indices: expected shape [2, 4, 3]", Gather{}, {data, operand({1, 4, 3}, I32)}},
      {"gives float32 [3, 7]", Random{Normal, 2, 3, 7}, {key, operand({3, 7})}},
      {"gives int32 [3, 7]", Random{Integer, 0, 3, 7, 5}, {key, {}}},
      {"expected 2 input slots, got 1", Random{}, {key}},
      {"key is missing", Random{}, {{}, {}}},
      {"key: expected shape [5]", Random{}, {operand({4}, I32), {}}},
      {"key: expected int32", Random{}, {operand({5}), {}}},
      {"supplied: expected shape [1, 1]", Random{}, {key, operand({1, 2})}},
      {"supplied: expected float32", Random{Integer, 0, 1, 1, 5}, {key, operand({1, 1}, I32)}},
      {"distribution number 99 is unknown", Random{Distribution{99}}, {key, {}}},
      {"bound: expected 1 to 16777216, got 0", Random{Integer}, {key, {}}},
      {"bound: expected 0 to 0, got 5", Random{.bound = 5}, {key, {}}},
      {"first draw: expected 0 to", Random{Normal, -1}, {key, {}}},
      {"first draw: expected 0 to", Random{Normal, INT32_MAX, 2}, {key, {}}},
      {"draws: expected 1 to", Random{.draws = 0}, {key, {}}},
      {"count: expected 1 to", Random{.count = -4}, {key, {}}},
      {"output: expected a shape", Random{Normal, 0, 1 << 16, 1 << 16}, {key, {}}},
  };
  check_types(cases);
}

TEST_CASE("costs count multiply-adds twice and broadcast elements once") {
  const std::vector<View> matmul{operand({2, 3, 4}), operand({2, 5, 4})};
  CHECK(count_flops(Matmul{}, matmul, operand({2, 3, 5})) == 240);
  CHECK(count_flops(Matmul{.paired = true}, matmul, operand({2, 3, 2})) == 192);
  const std::vector<View> convolution{operand({1, 1, 4, 4, 6}), operand({8, 1, 3, 3, 3})};
  CHECK(count_flops(Convolution{}, convolution, operand({1, 1, 2, 2, 8})) == 32 * 54);
  const std::vector<View> attention{operand({1, 2, 3, 4}), operand({1, 1, 5, 4})};
  CHECK(count_flops(Attention{}, attention, operand({1, 2, 3, 6})) == 2 * 30 * (4 + 6));
  const std::vector<View> resize{operand({1, 8, 8, 3}), {}, operand({2, 4}), {}, operand({2, 5})};
  CHECK(count_flops(Resize{}, resize, operand({1, 2, 2, 3})) == 12 * 40);
  CHECK(count_flops(Scatter{}, matmul, operand({2, 3, 4})) == 0);
  CHECK(count_flops(Reduce{}, matmul, operand({2, 1, 4})) == 24);
  CHECK(count_flops(TopK{2}, matmul, operand({2, 2, 4})) == 24);
  CHECK(count_bytes(broadcast(operand({1, 5}, DType::F16), {9, 5})) == 10);
}

/// Copies an input to an activation, and that to an output.
struct Draft {
  std::vector<Buffer> buffers{{BufferKind::Input, DType::F32, 6},
                              {BufferKind::Activation, DType::F32, 6},
                              {BufferKind::Output, DType::F32, 6}};
  View source = dense_view(0, DType::F32, {2, 3});
  View written = dense_view(1, DType::F32, {2, 3});
  View read = written;
  View result = dense_view(2, DType::F32, {2, 3});
  std::size_t method_count = 1;

  std::string verdict() const {
    const Step steps[] = {{Copy{}, {&source, 1}, written}, {Copy{}, {&read, 1}, result}};
    const std::vector<Method> methods(method_count, {"main", steps});
    Bytes scratch(1024);
    return Program::verify(buffers, methods, Arena(scratch)).status().message();
  }
};

TEST_CASE("the verifier names a view that is out of place") {
  CHECK(Draft().verdict().empty());
  const std::pair<const char*, void (*)(Draft&)> spoilers[] = {
      {"step 1: copy: input 0: refers to buffer 3 of 3", [](Draft& it) { it.read.buffer = 3; }},
      {"lies outside", [](Draft& it) { it.source.offset = 1; }},
      {"lies outside", [](Draft& it) { it.source.offset = -1; }},
      {"lies outside",
       [](Draft& it) {
         it.source.strides = {-3, 1};
       }},
      {"lies outside",
       [](Draft& it) {
         it.source.strides = {0, std::int64_t{1} << 62};
       }},
      {"2 sizes but 1 strides", [](Draft& it) { it.source.strides = {1}; }},
      {"but buffer 0 is uint8", [](Draft& it) { it.buffers[0].type = DType::U8; }},
      {"buffer 1: expected a shape", [](Draft& it) { it.buffers[1].elements = kMaxElements + 1; }},
      {"expected float32 [2, 3], got float32 [3, 2]",
       [](Draft& it) {
         it.result = reshape(it.result, {3, 2});
       }},
      {"write an element twice",
       [](Draft& it) {
         it.result.strides = {0, 1};
       }},
      {"write an element twice",
       [](Draft& it) {
         it.result.strides = {2, 1};
       }},
      {"read-only", [](Draft& it) { it.buffers[2].kind = BufferKind::Constant; }},
      {"shares buffer 1", [](Draft& it) { it.result = it.read; }},
      {"before this method writes it", [](Draft& it) { it.written = it.result; }},
      {"belongs to another method", [](Draft& it) { it.method_count = 2; }},
      {"64 methods", [](Draft& it) { it.method_count = 65; }},
  };
  for (const auto& [cause, spoil] : spoilers) {
    Draft draft;
    spoil(draft);
    const std::string verdict = draft.verdict();
    CHECK_MESSAGE(verdict.find(cause) != std::string::npos, verdict);
  }
}

}  // namespace
}  // namespace actuon::testing
