// Constants that are computed as they are read, and storing them as bytes.
#include "tools/compiler/constants.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "platform/half.h"
#include "tests/tools/compiler/sketch.h"
#include "tools/compiler/compiler.h"
#include "tools/compiler/views.h"

namespace actuon::compiler {
namespace {

using Floats = std::vector<float>;

Floats counting(std::int64_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0F);
  return values;
}

SharedData borrowing(const Floats& values) {
  return borrowed_data({.elements = values.data(), .size = std::ssize(values)});
}

/// In pieces whose ends fall anywhere.
template <typename Element = float>
std::vector<Element> read_in_pieces(const ConstantData& data) {
  constexpr std::int64_t kPiece = 20'011;
  std::vector<Element> elements(data.size());
  for (std::int64_t first = 0; first < data.size(); first += kPiece) {
    data.read(first, std::min(kPiece, data.size() - first), &elements[first]);
  }
  return elements;
}

/// Rows of whole numbers times a scale of their own.
Floats quantised(std::int64_t rows, std::int64_t depth, int seed = 0) {
  Floats values;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t place = 0; place < depth; ++place) {
      const std::int64_t number = place == 0 ? -127 : (row * 31 + place * 57 + seed) % 255 - 127;
      values.push_back(static_cast<float>(number * (3 + row % 7)) / 1024);
    }
  }
  return values;
}

TEST_CASE("a view of a large constant reads what copying it gives") {
  const Floats values = counting(60 * 50 * 21);
  const View whole = dense_view(0, DType::F32, {60, 50, 21});
  for (const View& view :
       {whole, permuted(whole, {0, 2, 1}), permuted(whole, {2, 1, 0}), permuted(whole, {1, 0, 2}),
        sliced(whole, 0, 7, 41), sliced(whole, 2, 1, 10, 2), sliced(whole, 1, 3, 40),
        *expanded(sliced(whole, 2, 4, 1), {2, 60, 50, 9})}) {
    Floats expected(element_count(view.shape));
    copy_elements(reinterpret_cast<const std::byte*>(values.data()), view,
                  reinterpret_cast<std::byte*>(expected.data()),
                  dense_view(0, DType::F32, view.shape));
    CHECK(read_in_pieces(*viewed_data(borrowing(values), view)) == expected);
  }
}

TEST_CASE("interleaving, scaling and rounding a large constant copy nothing") {
  constexpr std::int64_t kRounds = 300;
  Floats first = counting(kRounds * 70);
  const Floats second = counting(kRounds * 90);
  const Floats factors = counting(kRounds);
  const SharedData joined = interleaved_data({borrowing(first), borrowing(second)}, kRounds);
  const SharedData data = rounded_data(scaled_data(joined, Opcode::Multiply, factors), DType::BF16);
  first.back() = -5;

  std::vector<std::uint16_t> expected;
  for (std::int64_t round = 0; round < kRounds; ++round) {
    for (const auto run : {std::span<const float>(first).subspan(round * 70, 70),
                           std::span(second).subspan(round * 90, 90)}) {
      for (const float value : run) {
        expected.push_back(float_to_bf16(value * factors[round]));
      }
    }
  }
  CHECK(read_in_pieces<std::uint16_t>(*data) == expected);
}

