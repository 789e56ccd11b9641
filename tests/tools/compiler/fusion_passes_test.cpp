// The passes that turn several steps into one.
#include <doctest/doctest.h>

#include "tests/tools/compiler/sketch.h"

namespace actuon::compiler {
namespace {

TEST_CASE_FIXTURE(Sketch, "recognise_attention takes the scale from the query") {
  const Value query = multiply(input({2, 3, 4}), scalar(0.5F));
  const Value weights = softmax(matmul(query, permute(input({2, 5, 4}), {0, 2, 1})));
  finish(matmul(weights, input({2, 5, 6})));
  CHECK(steps() == "pointwise matmul softmax matmul");
  REQUIRE(after(recognise_attention) == "attention");
  CHECK(step(0).as<Attention>()->scale == 0.5F);
}

TEST_CASE_FIXTURE(Sketch, "recognise_attention takes a mask that repeats over heads") {
  const Value query = input({2, 3, 4, 5});
  const Value scores = binary(Opcode::Divide, matmul(query, input({2, 3, 5, 6})), scalar(4));
  const Value weights = softmax(add(input({2, 1, 4, 6}), scores));
  finish(matmul(weights, input({2, 3, 6, 2})));
  REQUIRE(after(recognise_attention) == "attention");
  CHECK(step(0).as<Attention>()->scale == 0.25F);
  CHECK(step(0).inputs[Attention::kMask].strides == Dims{24, 0, 6, 1});
}

TEST_CASE_FIXTURE(Sketch, "recognise_attention reads a batch of heads where they lie") {
  const Value heads = permute(input({2, 4, 3, 5}), {0, 2, 1, 3});
  finish(matmul(softmax(matmul(heads, permute(heads, {0, 1, 3, 2}))), heads));
  CHECK(steps() == "copy copy matmul softmax copy matmul");
  REQUIRE(after(recognise_attention) == "attention");
  CHECK(step(0).shape == Dims{2, 3, 4, 5});
}

TEST_CASE_FIXTURE(Sketch, "recognise_attention leaves what only looks like attention") {
  const Value tokens = input({2, 4, 4});
  const Value scores = matmul(tokens, tokens);
  SUBCASE("a softmax over the queries") {
    finish(matmul(softmax(scores, 1), tokens));
  }
  SUBCASE("weights that are also read elsewhere") {
    const Value weights = softmax(scores);
    finish(add(matmul(weights, tokens), weights));
  }
  SUBCASE("a scale that differs by key") {
    finish(matmul(softmax(multiply(scores, weight({4}))), tokens));
  }
  const std::string before = steps();
  CHECK(after(recognise_attention) == before);
}

TEST_CASE_FIXTURE(Sketch, "flatten_to_matmul takes a 1x1 convolution, unless it has a stride") {
  const Value features = convolve(input({1, 3, 4, 4}), weight({5, 3, 1, 1}));
  finish(convolve(features, weight({2, 5, 1, 1}), 2));
  CHECK(steps() == "convolution convolution");
  CHECK(after(flatten_to_matmul) == "matmul convolution");
}

TEST_CASE_FIXTURE(Sketch, "flatten_to_matmul makes rows of a batch with one weight") {
  const Value left = input({2, 3, 4});
  finish(matmul(left, weight({4, 5})));
  CHECK(step(0).shape == Dims{2, 3, 5});
  CHECK(after(flatten_to_matmul) == "matmul");
  CHECK(step(0).shape == Dims{1, 6, 5});
}

TEST_CASE_FIXTURE(Sketch, "fold_scale_and_shift folds a frozen batch norm into a convolution") {
  const Value features = convolve(input({2, 3, 4, 4}), weight({4, 3, 3, 3}));
  const Value scaled = multiply(features, weight({1, 4, 1, 1}));
  finish(add(scaled, weight({1, 4, 1, 1})));
  CHECK(steps() == "convolution pointwise pointwise");
  CHECK(after(fold_scale_and_shift) == "convolution");
}

TEST_CASE_FIXTURE(Sketch, "fold_scale_and_shift folds a difference and a quotient into a matmul") {
  const Value centred = binary(Opcode::Subtract, project(input({3, 4}), 3), weight({3}));
  finish(multiply(scalar(2), binary(Opcode::Divide, centred, weight({3}))));
  CHECK(after(fold_scale_and_shift) == "matmul");
}

TEST_CASE_FIXTURE(Sketch, "fold_scale_and_shift leaves what is not linear in each channel") {
  const Value product = project(input({3, 4}), 3);
  SUBCASE("a scale for each row") {
    finish(multiply(product, weight({3, 1})));
  }
  SUBCASE("a constant divided by the result") {
    finish(binary(Opcode::Divide, weight({3}), product));
  }
  SUBCASE("a maximum") {
    finish(binary(Opcode::Maximum, product, weight({3})));
  }
  CHECK(after(fold_scale_and_shift) == "matmul pointwise");
}

TEST_CASE_FIXTURE(Sketch, "fold_scale_and_shift makes no infinite weight") {
  finish(unary(Opcode::Tanh, binary(Opcode::Divide, project(input({3, 4}), 3), scalar(0))));
  CHECK(after(fold_scale_and_shift) == "matmul pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "fuse_epilogues fills every stage, through a permutation") {
  const Value features = convolve(input({1, 2, 3, 3}), weight({3, 2, 3, 3}));
  const Value activated = unary(Opcode::Silu, add(features, weight({3, 1, 1})));
  const Value gated = multiply(activated, input({1, 3, 3, 3}));
  finish(unary(Opcode::Relu, add(input({1, 3, 3, 3}), gated)));
  CHECK(steps() == "convolution pointwise pointwise pointwise pointwise pointwise");
  REQUIRE(after(fuse_epilogues) == "convolution");
  CHECK(*epilogue_of(step(0).op) == Epilogue{Activation::Silu, Activation::Relu});
  for (const View& operand : step(0).inputs) {
    CHECK(operand.present());
  }
}

TEST_CASE_FIXTURE(Sketch, "fuse_epilogues does not move a gate before a residual") {
  const Value value = input({2, 3});
  const Value normalised = must(next("norm").norm(NormKind::Rms, value, 1, {}, {}, 1e-5F));
  finish(multiply(add(normalised, value), value));
  CHECK(after(fuse_epilogues) == "norm pointwise");
}

TEST_CASE_FIXTURE(Sketch, "fuse_epilogues leaves a result that has another reader") {
  const Value product = project(input({2, 3}), 3);
  finish(add(unary(Opcode::Relu, product), product));
  CHECK(after(fuse_epilogues) == "matmul pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "fuse_pointwise decodes and normalises an image in one step") {
  const Value pixels = must(next("cast").to_float(permute(image(4, 5), {2, 0, 1})));
  const Value unit = binary(Opcode::Divide, pixels, scalar(255));
  const Value centred = binary(Opcode::Subtract, unit, weight({3, 1, 1}));
  finish(binary(Opcode::Divide, centred, weight({3, 1, 1})));
  CHECK(steps() == "pointwise pointwise pointwise pointwise");
  CHECK(after(fuse_pointwise) == "pointwise");
  REQUIRE(step(0).inputs.size() == 3);
  CHECK(step(0).inputs[0].type == DType::U8);
}

TEST_CASE_FIXTURE(Sketch, "fuse_pointwise computes a shared term once") {
  const Value term = unary(Opcode::Exp, input({5}));
  finish(multiply(term, unary(Opcode::Sigmoid, term)));
  REQUIRE(after(fuse_pointwise) == "pointwise");
  CHECK(step(0).as<Pointwise>()->length == 4);
}

TEST_CASE_FIXTURE(Sketch, "fuse_pointwise does not repeat work for a broadcast") {
  const Value row = unary(Opcode::Exp, input({5}));
  finish(add(row, input({3, 5})));
  CHECK(after(fuse_pointwise) == "pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "fuse_pointwise repeats a scalar's work only in a small step") {
  const Value gain = unary(Opcode::Exp, input({1}));
  const Value small = multiply(gain, input({3, 5}));
  finish(
      concatenate({reshape(small, {15}), add(unary(Opcode::Tanh, input({1})), input({5000}))}, 0));
  CHECK(after(fuse_pointwise) == "pointwise pointwise pointwise concatenate");
  CHECK(step(0).shape == Dims{3, 5});
}

TEST_CASE_FIXTURE(Sketch, "fuse_pointwise splits a chain at the operator's limits") {
  Value value = input({5});
  SUBCASE("instructions") {
    for (int count = 0; count < Pointwise::kMaxInstructions; ++count) {
      value = unary(Opcode::Tanh, value);
    }
  }
  SUBCASE("inputs") {
    for (int count = 0; count < Pointwise::kMaxInputs; ++count) {
      value = add(value, input({5}));
    }
  }
  finish(value);
  CHECK(after(fuse_pointwise) == "pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "batch_shared_weights batches the cameras of one size") {
  const Value stem = weight({4, 3, 3, 3});
  const Value head = weight({2, 4, 3, 3});
  std::vector<Value> features;
  for (const std::int64_t width : {6, 6, 4}) {
    const Value pooled = must(next("pool").max_pool(convolve(input({1, 3, 4, width}), stem), {2, 2},
                                                    {{2, 2}, {0, 0}, {1, 1}}));
    features.push_back(convolve(pooled, head));
  }
  finish(concatenate(features, 3));
  CHECK(after(batch_shared_weights) ==
        "concatenate convolution pool convolution convolution pool convolution concatenate");
  CHECK(step(3).shape == Dims{2, 1, 2, 3, 2});
  CHECK(step(6).shape == Dims{1, 1, 2, 2, 2});
  for (const Origin& origin : lower(graph()).provenance.steps) {
    CHECK_FALSE(origin.sources.empty());
  }
}

TEST_CASE_FIXTURE(Sketch, "batch_shared_weights batches cameras that are prepared differently") {
  const Value stem = weight({4, 3, 3, 3});
  const Value head = weight({2, 4, 3, 3});
  const Value plain = convolve(convolve(input({1, 3, 2, 2}), stem), head);
  const Value resized = convolve(convolve(resize(input({1, 3, 4, 4})), stem), head);
  finish(add(plain, resized));
  CHECK(after(batch_shared_weights) == "resize concatenate convolution convolution pointwise");
}

TEST_CASE_FIXTURE(Sketch, "batch_shared_weights leaves a weight that is applied twice in turn") {
  const Value matrix = weight({4, 4});
  finish(linear(linear(input({2, 4}), matrix), matrix));
  CHECK(after(batch_shared_weights) == "matmul matmul");
}

TEST_CASE_FIXTURE(Sketch, "batch_shared_weights leaves steps whose biases differ") {
  const Value matrix = weight({4, 4});
  const Value first = linear(input({2, 4}), matrix);
  const Value other = input({2, 4});
  finish(add(first, linear(other, matrix, weight({4}))));
  CHECK(after(batch_shared_weights) == "matmul matmul pointwise");
}

TEST_CASE_FIXTURE(Sketch, "merge_shared_inputs merges projections, with or without a bias") {
  const Value tokens = input({3, 4});
  const Value query = project(tokens, 2);
  const Value key = linear(tokens, weight({2, 4}));
  finish(concatenate({multiply(query, key), project(tokens, 5)}, 1));
  CHECK(steps() == "matmul matmul pointwise matmul concatenate");
  CHECK(after(merge_shared_inputs) == "matmul pointwise concatenate");
  CHECK(step(0).shape == Dims{1, 3, 9});
}

TEST_CASE_FIXTURE(Sketch, "merge_shared_inputs leaves projections whose activations differ") {
  const Value tokens = input({3, 4});
  const Value activated = unary(Opcode::Relu, project(tokens, 2));
  finish(concatenate({activated, project(tokens, 2)}, 1));
  after(fuse_epilogues);
  CHECK(after(merge_shared_inputs) == "matmul matmul concatenate");
}

TEST_CASE_FIXTURE(Sketch, "merge_shared_inputs leaves a weight that one other step reads") {
  const Value tokens = input({3, 4});
  const Value shared = weight({4, 4});
  const Value twice = linear(linear(tokens, shared), shared);
  finish(concatenate({twice, project(tokens, 2), project(tokens, 3)}, 1));
  CHECK(after(merge_shared_inputs) == "matmul matmul matmul concatenate");
  CHECK(step(2).shape == Dims{1, 3, 5});
}

TEST_CASE_FIXTURE(Sketch, "merge_shared_inputs gives the iterations of a loop one merged weight") {
  const Value values = weight({4, 4});
  const Value gates = weight({4, 4});
  Value state = input({3, 4});
  for (int iteration = 0; iteration < 2; ++iteration) {
    state = multiply(linear(state, values), linear(state, gates));
  }
  finish(state);
  CHECK(after(merge_shared_inputs) == "matmul pointwise matmul pointwise");
  CHECK(step(0).inputs[Matmul::kRight] == step(2).inputs[Matmul::kRight]);
}

/// Networks of a projection, a norm with an activation, and a projection to two columns.
class Ensemble : public Sketch {
 public:
  void finish_with(const std::vector<Opcode>& activations, NormKind kind = NormKind::Layer) {
    const Value rows = input({3, 4});
    std::vector<Value> results;
    for (const Opcode activation : activations) {
      const Value hidden = project(rows, 5);
      const Value scale = weight({5});
      const Value shift = weight({5});
      const Value normalised = must(next("norm").norm(kind, hidden, 1, scale, shift, 1e-5F));
      results.push_back(project(unary(activation, normalised), 2));
    }
    finish(concatenate(results, 1));
    after(fuse_epilogues);
    after(merge_shared_inputs);
  }
};

TEST_CASE_FIXTURE(Ensemble, "group_ensembles takes like networks through a layer at a time") {
  finish_with({Opcode::Tanh, Opcode::Tanh, Opcode::Tanh});
  CHECK(after(group_ensembles) == "matmul group_norm convolution concatenate");
  CHECK(step(2).as<Convolution>()->groups == 3);
}

TEST_CASE_FIXTURE(Ensemble, "group_ensembles groups only neighbours with the same activation") {
  finish_with({Opcode::Tanh, Opcode::Tanh, Opcode::Mish, Opcode::Tanh});
  CHECK(after(group_ensembles) ==
        "matmul group_norm convolution norm matmul norm matmul concatenate");
}

TEST_CASE_FIXTURE(Ensemble, "group_ensembles leaves RMS norms, which have no grouped form") {
  finish_with({Opcode::Tanh, Opcode::Tanh}, NormKind::Rms);
  CHECK(after(group_ensembles) == "matmul norm matmul norm matmul concatenate");
}

TEST_CASE_FIXTURE(Sketch, "group_ensembles leaves columns that overlap or have a gap between") {
  const Value rows = input({3, 12});
  std::vector<Value> results;
  for (const std::int64_t start : {0, 2, 7}) {
    results.push_back(project(slice(rows, 1, start, start + 4), 2));
  }
  finish(concatenate(results, 1));
  CHECK(after(group_ensembles) == "matmul matmul matmul concatenate");
}

}  // namespace
}  // namespace actuon::compiler
