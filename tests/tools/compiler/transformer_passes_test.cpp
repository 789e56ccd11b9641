// The passes that find a language model's operations in their parts, one at a time.
#include <doctest/doctest.h>

#include <cmath>

#include "tests/tools/compiler/decoder.h"

namespace actuon::compiler {
namespace {

TEST_CASE_FIXTURE(Decoder, "recognise_rms_norm leaves a scale and shift for the epilogue") {
  const Value normalised = rms_norm(input({2, 3, 4}), 0.5F);
  const Value scaled = multiply(add(scalar(1), weight({4})), normalised);
  finish(add(scaled, input({1, 1, 4})));
  after(fold_constants);
  CHECK(after(recognise_rms_norm) == "norm pointwise pointwise");
  REQUIRE(after(fuse_epilogues) == "norm");
  CHECK(*step(0).as<Norm>() == Norm{NormKind::Rms, 0.5F});
  CHECK(step(0).inputs[Norm::kScale].present());
  CHECK(step(0).inputs[Epilogue::kBias].present());
}

TEST_CASE_FIXTURE(Decoder,
                  "recognise_rms_norm takes a quotient, and nothing that only resembles it") {
  const Value value = input({4, 4});
  Value factor = value;
  Value dividend = value;
  ReduceKind kind = ReduceKind::Mean;
  int axis = 1;
  bool transposed = false;
  bool is_norm = false;
  SUBCASE("the norm") {
    is_norm = true;
  }
  SUBCASE("of another tensor") {
    dividend = input({4, 4});
  }
  SUBCASE("of a product that is no square") {
    factor = unary(Opcode::Tanh, value);
  }
  SUBCASE("of a sum") {
    kind = ReduceKind::Sum;
  }
  SUBCASE("of columns") {
    axis = 0;
  }
  SUBCASE("of rows, applied to columns") {
    transposed = true;
  }
  const Value squares = multiply(value, factor);
  const Value mean = must(next("mean").reduce(kind, squares, axis));
  const Value root = unary(Opcode::Sqrt, add(scalar(0.5F), mean));
  finish(binary(Opcode::Divide, dividend, transposed ? reshape(root, {1, 4}) : root));
  const std::string before = steps();
  CHECK(after(recognise_rms_norm) == (is_norm ? "norm" : before));
}

TEST_CASE_FIXTURE(Decoder, "layers that choose by one mask share its additive form") {
  // The second query sees nothing, and so weighs all keys alike.
  const Value flags = constant({3, 3}, {1, 0, 1, 0, 0, 0, 1, 1, 0});
  const Value visible = multiply(flags, input({3, 3}));
  float fill = kLowest;
  SUBCASE("the lowest float") {}
  SUBCASE("a billion") {
    fill = -1e9F;
  }
  Value tokens = input({1, 2, 3, 4});
  for (int layer = 0; layer < 2; ++layer) {
    tokens = attend(tokens, tokens, tokens, visible, fill);
  }
  finish(tokens);
  after(recognise_attention);
  REQUIRE(after(remove_repeated) == "pointwise pointwise attention attention");
  CHECK(element_count(step(1).shape) == 9);
}

TEST_CASE_FIXTURE(Decoder, "recognise_attention takes a mask that is true where keys are hidden") {
  const Value tokens = input({2, 3, 3});
  const Value scores = matmul(tokens, tokens);
  const Value hidden = constant({3}, {0, 1, 0});
  const Value fill = scalar(-INFINITY);
  finish(matmul(softmax(must(next("where").select(hidden, fill, scores))), tokens));
  CHECK(after(recognise_attention) == "pointwise attention");
}

TEST_CASE_FIXTURE(Decoder, "recognise_attention leaves a fill that does not hide a key") {
  const Value tokens = input({1, 2, 3, 4});
  finish(attend(tokens, tokens, tokens, constant({3}, {1, 0, 1}), -2));
  const std::string before = steps();
  CHECK(after(recognise_attention) == before);
}

TEST_CASE_FIXTURE(Decoder, "a mask that was decided on a NaN still reaches attention's result") {
  const Value tokens = input({1, 1, 2, 4});
  Traced traced = trace(attend(tokens, tokens, tokens, constant({2}, {1, NAN})));
  REQUIRE(simplify_views(traced.graph).ok());
  REQUIRE(recognise_attention(traced.graph).ok());
  const Lowered program = lower(traced.graph);
  REQUIRE(operators_of(program) == "pointwise attention copy");
  for (const float value : run_on_reference(program)) {
    CHECK(std::isnan(value));
  }
}

TEST_CASE_FIXTURE(Decoder, "group_heads reads repeated keys and values where they lie") {
  std::int64_t heads = 1;
  SUBCASE("of one head") {}
  SUBCASE("of several, which took a copy") {
    heads = 2;
  }
  const Value query = input({2, 6, 3, 4});
  const Value key = repeat_heads(input({2, heads, 5, 4}), 6 / heads);
  const Value value = repeat_heads(input({2, heads, 5, 2}), 6 / heads);
  finish(must(next("attention").attention(query, key, value, {}, 0.5F)));
  REQUIRE(after(group_heads) == "attention");
  CHECK(step(0).inputs[Attention::kKey].shape == Dims{2, heads, 5, 4});
}

TEST_CASE_FIXTURE(Decoder, "group_heads leaves heads that do not repeat in runs") {
  const Value query = input({1, 4, 3, 2});
  const Value pair = input({1, 2, 3, 2});
  Value key = repeat_heads(pair, 2);
  Value value = query;
  SUBCASE("values that all differ") {}
  SUBCASE("heads that take turns") {
    key = value = reshape(must(next("expand").expand(pair, {2, 2, 3, 2})), {1, 4, 3, 2});
  }
  finish(must(next("attention").attention(query, key, value, {}, 0.5F)));
  CHECK(after(group_heads) == "copy attention");
}

TEST_CASE_FIXTURE(Decoder, "recognise_rotation makes one step of either spelling") {
  const Value heads = split_heads(input({3, 8}), 4);
  Value rotated;
  SUBCASE("a rotated half") {
    const Value cosines = weight({3, 4});
    rotated = rotate_half(heads, cosines, weight({3, 4}));
  }
  SUBCASE("assigned slices") {
    const Value cosines = weight({3, 2});
    rotated = rotate_by_slices(heads, cosines, weight({3, 2}));
  }
  finish(rotated);
  after(recognise_rotation);
  REQUIRE(after(fold_constants) == "pointwise");
  // Tokens come first, as they lie in the projection.
  CHECK(step(0).shape == Dims{3, 2, 2, 2});
  CHECK(element_count(graph().producer(step(0).inputs[2]).shape) == 12);
}

TEST_CASE_FIXTURE(Decoder, "recognise_rotation leaves sums of products that are no rotation") {
  const Value heads = input({2, 3, 4});
  const Value cosines = weight({3, 4});
  const Value sines = weight({3, 4});
  const Value kept = multiply(heads, cosines);
  const auto swapped = [&](const Value& value) {
    const Value second = slice(value, 2, 2, 4);
    return concatenate({second, slice(value, 2, 0, 2)}, 2);
  };
  SUBCASE("halves of another tensor") {
    finish(add(kept, multiply(swapped(input({2, 3, 4})), sines)));
  }
  SUBCASE("halves that stay in place") {
    finish(add(kept, multiply(heads, sines)));
  }
  SUBCASE("a product that is read again") {
    finish(multiply(add(kept, multiply(swapped(heads), sines)), kept));
  }
  const std::string before = steps();
  CHECK(after(recognise_rotation) == before);
}

TEST_CASE_FIXTURE(Decoder, "merge_rotations takes queries and keys that have the same positions") {
  const Value projection = input({3, 16});
  const Value cosines = weight({3, 4});
  const Value sines = weight({3, 4});
  Value key_sines = sines;
  std::int64_t key_start = 8;
  std::string expected = "pointwise pointwise attention";
  SUBCASE("side by side") {
    expected = "pointwise attention";
  }
  SUBCASE("but not with a gap between") {
    key_start = 12;
  }
  SUBCASE("nor with other tables") {
    key_sines = weight({3, 4});
  }
  const Value query = rotate_half(split_heads(slice(projection, 1, 0, 8), 4), cosines, sines);
  const Value key = rotate_half(split_heads(slice(projection, 1, key_start, key_start + 4), 4),
                                cosines, key_sines);
  finish(must(next("attention").attention(query, key, key, {}, 0.5F)));
  after(recognise_rotation);
  after(remove_repeated);
  after(fold_constants);
  CHECK(after(merge_rotations) == expected);
}

TEST_CASE_FIXTURE(Decoder, "pair_gates gives the iterations of a loop one interleaved weight") {
  const Value gate = weight({4, 4});
  const Value up = weight({4, 4});
  finish(gated(gated(input({3, 4}), gate, up), gate, up));
  CHECK(after(fuse_epilogues) == "matmul matmul matmul matmul");
  REQUIRE(after(pair_gates) == "matmul matmul");
  CHECK(*step(0).as<Matmul>() == Matmul{{Activation::Silu}, true});
  CHECK(step(0).inputs[Matmul::kRight] == step(1).inputs[Matmul::kRight]);
}

TEST_CASE_FIXTURE(Decoder, "pair_gates leaves what a pair cannot or should not compute") {
  const Value gate = weight({4, 4});
  const Value up = weight({4, 4});
  const Value rows = input({3, 4});
  SUBCASE("many rows") {
    finish(gated(input({257, 4}), gate, up));
  }
  SUBCASE("a bias") {
    finish(multiply(unary(Opcode::Silu, linear(rows, gate)), project(rows, 4)));
  }
  SUBCASE("a gate from another input") {
    finish(multiply(unary(Opcode::Silu, linear(rows, gate)), linear(input({3, 4}), up)));
  }
  SUBCASE("a weight that another step reads") {
    finish(linear(gated(rows, gate, up), up));
  }
  const std::string before = after(fuse_epilogues);
  CHECK(after(pair_gates) == before);
}

TEST_CASE_FIXTURE(Sketch, "multiply_outer_products keeps positions from being rounded") {
  const Value positions = multiply(input({1, 5}), scalar(1000));
  const Value angles = matmul(weight({3, 1}), positions);
  finish(unary(Opcode::Sin, angles), DType::BF16);
  CHECK(after(multiply_outer_products) == "pointwise pointwise pointwise");
  CHECK(after(assign_types) == "pointwise pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "multiply_outer_products leaves a product that sums") {
  const Value left = input({3, 2});
  finish(matmul(left, weight({2, 3})));
  CHECK(after(multiply_outer_products) == "matmul");
}

TEST_CASE_FIXTURE(Sketch, "merge_chained_layers gives the iterations of a loop one weight") {
  const Value widen = weight({8, 2});
  const Value narrow = weight({2, 8});
  const Value bias = weight({8});
  Value state = input({3, 2});
  for (int iteration = 0; iteration < 2; ++iteration) {
    const Value wide = linear(state, widen, bias);
    state = unary(Opcode::Tanh, linear(wide, narrow, weight({2})));
  }
  finish(state);
  REQUIRE(after(merge_chained_layers) == "matmul pointwise matmul pointwise");
  CHECK(step(0).inputs[Matmul::kRight] == step(2).inputs[Matmul::kRight]);
}

TEST_CASE_FIXTURE(Sketch, "merge_chained_layers leaves layers that are cheaper apart") {
  const Value rows = input({3, 8});
  SUBCASE("a bottleneck") {
    finish(project(project(rows, 2), 8));
  }
  SUBCASE("a result that is read again") {
    const Value first = project(rows, 8);
    finish(add(project(first, 8), first));
  }
  const std::string before = steps();
  CHECK(after(merge_chained_layers) == before);
}

/// Five tokens attend to each other, and then two others attend to them.
class PaddedPrefix : public Decoder {
 public:
  void finish_with(const std::vector<float>& flags, bool reads_every_token = false) {
    const Value by_key = constant({5}, flags);
    const Value tokens = split_heads(project(rms_norm(input({5, 4})), 4), 2);
    const Value mixed = attend(tokens, tokens, tokens, multiply(reshape(by_key, {5, 1}), by_key));
    const Value keys = unary(Opcode::Tanh, mixed);
    const Value result = attend(input({1, 2, 2, 2}), keys, keys, by_key);
    finish(reads_every_token ? concatenate({result, mixed}, 2) : result);
    after(recognise_rms_norm);
    after(recognise_attention);
    after(fold_constants);
  }
};

TEST_CASE_FIXTURE(PaddedPrefix, "remove_hidden_tokens computes no token that a mask always hides") {
  finish_with({1, 1, 0, 0, 1});
  REQUIRE(after(remove_hidden_tokens) == "concatenate norm matmul attention pointwise attention");
  CHECK(step(2).shape == Dims{1, 3, 4});
  CHECK(step(3).inputs[Attention::kKey].shape == Dims{1, 2, 3, 2});
  CHECK_FALSE(step(3).inputs[Attention::kMask].present());
  CHECK_FALSE(step(5).inputs[Attention::kMask].present());
}

TEST_CASE_FIXTURE(PaddedPrefix, "remove_hidden_tokens keeps every key of a wholly masked row") {
  SUBCASE("that is read elsewhere") {
    finish_with({1, 1, 1, 0, 0}, true);
  }
  SUBCASE("as all rows are") {
    finish_with({0, 0, 0, 0, 0});
  }
  after(remove_hidden_tokens);
  CHECK(step(2).inputs[Attention::kKey].shape == Dims{1, 2, 5, 2});
}

TEST_CASE_FIXTURE(Decoder, "remove_hidden_tokens leaves a result whose diagonal is the tokens") {
  const Value grid = unary(Opcode::Tanh, input({3, 3, 2}));
  const Value keys = reshape(slice(reshape(grid, {9, 2}), 0, 0, 9, 4), {1, 1, 3, 2});
  const Value query = input({1, 1, 2, 2});
  const Value mask = constant({3}, {kLowest, 0, 0});
  finish(must(next("attention").attention(query, keys, keys, mask, 1)));
  after(remove_hidden_tokens);
  CHECK(step(0).shape == Dims{3, 3, 2});
  CHECK(step(1).inputs[Attention::kKey].shape == Dims{1, 1, 2, 2});
}

TEST_CASE_FIXTURE(Decoder, "remove_hidden_tokens leaves keys that some query sees") {
  const Value tokens = input({1, 1, 2, 4});
  finish(attend(tokens, tokens, tokens, constant({2, 2}, {1, 0, 1, 1})));
  after(recognise_attention);
  after(fold_constants);
  const std::size_t nodes = graph().size();
  after(remove_hidden_tokens);
  CHECK(graph().size() == nodes);
}

}  // namespace
}  // namespace actuon::compiler
