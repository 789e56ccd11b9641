// The whole pipeline, and the provenance that it leaves.
#include "tools/compiler/compiler.h"

#include <doctest/doctest.h>

#include "tests/tools/compiler/sketch.h"

namespace actuon::compiler {
namespace {

Compiled must_compile(Traced traced) {
  Result<Compiled> compiled = compile(std::move(traced));
  REQUIRE_MESSAGE(compiled.ok(), std::string(compiled.status().message()));
  return std::move(compiled.value());
}

TEST_CASE_FIXTURE(Sketch, "the resizes between batched convolutions are batched too") {
  const Value filters = weight({3, 3, 3, 3});
  const Value more = weight({3, 3, 3, 3});
  std::vector<Value> cameras;
  cameras.reserve(2);
  for (int camera = 0; camera < 2; ++camera) {
    cameras.push_back(convolve(resize(convolve(input({1, 3, 4, 5}), filters)), more));
  }
  Traced traced = trace(reshape(concatenate(cameras, 0), {2, 12}));
  const std::vector<float> expected = run_on_reference(lower(traced.graph));
  const Lowered program = must_compile(std::move(traced)).program;
  CHECK(operators_of(program) == "copy copy convolution resize convolution copy");
  require_close(run_on_reference(program), expected);
}

TEST_CASE_FIXTURE(Sketch, "a scatter and a resize of constants are folded") {
  const Value table = resize(scatter(weight({1, 1, 3, 4}), 2, weight({1, 1, 2, 4})));
  Traced traced = trace(add(reshape(table, {2, 2}), input({2, 2})));
  const std::vector<float> expected = run_on_reference(lower(traced.graph));
  const Lowered program = must_compile(std::move(traced)).program;
  CHECK(operators_of(program) == "pointwise");
  require_close(run_on_reference(program), expected);
}

/// Two layers, of which the first has an activation, and a source that builds nothing.
Provenance provenance_of_two_layers() {
  Sketch sketch;
  const Value hidden = sketch.unary(Opcode::Relu, sketch.project(sketch.input({2, 3}), 4));
  sketch.next("dropout");
  return must_compile(sketch.trace(sketch.project(hidden, 2))).program.provenance;
}

TEST_CASE("each step lists its own sources and the passes that made it") {
  const Provenance provenance = provenance_of_two_layers();
  REQUIRE(provenance.steps.size() == 2);
  CHECK(provenance.steps[0] == Origin{{0, 3, 4}, {"build", "fuse_epilogues"}});
  CHECK(provenance.steps[1] == Origin{{8}, {"build", "place_results"}});
  CHECK(provenance.sources[5] ==
        Source{"dropout", "test.operation", "sketch", "sketch.py", 7, Fate::Folded, "build"});
}

TEST_CASE_FIXTURE(Sketch,
                  "a step does not list another's source because their constants are equal") {
  Value value = input({2, 2});
  for (const char* name : {"first", "second"}) {
    Builder& builder = next(name);
    value =
        must(builder.softmax(must(builder.binary(Opcode::Add, value, must(builder.scalar(1)))), 1));
  }
  const Provenance provenance = must_compile(trace(value)).program.provenance;
  REQUIRE(provenance.steps.size() == 4);
  CHECK(provenance.steps[0].sources == std::vector<SourceId>{0, 1});
  CHECK(provenance.steps[2].sources == std::vector<SourceId>{2});
}

TEST_CASE("provenance is read back as it was written") {
  const Provenance provenance = provenance_of_two_layers();
  const Result<Provenance> decoded = decode_provenance(encode_provenance(provenance), 2);
  REQUIRE(decoded.ok());
  CHECK(decoded.value() == provenance);
}

TEST_CASE("damaged provenance is refused by name") {
  Provenance provenance = provenance_of_two_layers();
  const auto refusal = [](const Bytes& bytes, std::size_t steps) {
    const Status status = decode_provenance(bytes, steps).status();
    CHECK(status.code() == Code::InvalidBundle);
    return std::string(status.message());
  };
  Bytes bytes = encode_provenance(provenance);
  CHECK(refusal(bytes, 3) == "provenance: expected 3 steps, got 2");
  bytes.resize(64);
  CHECK(refusal(bytes, 2) == "provenance: the section's 64 bytes are not a valid FlatBuffer");
  CHECK(refusal({}, 2) == "provenance: the section's 0 bytes are not a valid FlatBuffer");
  provenance.steps[1].sources.push_back(9);
  CHECK(refusal(encode_provenance(provenance), 2) ==
        "provenance: expected a step's source to be below 9, got 9");
  provenance.sources[0].fate = static_cast<Fate>(3);
  CHECK(refusal(encode_provenance(provenance), 2) ==
        "provenance: source input: expected a fate of at most 2, got 3");
}

TEST_CASE_FIXTURE(Sketch, "a chunk that no step computes is copied to the output") {
  Value chunk;
  SUBCASE("an input") {
    chunk = input({2, 3});
  }
  SUBCASE("a constant") {
    chunk = unary(Opcode::Exp, weight({2, 3}));
  }
  Traced traced = trace(chunk);
  const std::vector<float> expected = run_on_reference(lower(traced.graph));
  const Lowered program = must_compile(std::move(traced)).program;
  CHECK(operators_of(program) == "copy");
  CHECK(run_on_reference(program) == expected);
}

}  // namespace
}  // namespace actuon::compiler
