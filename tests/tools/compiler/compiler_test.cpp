// The whole pipeline, and the provenance that it leaves.
#include "tools/compiler/compiler.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "tests/tools/compiler/decoder.h"

namespace actuon::compiler {
namespace {

/// A graph of random operations on small tensors of rank 4, which often share operands and weights.
class RandomGraph : public Decoder {
 public:
  explicit RandomGraph(unsigned seed) : choices_(seed) {
    values_.push_back(input({1, 4, 2, 4}));
    values_.push_back(input({1, 4, 2, 4}));
    for (int count = 0; count < 24; ++count) {
      const Value value = operation(recent());
      if (element_count(value.shape) <= 128) {
        values_.push_back(value);
      }
    }
  }

  Traced trace_some(DType product_type = DType::F32) {
    std::vector<Value> rows;
    for (const Value& value : {values_.back(), recent(), recent()}) {
      rows.push_back(reshape(value, {1, element_count(value.shape)}));
    }
    return trace(concatenate(rows, 1), product_type);
  }

 private:
  int below(std::int64_t limit) { return static_cast<int>(choices_() % limit); }

  Value recent() {
    return values_[values_.size() - 1 - below(std::min<std::int64_t>(4, std::ssize(values_)))];
  }

  Value like(const Value& value) {
    const Value other = values_[below(std::ssize(values_))];
    return other.shape == value.shape ? other : unary(Opcode::Tanh, value);
  }

  Value shared_weight(const Dims& shape) {
    for (const Value& known : weights_) {
      if (known.shape == shape && below(3) != 0) {
        return known;
      }
    }
    return weights_.emplace_back(weight(shape));
  }

  Value view_of(const Value& value) {
    Dims dims = value.shape;
    const int axis = below(4);
    const int other = below(4);
    switch (below(4)) {
      case 0:
        dims = {0, 1, 2, 3};
        std::swap(dims[axis], dims[other]);
        return permute(value, dims);
      case 1:
        std::swap(dims[axis], dims[other]);
        return reshape(value, dims);
      case 2:
        return slice(value, axis, dims[axis] / 3, dims[axis], 1 + other % 2);
      default:
        return concatenate({value, like(value)}, axis);
    }
  }

  /// Tokens are the third axis. With constant flags, some of them may be hidden.
  Value masked_attention(const Value& value) {
    const std::int64_t tokens = value.shape[2];
    std::vector<float> flags(tokens);
    std::generate(flags.begin(), flags.end(), [&] { return below(3) == 0 ? 0.0F : 1.0F; });
    const Value keys =
        repeat_heads(slice(unary(Opcode::Tanh, like(value)), 1, 0, 1), value.shape[1]);
    return attend(value, keys, keys, constant({tokens}, flags));
  }

  Value rotation(const Value& value) {
    const std::int64_t half = value.shape[3] / 2;
    if (value.shape[3] % 2 != 0) {
      return value;
    }
    const bool by_slices = below(2) == 0;
    const Dims table{value.shape[2], by_slices ? half : 2 * half};
    const Value cosines = weight(table);
    const Value sines = weight(table);
    const auto rotate = [&](const Value& heads) {
      return by_slices ? rotate_by_slices(heads, cosines, sines)
                       : rotate_half(heads, cosines, sines);
    };
    if (value.shape[1] == 1) {
      return rotate(value);
    }
    const Value first = rotate(slice(value, 1, 0, 1));
    return multiply(first, rotate(slice(value, 1, 1, value.shape[1])));
  }

  /// Two iterations, each of which appends to one prefix.
  Value appending_loop(Value value) {
    const int axis = below(4);
    const Value prefix = unary(Opcode::Tanh, like(value));
    const std::int64_t size = value.shape[axis];
    for (int iteration = 0; iteration < 2; ++iteration) {
      const Value all = concatenate({prefix, unary(Opcode::Silu, value)}, axis);
      value = slice(softmax(all, axis), axis, size, 2 * size);
    }
    return value;
  }

  Value decoder_part(const Value& value) {
    switch (below(5)) {
      case 0:
        return rms_norm(value);
      case 1:
        return masked_attention(value);
      case 2:
        return rotation(value);
      case 3:
        return appending_loop(value);
      default: {
        const Value gate = weight({4, value.shape[3]});
        return gated(unary(Opcode::Tanh, value), gate, shared_weight(gate.shape));
      }
    }
  }

