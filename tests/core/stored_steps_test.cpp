// What a bundle keeps of a step, and which runtimes its header lets in.
#include <doctest/doctest.h>

#include <algorithm>

#include "core/program/schema.h"
#include "tests/core/toy_bundle.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

using enum DType;

/// An absent operand has no shape.
struct Sample {
  Operator op;
  std::vector<TensorType> inputs;
};

/// Adds a step on buffers of its own, which the policy's actions do not depend on.
Step& add_step(ToyBundle& toy, const Sample& sample) {
  const auto add_state = [&](const TensorType& tensor) {
    toy.buffers.push_back({BufferKind::State, tensor.type, element_count(tensor.shape)});
    return dense_view(static_cast<BufferId>(toy.buffers.size() - 1), tensor.type, tensor.shape);
  };
  std::vector<View> inputs;
  inputs.reserve(sample.inputs.size());
  for (const TensorType& tensor : sample.inputs) {
    inputs.push_back(tensor.shape.rank == 0 ? View{} : add_state(tensor));
  }
  const Result<TensorType> output = infer_output(sample.op, inputs);
  REQUIRE_MESSAGE(output.ok(), std::string(output.status().message()));
  return toy.methods[0].emplace_back(toy.make_step(sample.op, inputs, add_state(output.value())));
}

/// A sample of each operator that takes one of any float type.
std::vector<Sample> samples_in(DType type) {
  const TensorType rows{type, {1, 2, 2}};
  const TensorType head{type, {1, 1, 2, 2}};
  const TensorType image{type, {1, 1, 1, 1, 2}};
  const TensorType starts{I32, {3}};
  const TensorType taps{F32, {3, 1}};
  const Epilogue epilogue{Activation::Relu, Activation::Silu, type};
  return {{Matmul{epilogue}, {rows, rows, {}, {}, {}}},
          {Convolution{.epilogue = epilogue}, {image, image, {}, {}, {}}},
          {Norm{.epilogue = epilogue}, {rows, {}, {}, {}, {}}},
          {Attention{}, {head, head, head, {}}},
          {Softmax{}, {rows}},
          {Pool{}, {image}},
          {Scatter{}, {rows, {I32, rows.shape}, rows}},
          {Resize{}, {head, starts, taps, starts, taps}},
          {GroupNorm{2, 0.5f, epilogue}, {rows, {}, {}, {}, {}}},
          {Reduce{ReduceKind::Variance, type}, {rows}},
          {TopK{2}, {rows}},
          {Gather{}, {rows, {I32, rows.shape}}}};
}

/// A draw and a select, with a different value in each attribute.
std::vector<Sample> untyped_samples() {
  const Pointwise select = expression({{Opcode::Input},
                                       {Opcode::Constant, 0, 0, 1.5f},
                                       {Opcode::Floor, 1},
                                       {.opcode = Opcode::Select, .right = 1, .condition = 2}});
  return {{Random{Distribution::Integer, 7, 2, 4, 9}, {{I32, {Random::kKeyWords}}, {F32, {2, 4}}}},
          {select, {{F32, {3}}}}};
}

Sample paired_sample() {
  const TensorType rows{F32, {1, 2, 2}};
  return {Matmul{.paired = true}, {rows, rows, {}, {}, {}}};
}

std::vector<Sample> byte_samples() {
  const TensorType bytes{U8, {1, 2, 2}};
  return {{Matmul{}, {{F32, bytes.shape}, bytes, {}, {}, {}, {F32, {2}}}},
          {Gather{}, {bytes, {I32, bytes.shape}}}};
}

std::uint64_t features_of(const Sample& sample) {
  ToyBundle toy;
  add_step(toy, sample);
  std::vector<std::byte> bytes = toy.bytes();
  return header_of(bytes).required_features;
}

