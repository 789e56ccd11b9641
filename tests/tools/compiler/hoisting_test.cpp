// The passes that take work out of an inlined loop.
#include <doctest/doctest.h>

#include "tests/tools/compiler/sketch.h"

namespace actuon::compiler {
namespace {

TEST_CASE_FIXTURE(Sketch, "split_constant_parts folds a function of the constant ends") {
  const Value middle = concatenate({input({2, 3}), weight({2, 1}), input({2, 2})}, 1);
  finish(unary(Opcode::Mish, concatenate({weight({2, 4}), middle, weight({2, 5})}, 1)));
  REQUIRE(after(split_constant_parts) == "concatenate pointwise concatenate");
  CHECK(step(1).shape == Dims{2, 6});
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts scales a frame before its padding is joined") {
  const Value padded = concatenate({weight({2, 3}), input({4, 3})}, 0);
  finish(binary(Opcode::Subtract, multiply(padded, scalar(2)), scalar(1)));
  CHECK(after(split_constant_parts) == "pointwise pointwise concatenate");
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts leaves a concatenation that is needed whole") {
  const Value whole = concatenate({weight({2, 4}), input({2, 3})}, 1);
  finish(add(unary(Opcode::Mish, whole), whole));
  CHECK(after(split_constant_parts) == "concatenate pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts moves the constant ends of a row into the bias") {
  const Value row = concatenate(
      {weight({1, 2}), weight({1, 1}), input({1, 3}), input({1, 1}), weight({1, 4})}, 1);
  Value bias;
  SUBCASE("without a bias") {}
  SUBCASE("with one") {
    bias = weight({5});
  }
  finish(linear(row, weight({5, 11}), bias));
  REQUIRE(after(split_constant_parts) == "concatenate matmul");
  CHECK(step(1).inputs[Matmul::kRight].shape == Dims{1, 5, 4});
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts moves the constant ends of several rows") {
  const Value alike = constant({2, 2}, {1, 2, 1, 2});
  finish(project(concatenate({alike, input({2, 3}), weight({2, 4})}, 1), 5));
  REQUIRE(after(split_constant_parts) == "matmul");
  CHECK(step(0).inputs[Matmul::kRight].shape == Dims{1, 5, 3});
  CHECK(step(0).inputs[Epilogue::kResidual].present());
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts needs no residual for rows that end alike") {
  const Value alike = constant({2, 2}, {1, 2, 1, 2});
  finish(project(concatenate({input({2, 3}), alike}, 1), 5));
  REQUIRE(after(split_constant_parts) == "matmul");
  CHECK_FALSE(step(0).inputs[Epilogue::kResidual].present());
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts leaves products that the epilogue cannot serve") {
  const Value matrix = weight({5, 6});
  SUBCASE("of constant rows") {
    finish(linear(concatenate({weight({2, 6}), input({4, 6})}, 0), matrix));
  }
  SUBCASE("of interleaved parts") {
    finish(linear(reshape(concatenate({weight({2, 1}), input({2, 2})}, 1), {1, 6}), matrix));
  }
  SUBCASE("with a computed bias") {
    const Value row = concatenate({weight({1, 2}), input({1, 4})}, 1);
    finish(linear(row, matrix, input({5})));
  }
  REQUIRE(after(split_constant_parts) == "concatenate matmul");
  CHECK(step(1).inputs[Matmul::kRight].shape == Dims{1, 5, 6});
}

TEST_CASE_FIXTURE(Sketch, "split_constant_parts does not store a weight twice") {
  const Value matrix = weight({5, 6});
  const Value first = linear(concatenate({weight({1, 2}), input({1, 4})}, 1), matrix);
  finish(add(first, linear(concatenate({weight({1, 3}), input({1, 3})}, 1), matrix)));
  CHECK(after(split_constant_parts) == "concatenate matmul concatenate matmul pointwise");
}

TEST_CASE_FIXTURE(Sketch, "a projection of an input and an iteration's constant leaves the loop") {
  const Value seen = input({1, 3});
  const Value matrix = weight({4, 5});
  const Value bias = weight({4});
  Value sample = input({1, 4});
  for (int iteration = 0; iteration < 3; ++iteration) {
    const Value condition = unary(Opcode::Mish, concatenate({weight({1, 2}), seen}, 1));
    sample = multiply(sample, linear(condition, matrix, bias));
  }
  finish(sample);
  after(split_constant_parts);
  after(remove_repeated);
  REQUIRE(after(batch_shared_weights) == "pointwise matmul pointwise pointwise pointwise");
  CHECK(step(1).shape == Dims{1, 3, 4});
}

TEST_CASE_FIXTURE(Sketch, "batch_shared_weights leaves rows whose biases precede an activation") {
  const Value row = input({1, 4});
  const Value matrix = weight({4, 4});
  const Value first = unary(Opcode::Tanh, linear(row, matrix, weight({4})));
  finish(concatenate({first, unary(Opcode::Tanh, linear(row, matrix, weight({4})))}, 0));
  after(fuse_epilogues);
  CHECK(after(batch_shared_weights) == "matmul matmul concatenate");
}

}  // namespace
}  // namespace actuon::compiler