  Value operation(const Value& value) {
    const Dims& shape = value.shape;
    Dims channel{1, 1, 1, 1};
    const int axis = below(4);
    channel[axis] = shape[axis];
    const std::int64_t size = axis % 2 == 0 ? 1 : 3;
    const Opcode arithmetic = below(2) == 0 ? Opcode::Add : Opcode::Multiply;
    switch (below(17)) {
      case 0:
        return unary(Opcode::Silu, value);
      case 1:
        return binary(arithmetic, like(value), value);
      case 2:
        return binary(arithmetic, value, shared_weight(channel));
      case 3:
      case 4:
        return linear(value, shared_weight({4, shape[3]}));
      case 5:
        return convolve(value, shared_weight({4, shape[1], size, size}));
      case 6: {
        const Value keys = permute(unary(Opcode::Tanh, like(value)), {0, 1, 3, 2});
        return matmul(softmax(matmul(multiply(value, scalar(0.125F)), keys)), value);
      }
      case 7:
        return must(next("norm").norm(NormKind::Rms, value, 1, shared_weight({shape[3]}), {}, 1));
      case 8:
        return scatter(value, axis, slice(like(value), axis, 0, divide_up(shape[axis], 2)));
      case 9:
        return resize(value);
      case 10:
      case 11:
      case 12:
        return decoder_part(value);
      default:
        return view_of(value);
    }
  }

  std::minstd_rand choices_;
  std::vector<Value> values_;
  std::vector<Value> weights_;
};

Compiled must_compile(Traced traced) {
  Result<Compiled> compiled = compile(std::move(traced));
  REQUIRE_MESSAGE(compiled.ok(), std::string(compiled.status().message()));
  return std::move(compiled.value());
}

TEST_CASE("random graphs compute the same after compiling, and every source is accounted for") {
  Origin seen;
  for (unsigned seed = 1; seed <= 400; ++seed) {
    CAPTURE(seed);
    Traced traced = RandomGraph(seed).trace_some();
    const std::vector<float> expected = run_on_reference(lower(traced.graph));
    const Lowered program = must_compile(std::move(traced)).program;
    require_close(run_on_reference(program), expected);

    std::vector<bool> listed(program.provenance.sources.size());
    for (const Origin& origin : program.provenance.steps) {
      REQUIRE_FALSE(origin.sources.empty());
      REQUIRE_FALSE(origin.passes.empty());
      seen.absorb(origin);
      for (const SourceId source : origin.sources) {
        listed[source] = true;
      }
    }
    for (std::size_t source = 0; source < listed.size(); ++source) {
      REQUIRE(listed[source] == program.provenance.sources[source].removed_by.empty());
    }
  }
  std::sort(seen.passes.begin(), seen.passes.end());
  CHECK(seen.passes == std::vector<std::string>{"batch_shared_weights", "build",
                                                "choose_layouts",       "flatten_to_matmul",
                                                "fold_scale_and_shift", "fuse_epilogues",
                                                "fuse_pointwise",       "group_heads",
                                                "merge_chained_layers", "merge_rotations",
                                                "merge_shared_inputs",  "multiply_outer_products",
                                                "pair_gates",           "place_results",
                                                "recognise_attention",  "recognise_rms_norm",
                                                "recognise_rotation",   "remove_hidden_tokens",
                                                "remove_repeated",      "share_prefixes",
                                                "simplify_views"});
}

TEST_CASE("random graphs compute nearly the same in 16 bits, with no float32 product left") {
  int products = 0;
  for (unsigned seed = 1; seed <= 200; ++seed) {
    CAPTURE(seed);
    Traced traced = RandomGraph(seed).trace_some(DType::F16);
    const std::vector<float> expected = run_on_reference(lower(traced.graph));
    const Lowered program = must_compile(std::move(traced)).program;
    // Many roundings in a row, so this allows as much as for the coarser type.
    require_close(run_on_reference(program), expected, DType::BF16);
    for (std::size_t index = 0; index < program.steps.size(); ++index) {
      const LoweredStep& step = program.steps[index];
      REQUIRE_FALSE(program.provenance.steps[index].sources.empty());
      if (std::holds_alternative<Matmul>(step.op) || std::holds_alternative<Convolution>(step.op) ||
          std::holds_alternative<Attention>(step.op)) {
        REQUIRE(step.inputs.front().type == DType::F16);
        ++products;
      }
    }
  }
  CHECK(products > 200);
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