TEST_CASE("each operator comes back from a bundle as it was, in every float type, and runs") {
  for (const DType type : {F32, F16, BF16}) {
    ToyBundle toy;
    for (const std::vector<Sample>& samples :
         {samples_in(type), untyped_samples(), byte_samples(), {paired_sample()}}) {
      for (const Sample& sample : samples) {
        add_step(toy, sample);
      }
    }
    const TemporaryFile file;
    file.write(toy.bytes());
    const Result<compiler::BundleFile> read = compiler::read_bundle(file.path);
    REQUIRE(read.ok());
    const auto same = [](const Step& left, const Step& right) {
      return left.op == right.op && left.output == right.output &&
             std::ranges::equal(left.inputs, right.inputs);
    };
    CHECK(std::ranges::equal(read.value().contents.methods[0].steps, toy.methods[0], same));

    ToyFirmware firmware(toy.bytes());
    REQUIRE(firmware.open() == ACTUON_OK);
    CHECK(firmware.act(0) == Action{1, 2});
  }
}

TEST_CASE("a 16-bit operand or result requires feature 0") {
  for (const DType type : {F16, BF16}) {
    for (const Sample& sample : samples_in(type)) {
      CHECK_MESSAGE(features_of(sample) == 1, std::string(name_of(sample.op)));
    }
    const TensorType wide{F32, {1, 2, 2}};
    const TensorType half{type, wide.shape};
    CHECK(features_of({Matmul{{.result = type}}, {wide, wide, {}, {}, {}}}) == 1);
    CHECK(features_of({Matmul{}, {half, half, {}, {}, {}}}) == 1);
    CHECK(features_of({Matmul{}, {wide, wide, {}, {}, half}}) == 1);
  }
}

TEST_CASE("float32 steps, and 16-bit pointwise steps and copies, require no feature") {
  for (const Sample& sample : samples_in(F32)) {
    CHECK_MESSAGE(features_of(sample) == 0, std::string(name_of(sample.op)));
  }
  CHECK(features_of({expression({{Opcode::Input}}, BF16), {{F16, {3}}}}) == 0);
  CHECK(features_of({Copy{}, {{F16, {3}}}}) == 0);
}

TEST_CASE("an expression with an int32 input or result requires feature 1") {
  CHECK(features_of({expression({{Opcode::Input}}, I32), {{F32, {3}}}}) == 2);
  CHECK(features_of({expression({{Opcode::Input}}), {{F32, {3}}, {I32, {3}}}}) == 2);
  for (const Sample& sample : untyped_samples()) {
    CHECK_MESSAGE(features_of(sample) == 0, std::string(name_of(sample.op)));
  }
}

TEST_CASE("bytes in a matmul or a gather require feature 3, and columns in pairs feature 4") {
  for (const Sample& sample : byte_samples()) {
    CHECK_MESSAGE(features_of(sample) == 8, std::string(name_of(sample.op)));
  }
  CHECK(features_of(paired_sample()) == 16);
  CHECK(features_of({Copy{}, {{U8, {3}}}}) == 0);
}

TEST_CASE("a stored result type that is unknown, no float or not the output's is refused") {
  struct Spoiler {
    DType result;
    actuon_status status;
    const char* cause;
  };
  const Spoiler spoilers[] = {
      {DType{9}, ACTUON_UNSUPPORTED, "result: type number 9 is unknown"},
      {U8, ACTUON_INVALID_BUNDLE, "result: expected a float type, got uint8"},
      {BF16, ACTUON_INVALID_BUNDLE, "output: expected bfloat16"}};
  for (const Sample& sample : samples_in(F16)) {
    if (epilogue_of(sample.op) == nullptr) {
      continue;
    }
    for (const auto& [result, status, cause] : spoilers) {
      ToyBundle toy;
      epilogue_of(add_step(toy, sample).op)->result = result;
      ToyFirmware firmware(toy.bytes());
      CHECK(firmware.open() == status);
      CHECK(firmware.said(cause));
    }
  }
}

}  // namespace
}  // namespace actuon::testing
