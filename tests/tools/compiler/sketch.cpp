#include "tests/tools/compiler/sketch.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "backends/reference/evaluate.h"

namespace actuon::compiler {
namespace {

std::vector<float> random_floats(std::int64_t count, std::minstd_rand& random) {
  std::vector<float> values(static_cast<std::size_t>(count));
  for (float& value : values) {
    const float size = 0.25F + static_cast<float>(random() % 768) / 1024;
    value = random() % 2 == 0 ? size : -size;
  }
  return values;
}

void run_steps(std::span<const Step> steps, std::vector<Bytes>& memory) {
  for (const Step& step : steps) {
    std::vector<const void*> inputs;
    for (const View& input : step.inputs) {
      inputs.push_back(input.present() ? memory[input.buffer].data() : nullptr);
    }
    reference::evaluate(step, inputs, memory[step.output.buffer].data());
  }
}

void append_word(std::string& text, const char* word) {
  text.append(text.empty() ? "" : " ").append(word);
}

}  // namespace

Bytes initial_bytes(const Lowered& program, BufferId id) {
  const Buffer& buffer = program.buffers[id];
  if (buffer.kind == BufferKind::Constant) {
    return program.constants[id]->bytes();
  }
  Bytes bytes(buffer.bytes(), std::byte{0xff});
  if (buffer.kind == BufferKind::Input) {
    std::minstd_rand random(1000 + id);
    std::memcpy(bytes.data(), random_floats(buffer.elements, random).data(), bytes.size());
  }
  return bytes;
}

std::vector<float> run_on_reference(const Lowered& program) {
  const std::vector<Step> steps = program.method_steps();
  const Status verified = verify_program(program, program.methods(steps)).status();
  REQUIRE_MESSAGE(verified.ok(), std::string(verified.message()));
  std::vector<Bytes> memory;
  for (BufferId id = 0; id < program.buffers.size(); ++id) {
    memory.push_back(initial_bytes(program, id));
  }
  run_steps(steps, memory);
  if (program.prompt_steps > 0) {
    // A later chunk finds only the state as the first left it.
    for (BufferId id = 0; id < program.buffers.size(); ++id) {
      if (program.buffers[id].kind != BufferKind::State) {
        memory[id] = initial_bytes(program, id);
      }
    }
    run_steps(std::span(steps).subspan(program.prompt_steps), memory);
  }
  const Bytes& output = memory[program.output.buffer];
  std::vector<float> values(output.size() / sizeof(float));
  std::memcpy(values.data(), output.data(), output.size());
  return values;
}

void require_close(const std::vector<float>& actual, const std::vector<float>& expected,
                   DType type) {
  const float share = type == DType::F32 ? 1e-5F : type == DType::F16 ? 4e-3F : 3e-2F;
  REQUIRE(actual.size() == expected.size());
  float largest = 0;
  for (const float value : expected) {
    REQUIRE(std::isfinite(value));
    largest = std::fmax(largest, std::fabs(value));
  }
  for (std::size_t index = 0; index < actual.size(); ++index) {
    REQUIRE_LE(std::fabs(actual[index] - expected[index]), share * largest);
  }
}

std::string operators_of(const Lowered& program) {
  std::string text;
  for (const LoweredStep& step : program.steps) {
    append_word(text, name_of(step.op));
  }
  return text;
}

Builder& Sketch::next(const char* name) {
  builder_.set_source({name, "test.operation", "sketch", "sketch.py", 7});
  return builder_;
}

Value Sketch::must(const Result<Value>& result) {
  REQUIRE_MESSAGE(result.ok(), std::string(result.status().message()));
  return result.value();
}

Value Sketch::input(const Dims& shape) {
  const std::string name = std::to_string(input_count_++);
  return must(next("input").input({name, InputKind::Vector, PixelFormat::None, shape}));
}

Value Sketch::image(std::int64_t height, std::int64_t width) {
  const std::string name = std::to_string(input_count_++);
  return must(next("image").input({name, InputKind::Image, PixelFormat::Rgb8, {height, width, 3}}));
}

Value Sketch::weight(const Dims& shape) {
  return constant(shape, random_floats(element_count(shape), random_));
}

Value Sketch::constant(const Dims& shape, const std::vector<float>& values) {
  REQUIRE(std::ssize(values) == element_count(shape));
  return must(next("constant")
                  .constant(reinterpret_cast<const std::byte*>(values.data()),
                            dense_view(0, DType::F32, shape)));
}

Value Sketch::reshape(const Value& value, const Dims& shape) {
  return must(next("reshape").reshape(value, shape));
}

Value Sketch::permute(const Value& value, const Dims& axes) {
  return must(next("permute").permute(value, axes));
}

Value Sketch::slice(const Value& value, int axis, std::int64_t start, std::int64_t stop, int step) {
  return must(next("slice").slice(value, axis, start, stop, step));
}

Value Sketch::concatenate(const std::vector<Value>& values, int axis) {
  return must(next("concatenate").concatenate(values, axis));
}

Value Sketch::unary(Opcode opcode, const Value& value) {
  return must(next("unary").unary(opcode, value));
}

Value Sketch::binary(Opcode opcode, const Value& left, const Value& right) {
  return must(next("binary").binary(opcode, left, right));
}

Value Sketch::multiply(const Value& left, const Value& right) {
  return binary(Opcode::Multiply, left, right);
}

Value Sketch::matmul(const Value& left, const Value& right) {
  return must(next("matmul").matmul(left, right));
}

Value Sketch::softmax(const Value& value, int axis) {
  return must(next("softmax").softmax(value, axis));
}

Value Sketch::linear(const Value& value, const Value& matrix, const Value& bias) {
  return must(next("linear").linear(value, matrix, bias));
}

Value Sketch::project(const Value& value, std::int64_t columns) {
  const Value matrix = weight({columns, value.shape[value.shape.rank - 1]});
  return linear(value, matrix, weight({columns}));
}

Value Sketch::convolve(const Value& value, const Value& filters, std::int64_t stride) {
  const std::int64_t padding = filters.shape[2] / 2;
  return must(next("convolution")
                  .convolution(value, filters, {}, {{stride, stride}, {padding, padding}, {1, 1}}));
}

Value Sketch::integers(const Dims& shape, const std::vector<std::int32_t>& values) {
  return must(next("integers")
                  .constant(reinterpret_cast<const std::byte*>(values.data()),
                            dense_view(0, DType::I32, shape)));
}

Value Sketch::scatter(const Value& data, int axis, const Value& updates) {
  std::vector<std::int32_t> places(static_cast<std::size_t>(updates.shape[axis]));
  std::iota(places.rbegin(), places.rend(), data.shape[axis] - updates.shape[axis]);
  Dims line;
  for (int other = 0; other < data.shape.rank; ++other) {
    line.push_back(other == axis ? updates.shape[axis] : 1);
  }
  const Value column = integers(line, places);
  const Value indices = must(next("expand").expand(column, updates.shape));
  return must(next("scatter").scatter(data, axis, indices, updates));
}

Value Sketch::resize(const Value& value) {
  const auto taps_for = [&](std::int64_t size) {
    const std::int64_t count = std::min<std::int64_t>(size, 2);
    std::vector<float> weights{0.75F, 0.25F, 0.5F, 0.375F};
    weights.resize(static_cast<std::size_t>(2 * count));
    const Value starts = integers({2}, {0, static_cast<std::int32_t>(size - count)});
    return Taps{starts, constant({2, count}, weights)};
  };
  const Taps rows = taps_for(value.shape[2]);
  const Taps columns = taps_for(value.shape[3]);
  return must(next("resize").resize(value, rows, columns));
}

void Sketch::finish(const Value& result, DType product_type) {
  finish_raw(result, product_type);
  after(simplify_views);
}

void Sketch::finish_raw(const Value& result, DType product_type) {
  graph_ = trace(result, product_type).graph;
  expected_ = run_on_reference(lower(graph_));
}

std::string Sketch::after(Pass pass) {
  const Status status = pass(graph_);
  REQUIRE_MESSAGE(status.ok(), std::string(status.message()));
  require_close(run_on_reference(lower(graph_)), expected_, graph_.product_type());
  return steps();
}

std::vector<NodeId> Sketch::step_ids() const {
  std::vector<NodeId> ids = graph_.order();
  std::erase_if(ids, [&](NodeId id) {
    return graph_[id].kind != NodeKind::Step && graph_[id].kind != NodeKind::Concatenate;
  });
  return ids;
}

std::string Sketch::steps() const {
  std::string text;
  for (const NodeId id : step_ids()) {
    append_word(text, graph_[id].kind == NodeKind::Step ? name_of(graph_[id].op) : "concatenate");
  }
  return text;
}

const Node& Sketch::step(std::size_t index) const {
  return graph_[step_ids().at(index)];
}

}  // namespace actuon::compiler
