// 16-bit graphs: which values are rounded, and what overflows.
#include <doctest/doctest.h>

#include <string>

#include "core/include/actuon.h"
#include "tests/tools/compiler/sketch.h"
#include "tools/compiler/compiler.h"
#include "tools/compiler/overflow.h"

namespace actuon::compiler {
namespace {

class Typed : public Sketch {
 public:
  /// Each step's operator after the passes that fuse and `assign_types`, with "16" if its result
  /// is 16-bit.
  std::string assigned(const Value& result, DType type = DType::BF16) {
    finish(result, type);
    after(fold_scale_and_shift);
    after(fuse_epilogues);
    after(fuse_pointwise);
    after(assign_types);
    std::string text;
    for (const NodeId id : graph().order()) {
      const Node& node = graph()[id];
      if (node.kind == NodeKind::Step || node.kind == NodeKind::Concatenate) {
        text += text.empty() ? "" : " ";
        text += node.kind == NodeKind::Step ? name_of(node.op) : "concatenate";
        text += node.type == type ? "16" : "";
      }
    }
    return text;
  }

  Value normalise(const Value& value) {
    return must(next("norm").norm(NormKind::Layer, value, 1, {}, {}, 1e-5F));
  }
  Value tokens() { return unary(Opcode::Tanh, input({3, 8})); }
};

TEST_CASE_FIXTURE(Typed, "assign_types has each producer store what the next product reads") {
  DType type = DType::F16;
  SUBCASE("float16") {}
  SUBCASE("bfloat16") {
    type = DType::BF16;
  }
  CHECK(assigned(project(unary(Opcode::Relu, project(tokens(), 8)), 2), type) ==
        "pointwise16 matmul16 matmul");
  CHECK(step(1).inputs[Matmul::kRight].type == type);
  CHECK(step(1).inputs[Epilogue::kBias].type == DType::F32);
}

TEST_CASE_FIXTURE(Typed, "assign_types converts an input once for all its products") {
  const Value state = input({3, 8});
  CHECK(assigned(add(project(state, 2), project(state, 2))) == "pointwise16 matmul matmul");
}

TEST_CASE_FIXTURE(Typed, "assign_types keeps a pre-norm residual stream in float32") {
  Value stream = project(tokens(), 8);
  for (int layer = 0; layer < 2; ++layer) {
    stream = add(project(normalise(stream), 8), stream);
  }
  CHECK(assigned(project(normalise(stream), 2)) ==
        "pointwise16 matmul norm16 matmul norm16 matmul norm16 matmul");
}

TEST_CASE_FIXTURE(Typed, "assign_types does not let a stream's 16-bit start round all of it") {
  Value stream = tokens();
  stream = add(project(stream, 8), stream);
  stream = add(project(normalise(stream), 8), stream);
  CHECK(assigned(project(normalise(stream), 2)) ==
        "pointwise16 matmul norm16 matmul norm16 matmul");
}

TEST_CASE_FIXTURE(Typed, "assign_types gives a post-norm sum the type of its residual") {
  const Value stream = tokens();
  CHECK(assigned(project(normalise(add(project(stream, 8), stream)), 2)) ==
        "pointwise16 matmul16 norm16 matmul");
}

TEST_CASE_FIXTURE(Typed, "assign_types gives a shortcut the type of the sum that it joins") {
  const Value stream = tokens();
  CHECK(assigned(project(add(project(stream, 8), project(stream, 8)), 2)) ==
        "pointwise16 matmul16 matmul16 matmul");
}

TEST_CASE_FIXTURE(Typed, "assign_types keeps a denoised sample in float32, and rounds a copy") {
  Value sample = tokens();
  for (int iteration = 0; iteration < 2; ++iteration) {
    sample = add(multiply(project(sample, 8), scalar(0.1F)), sample);
  }
  CHECK(assigned(sample) == "pointwise pointwise16 matmul pointwise16 matmul");
}

TEST_CASE_FIXTURE(Typed,
                  "a scale into robot units stays out of 16-bit weights, at no step's cost") {
  // Folded in, it would make every weight zero.
  const Value spread = constant({2}, {1e-9F, 2e-9F});
  CHECK(assigned(multiply(project(tokens(), 2), spread), DType::F16) == "pointwise16 matmul");
  CHECK(step(1).inputs[Epilogue::kGate].type == DType::F32);
}

TEST_CASE_FIXTURE(Typed, "a scale between two products is still folded into 16-bit weights") {
  CHECK(assigned(project(multiply(project(tokens(), 8), weight({8})), 2)) ==
        "pointwise16 matmul16 matmul");
  CHECK_FALSE(step(1).inputs[Epilogue::kGate].present());
}

TEST_CASE_FIXTURE(Typed, "assign_types keeps a softmax and its scores in float32") {
  CHECK(assigned(project(softmax(project(tokens(), 8)), 2)) ==
        "pointwise16 matmul softmax pointwise16 matmul");
}

TEST_CASE_FIXTURE(Typed,
                  "assign_types keeps a mask in float32, and widens attention for the output") {
  const Value heads = unary(Opcode::Tanh, input({1, 2, 3, 8}));
  const Value mask = unary(Opcode::Abs, input({1, 2, 3, 3}));
  CHECK(assigned(must(next("attention").attention(heads, heads, heads, mask, 0.5F))) ==
        "pointwise16 pointwise attention16 pointwise");
}

TEST_CASE_FIXTURE(Typed, "assign_types carries 16 bits through the steps that move values") {
  const Value image = unary(Opcode::Tanh, input({1, 2, 4, 4}));
  const Value pooled = must(next("pool").max_pool(image, {2, 2}, {{2, 2}, {0, 0}, {1, 1}}));
  const Value joined = concatenate({pooled, weight({1, 1, 2, 2})}, 1);
  const Value scattered = scatter(resize(joined), 3, weight({1, 3, 2, 1}));
  CHECK(assigned(project(scattered, 2)) ==
        "pointwise16 pool16 concatenate16 resize16 copy16 scatter16 matmul");
}

TEST_CASE_FIXTURE(Typed, "assign_types refuses a constant that overflows float16 alone") {
  const Value hidden = linear(tokens(), constant({1, 8}, {1, 1, -300, 1, 1, 1, 1, 1}));
  const Value result = project(multiply(hidden, scalar(300)), 2);
  SUBCASE("float16") {
    CHECK(std::string(compile(trace(result, DType::F16)).status().message()) ==
          "a weight or folded constant of -90000 overflows fp16, which ends at 65504; export as "
          "bf16 instead. It is in sketch");
  }
  SUBCASE("bfloat16") {
    CHECK(compile(trace(result, DType::BF16)).ok());
  }
}

TEST_CASE_FIXTURE(Typed, "an activation that overflows is refused even if a ReLU then hides it") {
  const Value hidden = unary(Opcode::Negate, multiply(input({1, 1}), scalar(1000)));
  const Value one = constant({1, 1}, {1});
  const Value result = unary(Opcode::Relu, linear(hidden, one, constant({1}, {0})));
  const Result<Compiled> compiled = compile(trace(result, DType::F16));
  REQUIRE(compiled.ok());
  const auto verdict = [&](const std::vector<float>& values) {
    std::vector<Observation> observations;
    observations.reserve(values.size());
    for (const float& value : values) {
      observations.push_back({std::as_bytes(std::span(&value, 1))});
    }
    const Backend& backend = backend_of(actuon_backend_reference());
    return std::string(
        check_activations(compiled.value().program, observations, backend, {}).message());
  };
  CHECK(verdict({1, 65}).empty());
  CHECK(
      verdict({1, 66, 1}) ==
      "an activation overflows fp16, which ends at 65504; export as bf16 instead. It is in sketch");
}

TEST_CASE_FIXTURE(Typed, "an overflow is refused even if a later iteration writes over it") {
  const Value value = input({1, 1});
  const Value prefix = unary(Opcode::Tanh, value);
  const Value one = constant({1, 1}, {1});
  const Value zero = constant({1}, {0});
  Value state = value;
  for (int iteration = 0; iteration < 2; ++iteration) {
    const Value rows = concatenate({prefix, multiply(state, scalar(1000))}, 0);
    state = slice(unary(Opcode::Tanh, linear(rows, one, zero)), 0, 1, 2);
  }
  const Result<Compiled> compiled = compile(trace(state, DType::F16));
  REQUIRE(compiled.ok());
  const Lowered& program = compiled.value().program;
  REQUIRE(operators_of(program) == "pointwise pointwise matmul pointwise matmul copy");
  const auto fits = [&](float input) {
    const Observation observation{std::as_bytes(std::span(&input, 1))};
    return check_activations(program, std::span(&observation, 1),
                             backend_of(actuon_backend_reference()), {})
        .ok();
  };
  CHECK(fits(65));
  CHECK_FALSE(fits(66));
}

}  // namespace
}  // namespace actuon::compiler
