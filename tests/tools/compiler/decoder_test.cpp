// A prefix that a loop attends to, and a prompt that outlasts a chunk, through the whole pipeline.
#include "tests/tools/compiler/decoder.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>

#include "backends/reference/evaluate.h"
#include "core/memory/planner.h"
#include "core/program/dependencies.h"
#include "tools/compiler/compiler.h"

namespace actuon::compiler {
namespace {

constexpr std::int64_t kWidth = 8;
constexpr std::int64_t kDepth = 4;
constexpr std::int64_t kPrefix = 5;
constexpr std::int64_t kSuffix = 3;
constexpr int kLayers = 2;

/// A prefix runs through layers once, and a suffix runs through layers of its own in a loop.
class Policy : public Decoder {
 public:
  Traced trace_policy(int iterations, std::int64_t key_heads, DType type = DType::F32) {
    key_heads_ = key_heads;
    Value prefix = input({kPrefix, kWidth});
    Value suffix = input({kSuffix, kWidth});
    const Value mask = next("prompt").prompt(kPrefix + kSuffix).value().mask;
    const Value column = reshape(mask, {kPrefix + kSuffix, 1});
    angles_ = multiply(column, weight({kDepth}));
    visible_ = binary(Opcode::Less, scalar(-0.5F), mask);

    std::vector<Cache> caches(kLayers);
    std::vector<Layer> experts;
    for (Cache& cache : caches) {
      prefix = run(new_layer(), prefix, 0, cache);
      experts.push_back(new_layer());
    }
    for (int iteration = 0; iteration < iterations; ++iteration) {
      for (int layer = 0; layer < kLayers; ++layer) {
        Cache cache = caches[layer];
        suffix = run(experts[layer], suffix, kPrefix, cache);
      }
    }
    return trace(rms_norm(suffix), type);
  }

 private:
  struct Layer {
    Value scale, query, key, value, output, gate, up, down;
  };
  struct Cache {
    Value keys, values;
  };

  Layer new_layer() {
    const auto matrix = [&](std::int64_t columns, std::int64_t depth) {
      const Value values = weight({columns, depth});
      return multiply(values, scalar(0.25F));
    };
    return {weight({kWidth}),
            matrix(4 * kDepth, kWidth),
            matrix(key_heads_ * kDepth, kWidth),
            matrix(key_heads_ * kDepth, kWidth),
            matrix(kWidth, 4 * kDepth),
            matrix(12, kWidth),
            matrix(12, kWidth),
            matrix(kWidth, 12)};
  }

  Value run(const Layer& layer, const Value& tokens, std::int64_t start, Cache& cache) {
    const std::int64_t stop = start + tokens.shape[0];
    const Value cosines = unary(Opcode::Cos, slice(angles_, 0, start, stop));
    const Value sines = unary(Opcode::Sin, slice(angles_, 0, start, stop));
    const Value normalised = multiply(rms_norm(tokens), layer.scale);
    const auto heads = [&](const Value& matrix) {
      return split_heads(linear(normalised, matrix), kDepth);
    };
    const Value query = rotate_half(heads(layer.query), cosines, sines);
    const Value key = rotate_half(heads(layer.key), cosines, sines);
    const Value value = heads(layer.value);
    cache = start == 0
                ? Cache{key, value}
                : Cache{concatenate({cache.keys, key}, 2), concatenate({cache.values, value}, 2)};
    const Value keys = repeat_heads(cache.keys, 4 / key_heads_);
    const Value values = repeat_heads(cache.values, 4 / key_heads_);
    const Value mixed = attend(query, keys, values, slice(visible_, 0, 0, stop));
    const Value rows = reshape(permute(mixed, {0, 2, 1, 3}), {tokens.shape[0], 4 * kDepth});
    const Value attended = add(tokens, linear(rows, layer.output));
    return add(attended, linear(gated(rms_norm(attended), layer.gate, layer.up), layer.down));
  }

  std::int64_t key_heads_ = 1;
  Value angles_;
  Value visible_;
};

Lowered compile_and_compare(Traced traced) {
  const DType type = traced.graph.product_type();
  const std::vector<float> expected = run_on_reference(lower(traced.graph));
  Result<Compiled> compiled = compile(std::move(traced));
  REQUIRE_MESSAGE(compiled.ok(), std::string(compiled.status().message()));
  require_close(run_on_reference(compiled.value().program), expected, type);
  return std::move(compiled.value().program);
}

std::size_t chunk_steps(const Lowered& program) {
  return program.steps.size() - program.prompt_steps;
}

TEST_CASE("a layer is eight steps, with no copy of the keys or values that it attends to") {
  for (const DType type : {DType::F32, DType::F16}) {
    for (const std::int64_t key_heads : {1, 2}) {
      CAPTURE(key_heads);
      const Lowered program = compile_and_compare(Policy().trace_policy(3, key_heads, type));
      CAPTURE(operators_of(program));
      // The last layer of the prefix is a norm, its keys and values, and their rotation.
      CHECK(chunk_steps(program) == 8 * (kLayers - 1) + 3 + 3 * 8 * kLayers + 1);
    }
  }
}

/// Runs the chunk's steps in the planner's memory, always the last one that core would let start.
std::vector<float> run_out_of_turn(const Lowered& lowered) {
  const std::vector<Step> steps = lowered.method_steps();
  const std::vector<Method> methods = lowered.methods(steps);
  const Program program = verify_program(lowered, methods).value();
  Bytes space(1 << 20);
  Bytes scratch(planner_scratch_bytes(program) + Arena::kAlignment);
  Arena arena(space);
  const PlanRequest request{.order = StepOrder::Concurrent};
  const MemoryPlan plan = plan_memory(program, request, arena, Arena(scratch)).value();
  Bytes memory(plan.bytes, std::byte{0xff});
  std::vector<Bytes> initial;
  std::vector<std::byte*> places;
  for (BufferId id = 0; id < lowered.buffers.size(); ++id) {
    Bytes& bytes = initial.emplace_back(initial_bytes(lowered, id));
    const BufferKind kind = lowered.buffers[id].kind;
    const bool is_given = kind == BufferKind::Constant || kind == BufferKind::Input;
    places.push_back(is_given ? bytes.data() : memory.data() + plan.buffer_offsets[id]);
  }
  for (MethodId method = 0; method < methods.size(); ++method) {
    const Dependencies dependencies = Dependencies::find(program, method, arena).value();
    std::vector<bool> done(methods[method].steps.size());
    const auto is_done = [&](std::uint32_t index) -> bool { return done[index]; };
    for (std::size_t count = 0; count < done.size(); ++count) {
      std::size_t index = done.size() - 1;
      while (done[index] || !std::ranges::all_of(dependencies.of(index), is_done)) {
        --index;
      }
      const Step& step = methods[method].steps[index];
      std::vector<const void*> inputs;
      for (const View& input : step.inputs) {
        inputs.push_back(input.present() ? places[input.buffer] : nullptr);
      }
      reference::evaluate(step, inputs, places[step.output.buffer]);
      done[index] = true;
    }
  }
  std::vector<float> values(element_count(lowered.output.shape));
  std::memcpy(values.data(), places[lowered.output.buffer], values.size() * sizeof(float));
  return values;
}

/// Iterations append two rows each to a prefix. Each row is four of a step's six columns.
class Appending : public Sketch {
 public:
  Appending() : prefix(slice(project(input({3, 4}), 5), 1, 0, 4)) {}

