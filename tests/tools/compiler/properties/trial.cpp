#include "tests/tools/compiler/properties/trial.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "actuon.h"
#include "backends/reference/evaluate.h"
#include "tests/support/backend_harness.h"
#include "tests/tools/compiler/properties/random_operands.h"

namespace actuon::compiler {
namespace {

constexpr int kChunks = 2;
constexpr int kNoisyRuns = 3;
/// How many times further than any noisy run an output may be off.
constexpr float kMargin = 4;

/// Float32's is several roundings, for long sums and for a backend's own exponential.
float noise_of(DType type) {
  return type == DType::F32 ? 0x1p-21F : type == DType::F16 ? 0x1p-11F : 0x1p-8F;
}

template <typename Element, typename Make>
Bytes bytes_of(std::int64_t count, const Make& make) {
  std::vector<Element> elements(count);
  std::generate(elements.begin(), elements.end(), make);
  const std::span<const std::byte> bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

Bytes random_input(const Buffer& buffer, BufferId id, const Episode& episode, Dice& dice) {
  if (buffer.type == DType::U8) {
    return bytes_of<std::uint8_t>(buffer.elements, [&] { return dice.below(256); });
  }
  if (id == episode.key) {
    return bytes_of<std::int32_t>(buffer.elements, [&] { return dice.below(2); });
  }
  if (buffer.type == DType::I32) {
    return bytes_of<std::int32_t>(buffer.elements, [&] { return dice.below(kVocabulary); });
  }
  if (id == episode.prompt.mask) {
    return bytes_of<float>(buffer.elements, [&] { return dice.one_in(3) ? 0.0F : 1.0F; });
  }
  return bytes_of<float>(buffer.elements, [&] { return dice.real(); });
}

std::vector<BufferId> outputs_of(const Lowered& program) {
  std::vector<BufferId> outputs{program.output.buffer};
  outputs.insert(outputs.end(), program.carried.begin(), program.carried.end());
  return outputs;
}

void append_floats(std::span<const std::byte> bytes, std::vector<float>& values) {
  const std::size_t before = values.size();
  values.resize(before + bytes.size() / sizeof(float));
  std::memcpy(&values[before], bytes.data(), bytes.size());
}

void add_noise(const Buffer& buffer, Bytes& bytes, float noise, Dice& dice) {
  // Beyond this a value is a mask's, and stands for minus infinity.
  constexpr float kLargest = 1e8F;
  if (noise == 0 || buffer.type != DType::F32) {
    return;
  }
  for (float& value : std::span(reinterpret_cast<float*>(bytes.data()), buffer.elements)) {
    value *= std::fabs(value) < kLargest ? 1 + noise * dice.real() : 1;
  }
}

/// By buffer: whether it is made into an index, which no noise may change.
std::vector<bool> index_sources(const Lowered& program) {
  std::vector<bool> sources(program.buffers.size());
  for (const LoweredStep& step : program.steps) {
    if (step.output.type == DType::I32) {
      sources[step.inputs.front().buffer] = true;
    }
  }
  return sources;
}

/// Of a graph as built, in which each computing step fills a buffer of its own.
std::vector<float> interpret(const Lowered& program, std::span<const std::vector<Bytes>> chunks,
                             float noise, Dice& dice) {
  const std::vector<bool> exact = index_sources(program);
  std::vector<float> values;
  for (std::vector<Bytes> memory : chunks) {
    for (auto id = static_cast<BufferId>(memory.size()); id < program.buffers.size(); ++id) {
      if (program.constants[id] == nullptr) {
        memory.emplace_back(program.buffers[id].bytes(), std::byte{0xff});
      } else {
        memory.push_back(program.constants[id]->bytes());
        add_noise(program.buffers[id], memory.back(), exact[id] ? 0 : noise, dice);
      }
    }
    for (const Step& step : program.method_steps()) {
      std::vector<const void*> operands;
      for (const View& input : step.inputs) {
        operands.push_back(input.present() ? memory[input.buffer].data() : nullptr);
      }
      const BufferId result = step.output.buffer;
      reference::evaluate(step, operands, memory[result].data());
      const bool computes = !std::holds_alternative<Copy>(step.op);
      add_noise(program.buffers[result], memory[result], computes ? noise : 0, dice);
    }
    for (const BufferId output : outputs_of(program)) {
      append_floats(memory[output], values);
    }
  }
  return values;
}

}  // namespace

Trial::Trial(const Traced& traced, unsigned seed) : chunks_(kChunks) {
  const Lowered program = lower(traced.graph);
  const Episode& episode = traced.episode;
  Dice dice(seed);
  for (BufferId id = 0; id < traced.graph.inputs().size(); ++id) {
    const bool lasts = (id == episode.prompt.tokens || id == episode.prompt.mask) &&
                       !episode.prompt_changes_every_chunk;
    for (Inputs& inputs : chunks_) {
      inputs.push_back(lasts && &inputs != &chunks_.front()
                           ? chunks_.front()[id]
                           : random_input(program.buffers[id], id, episode, dice));
    }
  }
  expected_ = interpret(program, chunks_, 0, dice);
  for (const float value : expected_) {
    largest_ = std::max(largest_, std::fabs(value));
  }
  const float noise = noise_of(traced.graph.product_type());
  float furthest = noise * largest_;
  for (int run = 0; run < kNoisyRuns; ++run) {
    const std::vector<float> noisy = interpret(program, chunks_, noise, dice);
    for (std::size_t index = 0; index < noisy.size(); ++index) {
      furthest = std::max(furthest, std::fabs(noisy[index] - expected_[index]));
    }
  }
  tolerance_ = kMargin * furthest;
}

Result<std::vector<float>> Trial::run(const Lowered& program, const Backend& backend,
                                      const BackendSettings& settings) const {
  const std::vector<Step> steps = program.method_steps();
  const std::vector<Method> methods = program.methods(steps);
  ACTUON_ASSIGN(const Program verified, verify_program(program, methods));
  std::vector<Bytes> constants;
  for (const SharedData& data : program.constants) {
    constants.push_back(data == nullptr ? Bytes{} : data->bytes());
  }
  ACTUON_ASSIGN(const auto harness,
                testing::BackendHarness::open(backend, verified, constants, settings));
  Executor& executor = harness->executor();
  std::vector<float> values;
  for (const Inputs& inputs : chunks_) {
    for (BufferId id = 0; id < inputs.size(); ++id) {
      ACTUON_TRY(executor.write(id, dense_rows(inputs[id])));
    }
    for (MethodId method = values.empty() ? 0 : methods.size() - 1; method < methods.size();
         ++method) {
      ACTUON_TRY(executor.run(method));
    }
    for (const BufferId output : outputs_of(program)) {
      append_floats(executor.read(output), values);
    }
  }
  ACTUON_TRY(harness->check_guards());
  return values;
}

Status Trial::check(const Result<std::vector<float>>& outputs) const {
  ACTUON_TRY(outputs.status());
  const std::vector<float>& values = outputs.value();
  if (values.size() != expected_.size()) {
    return {Code::CheckFailed, "expected %zu outputs, got %zu", expected_.size(), values.size()};
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (!(std::fabs(values[index] - expected_[index]) <= tolerance_)) {
      return {Code::CheckFailed,
              "output %zu of %zu: expected %.9g to within %.3g, got %.9g",
              index,
              values.size(),
              expected_[index],
              tolerance_,
              values[index]};
    }
  }
  return ok();
}

const Backend& reference_backend() {
  return backend_of(actuon_backend_reference());
}

}  // namespace actuon::compiler