TEST_CASE("large constants that differ in one element are not the same") {
  const Floats values = counting(100'000);
  Floats others = values;
  CHECK(borrowing(values)->hash() == borrowing(others)->hash());
  CHECK(same_elements(*borrowing(values), *borrowing(others)));
  others.back() = 0;
  CHECK_FALSE(same_elements(*borrowing(values), *borrowing(others)));
}

TEST_CASE("bytes and scales are found only where they give the values back") {
  Floats values = quantised(200, 100);
  std::fill_n(values.begin(), 100, 0.0F);
  values[100] = values[101];  // This row no longer holds 127 times its scale.
  const std::optional<Floats> scales = byte_scales(*borrowing(values), 100);
  REQUIRE(scales);
  Floats restored;
  for (const int byte : read_in_pieces<std::uint8_t>(*byte_data(borrowing(values), *scales))) {
    const float scale = (*scales)[restored.size() / 100];
    restored.push_back(static_cast<float>(byte - Matmul::kByteOfZero) * scale);
  }
  CHECK(restored == values);

  values.back() *= 1.0001F;
  CHECK_FALSE(byte_scales(*borrowing(values), 100));
  values.back() = std::numeric_limits<float>::quiet_NaN();
  CHECK_FALSE(byte_scales(*borrowing(values), 100));
}

/// Float32 data in which each element is its own number.
class Metered final : public ConstantData {
 public:
  explicit Metered(std::int64_t elements) : ConstantData(DType::F32, elements) {}

  void read(std::int64_t first, std::int64_t count, void* target) const override {
    std::iota(static_cast<float*>(target), static_cast<float*>(target) + count,
              static_cast<float>(first));
    elements_read += count;
  }

  mutable std::int64_t elements_read = 0;
};

/// Of a table [1, rows, 2].
Floats folded_lookup(const SharedData& table, const std::vector<std::int32_t>& rows) {
  Graph graph;
  graph.begin_source({});
  const std::span<const std::byte> bytes = std::as_bytes(std::span(rows));
  const View column =
      graph.add_constant(DType::I32, {1, std::ssize(rows), 1}, {bytes.begin(), bytes.end()});
  const View data = graph.add_constant({1, table->size() / 2, 2}, table);
  const View indices = *expanded(column, {1, std::ssize(rows), 2});
  graph.finish(graph.add_step(Gather{}, {data, indices}).value(), DType::F32);
  REQUIRE(fold_constants(graph).ok());
  const View& result = graph[graph.outputs().back()].inputs.front();
  REQUIRE(graph.is_constant(result));
  return floats_of(graph, result);
}

TEST_CASE("folding a lookup reads only the rows that it takes") {
  const auto table = std::make_shared<const Metered>(100'000);
  CHECK(folded_lookup(table, {49'999, 0, 7, 7}) == Floats{99'998, 99'999, 0, 1, 14, 15, 14, 15});
  CHECK(table->elements_read == 8);
}

TEST_CASE("a folded lookup of a row that the table lacks is NaN") {
  for (const std::int32_t row : {-1, 5, kNotAnInteger}) {
    const Floats values = folded_lookup(std::make_shared<const Metered>(10), {1, row});
    CHECK(values[0] == 2);
    CHECK(std::isnan(values[2]));
  }
}

class Stored : public Sketch {
 public:
  /// The bytes of the compiled program's constants of one type. Its values must be the graph's.
  std::size_t bytes_of(DType stored, const Value& result, DType type, WeightFormat format) {
    Traced traced = trace(result, type);
    const Floats expected = run_on_reference(lower(traced.graph));
    traced.graph.set_weight_format(format);
    const Result<Compiled> compiled = compile(std::move(traced));
    REQUIRE_MESSAGE(compiled.ok(), std::string(compiled.status().message()));
    require_close(run_on_reference(compiled.value().program), expected, type);
    std::size_t bytes = 0;
    for (const Buffer& buffer : compiled.value().program.buffers) {
      bytes += buffer.kind == BufferKind::Constant && buffer.type == stored ? buffer.bytes() : 0;
    }
    return bytes;
  }

  Value matrix(std::int64_t rows, std::int64_t depth) {
    return constant({rows, depth}, quantised(rows, depth, ++seed_));
  }

  Value look_up(const Value& table) {
    const Value sizes = multiply(unary(Opcode::Abs, input({1, 3, 1})), scalar(9));
    const Value rows = must(next("index").to_integer(sizes));
    const Value indices = must(next("expand").expand(rows, {1, 3, table.shape[1]}));
    return must(
        next("gather").gather(reshape(table, {1, table.shape[0], table.shape[1]}), 1, indices));
  }

 private:
  int seed_ = 0;
};

TEST_CASE_FIXTURE(Stored, "merged, scaled and shared int8 weights are stored once, as bytes") {
  DType type = DType::F32;
  SUBCASE("float32") {}
  SUBCASE("bfloat16") {
    type = DType::BF16;
  }
  const Value tokens = input({3, 16});
  const Value scaled = multiply(linear(tokens, matrix(8, 16)), weight({8}));
  const Value mixed = unary(Opcode::Tanh, concatenate({scaled, linear(tokens, matrix(8, 16))}, 1));
  const Value shared = matrix(16, 16);
  const Value twice = linear(unary(Opcode::Tanh, linear(mixed, shared)), shared);
  // The last weight is not quantised.
  CHECK(bytes_of(DType::U8, project(twice, 2), type, WeightFormat::Int8) == 2 * 8 * 16 + 16 * 16);
}

TEST_CASE_FIXTURE(Stored, "weights are bytes only on request") {
  const Value result = linear(input({3, 16}), matrix(8, 16));
  CHECK(bytes_of(DType::U8, result, DType::F32, WeightFormat::Float) == 0);
}

TEST_CASE_FIXTURE(Stored, "an int8 embedding is a table of bytes") {
  const Value result = reshape(look_up(matrix(10, 16)), {3, 16});
  CHECK(bytes_of(DType::U8, result, DType::F32, WeightFormat::Int8) == 10 * 16);
}

TEST_CASE_FIXTURE(Stored, "a vocabulary's table has the 16-bit type, and a short table has not") {
  const Value rows = add(look_up(weight({1024, 8})), look_up(weight({10, 8})));
  const Value result = reshape(project(unary(Opcode::Tanh, rows), 2), {3, 2});
  CHECK(bytes_of(DType::BF16, result, DType::BF16, WeightFormat::Float) == 2 * (1024 + 2) * 8);
}

}  // namespace
}  // namespace actuon::compiler