  Value append(const Value& rows) {
    return concatenate({prefix, slice(project(rows, 6), 1, 2, 6)}, 0);
  }
  Value summarise(const Value& all) { return slice(softmax(all, 0), 0, 3, 5); }

  std::string placed() {
    after(share_prefixes);
    after(place_results);
    return operators_of(lower(graph()));
  }

  Value prefix;
};

TEST_CASE_FIXTURE(Appending, "share_prefixes has each iteration write its rows behind the prefix") {
  finish(summarise(append(summarise(append(input({2, 4}))))));
  CHECK(placed() == "matmul matmul softmax matmul softmax copy");
  CHECK(lower(graph()).steps[0].output.strides == Dims{0, 7, 1});
}

TEST_CASE_FIXTURE(Appending,
                  "share_prefixes leaves rows that are read after the next are written") {
  const Value first = append(input({2, 4}));
  SUBCASE("by a later step") {
    finish(add(softmax(append(summarise(first))), first));
  }
  SUBCASE("by the step that writes the next") {
    finish(softmax(append(slice(first, 0, 3, 5))));
  }
  const std::string operators = placed();
  CHECK(operators.find("copy copy") != std::string::npos);
}

TEST_CASE_FIXTURE(Appending, "share_prefixes copies a prefix that no step computes only once") {
  prefix = input({3, 4});
  const Value first = append(input({2, 4}));
  SUBCASE("if the iterations take turns") {
    finish(softmax(append(summarise(first)), 0));
    CHECK(placed() == "copy matmul copy softmax matmul copy softmax copy");
  }
  SUBCASE("and else for each") {
    finish(add(softmax(append(summarise(first)), 0), first));
    CHECK(placed() == "matmul copy copy softmax matmul copy copy softmax pointwise");
  }
  const Lowered program = lower(graph());
  CHECK(run_out_of_turn(program) == run_on_reference(program));
}

TEST_CASE_FIXTURE(Appending, "core holds back a write to shared rows until they have been read") {
  // Nothing but the buffer orders these two.
  const Value first = softmax(append(input({2, 4})));
  finish(add(first, softmax(append(input({2, 4})))));
  REQUIRE(placed() == "matmul matmul softmax matmul softmax pointwise");
  const Lowered program = lower(graph());
  CHECK(run_out_of_turn(program) == run_on_reference(program));
}

TEST_CASE("a loop over a shared prefix gives the same bits in any order that core allows") {
  const Lowered program = compile_and_compare(Policy().trace_policy(3, 2));
  CHECK(run_out_of_turn(program) == run_on_reference(program));
}

TEST_CASE_FIXTURE(Sketch, "what depends on the prompt alone runs in a method of its own") {
  bool every_chunk = false;
  SUBCASE("if the prompt lasts") {}
  SUBCASE("but not if it holds the state") {
    every_chunk = true;
  }
  const Value state = input({1, 4});
  const Value mask = next("prompt").prompt(4, every_chunk).value().mask;
  const Value text = project(softmax(reshape(mask, {1, 4})), 3);
  const Value padding = weight({1, 3});
  const Lowered program =
      compile_and_compare(trace(softmax(concatenate({project(state, 3), text, padding}, 0))));
  const auto states = std::ranges::count(program.buffers, BufferKind::State, &Buffer::kind);
  if (every_chunk) {
    CHECK(program.prompt_steps == 0);
    CHECK(states == 0);
  } else {
    CHECK(operators_of(program) == "softmax matmul copy matmul softmax");
    CHECK(program.prompt_steps == 3);
    CHECK(states == 1);
  }
}

TEST_CASE_FIXTURE(Sketch, "a chunk that depends on the prompt alone is written at every chunk") {
  const Value mask = next("prompt").prompt(4).value().mask;
  const Lowered program = compile_and_compare(trace(project(softmax(reshape(mask, {1, 4})), 3)));
  CHECK(operators_of(program) == "softmax matmul");
  CHECK(program.prompt_steps == 1);
}

}  // namespace
}  // namespace actuon::compiler
