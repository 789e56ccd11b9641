// The passes that remove work or data movement.
#include <doctest/doctest.h>

#include "tests/tools/compiler/sketch.h"

namespace actuon::compiler {
namespace {

std::size_t constant_count(const Graph& graph) {
  std::size_t count = 0;
  for (const Buffer& buffer : lower(graph).buffers) {
    count += buffer.kind == BufferKind::Constant ? 1 : 0;
  }
  return count;
}

TEST_CASE_FIXTURE(Sketch, "remove_dead marks unused work dead, and keeps an unused input") {
  const Value used = input({3});
  unary(Opcode::Tanh, add(used, input({3})));
  finish_raw(unary(Opcode::Exp, used));
  CHECK(graph()[used.buffer].uses.size() == 2);
  CHECK(after(remove_dead) == "pointwise");
  CHECK(graph()[used.buffer].uses.size() == 1);

  const Lowered program = lower(graph());
  CHECK(program.buffers[1].kind == BufferKind::Input);
  for (const SourceId source : {1, 2, 3}) {
    CHECK(program.provenance.sources[source].fate == Fate::Dead);
    CHECK(program.provenance.sources[source].removed_by == "remove_dead");
  }
  CHECK(program.provenance.steps[0].sources == std::vector<SourceId>{0, 4});
}

TEST_CASE_FIXTURE(Sketch, "simplify_views turns a chain of views into one operand") {
  const Value view = slice(permute(reshape(input({24}), {2, 3, 4}), {2, 0, 1}), 0, 1, 4, 2);
  finish_raw(unary(Opcode::Tanh, view));
  CHECK(steps() == "copy copy copy pointwise");
  CHECK(after(simplify_views) == "pointwise");
  CHECK(step(0).inputs[0] == View{0, DType::F32, 1, {2, 2, 3}, {2, 12, 4}});
}

TEST_CASE_FIXTURE(Sketch, "simplify_views keeps a copy that strides cannot express") {
  finish_raw(unary(Opcode::Tanh, reshape(permute(input({3, 4}), {1, 0}), {12})));
  CHECK(after(simplify_views) == "copy pointwise");
}

TEST_CASE_FIXTURE(Sketch, "simplify_views collapses a stack of a tensor's own rows") {
  const Value tokens = permute(input({4, 600}), {1, 0});
  std::vector<Value> rows{input({1, 4})};
  for (int row = 0; row < 600; ++row) {
    rows.push_back(reshape(reshape(slice(tokens, 0, row, row + 1), {4}), {1, 4}));
  }
  finish_raw(concatenate(rows, 0));
  CHECK(after(simplify_views) == "concatenate");
  REQUIRE(step(0).inputs.size() == 2);
  CHECK(step(0).inputs[1].shape == Dims{600, 4});
}

TEST_CASE_FIXTURE(Sketch, "simplify_views makes one part of neighbouring constants") {
  finish_raw(concatenate({weight({2, 1}), weight({2, 2}), input({2, 1}), weight({2, 1})}, 1));
  CHECK(after(simplify_views) == "concatenate");
  CHECK(step(0).inputs.size() == 3);
}

TEST_CASE_FIXTURE(Sketch, "simplify_views does not join rows that are out of order") {
  const Value rows = input({3, 2});
  finish_raw(concatenate({slice(rows, 0, 2, 3), slice(rows, 0, 0, 2)}, 0));
  CHECK(after(simplify_views) == "concatenate");
}

TEST_CASE_FIXTURE(Sketch, "fold_constants computes what no input reaches") {
  const Value table = concatenate({weight({1, 4}), permute(weight({4, 2}), {1, 0})}, 0);
  finish_raw(add(softmax(project(table, 5)), input({3, 5})));
  CHECK(steps() == "copy concatenate matmul copy softmax copy pointwise");
  CHECK(after(fold_constants) == "pointwise");
  CHECK(constant_count(graph()) == 1);
  for (const Source& source : lower(graph()).provenance.sources) {
    const bool runs = source.name == "input" || source.name == "binary";
    CHECK(source.fate == (runs ? Fate::Step : Fate::Folded));
    const char* pass = source.name == "constant" ? "build" : "fold_constants";
    CHECK(source.removed_by == (runs ? "" : pass));
  }
}

TEST_CASE_FIXTURE(Sketch, "remove_repeated shares equal constants and then equal steps") {
  const Value value = input({2, 2});
  const Value first = add(value, constant({2}, {1, 2}));
  const Value second = add(value, constant({1, 2}, {1, 2}));
  const Value by_rows = add(value, constant({2, 1}, {1, 2}));
  finish(concatenate({first, second, by_rows, add(value, constant({2}, {1, 3}))}, 0));
  CHECK(constant_count(graph()) == 4);
  CHECK(after(remove_repeated) == "pointwise pointwise pointwise concatenate");
  CHECK(constant_count(graph()) == 2);
}

TEST_CASE_FIXTURE(Sketch, "remove_repeated tells operations on one input apart") {
  const Value value = input({2});
  finish(add(unary(Opcode::Tanh, value), unary(Opcode::Exp, value)));
  CHECK(after(remove_repeated) == "pointwise pointwise pointwise");
}

TEST_CASE_FIXTURE(Sketch, "choose_layouts keeps an image and its filters channels last") {
  const Value pixels = reshape(permute(image(4, 5), {2, 0, 1}), {1, 3, 4, 5});
  finish(convolve(multiply(pixels, weight({3, 1, 1})), weight({2, 3, 3, 3})));
  CHECK_FALSE(step(1).inputs[Convolution::kInput].dense());
  CHECK_FALSE(step(1).inputs[Convolution::kWeight].dense());
  CHECK(after(choose_layouts) == "pointwise convolution");
  CHECK(step(0).inputs[0].dense());
  CHECK(step(1).inputs[Convolution::kInput].dense());
  CHECK(step(1).inputs[Convolution::kWeight].dense());
}

TEST_CASE_FIXTURE(Sketch, "choose_layouts keeps a skip connection channels last") {
  const Value skip = convolve(input({1, 3, 4, 5}), weight({2, 3, 3, 3}));
  const Value deeper = convolve(skip, weight({4, 2, 3, 3}));
  finish(convolve(concatenate({deeper, skip}, 1), weight({2, 6, 3, 3})));
  CHECK_FALSE(step(3).inputs[Convolution::kInput].dense());
  CHECK(after(choose_layouts) == "convolution convolution concatenate convolution");
  CHECK(step(3).inputs[Convolution::kInput].dense());
}

TEST_CASE_FIXTURE(Sketch, "choose_layouts keeps a batch of cameras channels last") {
  const auto camera = [&] { return reshape(permute(image(4, 5), {2, 0, 1}), {1, 3, 4, 5}); };
  const Value first = unary(Opcode::Tanh, camera());
  finish(convolve(concatenate({first, unary(Opcode::Tanh, camera())}, 0), weight({2, 3, 3, 3})));
  CHECK_FALSE(step(3).inputs[Convolution::kInput].dense());
  CHECK(after(choose_layouts) == "pointwise pointwise concatenate convolution");
  CHECK(step(3).inputs[Convolution::kInput].dense());
}

TEST_CASE_FIXTURE(Sketch, "choose_layouts stores only the part of a weight that is read") {
  finish(linear(input({2, 4}), slice(weight({9, 4}), 0, 3, 6)));
  CHECK(after(choose_layouts) == "matmul");
  CHECK(element_count(graph().producer(step(0).inputs[Matmul::kRight]).shape) == 12);
}

TEST_CASE_FIXTURE(Sketch, "choose_layouts leaves an order that a reshape relies on") {
  finish(project(reshape(unary(Opcode::Tanh, permute(input({3, 4}), {1, 0})), {12}), 2));
  CHECK(after(choose_layouts) == "pointwise matmul");
}

TEST_CASE_FIXTURE(Sketch, "place_results has producers write into nested concatenations") {
  const Value value = input({2, 4});
  const Value left = project(value, 3);
  const Value inner = concatenate({left, project(value, 2)}, 1);
  finish(softmax(concatenate({inner, unary(Opcode::Tanh, input({1, 5})), weight({1, 5})}, 0)));
  CHECK(operators_of(lower(graph())) ==
        "matmul matmul copy copy pointwise copy copy copy softmax copy");
  after(place_results);
  CHECK(operators_of(lower(graph())) == "matmul matmul pointwise copy softmax");
}

TEST_CASE_FIXTURE(Sketch, "place_results has attention write its heads side by side") {
  const Value tokens = input({1, 2, 3, 4});
  const Value heads = must(next("attention").attention(tokens, tokens, tokens, {}, 0.5F));
  finish(project(reshape(permute(heads, {0, 2, 1, 3}), {3, 8}), 2));
  CHECK(operators_of(lower(graph())) == "attention copy matmul copy");
  after(place_results);
  const Lowered program = lower(graph());
  CHECK(operators_of(program) == "attention matmul");
  CHECK(program.steps[0].output.strides == Dims{0, 4, 8, 1});
}

TEST_CASE_FIXTURE(Sketch, "place_results never has a step read the buffer that it writes") {
  const Value first = project(input({2, 4}), 4);
  finish(softmax(concatenate({first, project(first, 4)}, 0)));
  after(place_results);
  CHECK(operators_of(lower(graph())) == "matmul matmul copy softmax");
}

TEST_CASE_FIXTURE(Sketch, "place_results does not have a matmul write its result transposed") {
  finish(permute(project(input({2, 4}), 3), {1, 0}));
  after(place_results);
  CHECK(operators_of(lower(graph())) == "matmul copy");
}

}  // namespace
}  // namespace actuon::compiler
