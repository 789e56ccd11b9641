#include "tools/compiler/overflow.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "platform/half.h"
#include "tools/compiler/constant_weights.h"
#include "tools/compiler/constants.h"

namespace actuon::compiler {
namespace {

constexpr const char* kExpectation = "overflows fp16, which ends at 65504; export as bf16 instead";

/// A layer comes before whatever was fused into it, and a message has room for only so many.
constexpr std::size_t kMostModules = 3;

std::string modules_of(Origin origin, std::span<const Source> sources) {
  origin.sort_sources();
  std::vector<std::string> modules;
  std::string text;
  for (const SourceId source : origin.sources) {
    const std::string& module = sources[source].module;
    if (!module.empty() && modules.size() < kMostModules &&
        std::find(modules.begin(), modules.end(), module) == modules.end()) {
      text += (modules.empty() ? "" : ", ") + module;
      modules.push_back(module);
    }
  }
  return text.empty() ? "the top module" : text;
}

/// A step that only moves values may pass on an infinite constant, as padding before a pool.
bool rounds_to_float16(const LoweredStep& step) {
  return step.output.type == DType::F16 && !std::holds_alternative<Copy>(step.op) &&
         !std::holds_alternative<Pool>(step.op) && !std::holds_alternative<Scatter>(step.op) &&
         !std::holds_alternative<Gather>(step.op);
}

bool is_finite(const View& result, const Executor& executor) {
  std::vector<std::uint16_t> values(static_cast<std::size_t>(element_count(result.shape)));
  copy_elements(executor.read(result.buffer).data(), result,
                reinterpret_cast<std::byte*>(values.data()),
                dense_view(result.buffer, result.type, result.shape));
  return std::all_of(values.begin(), values.end(),
                     [](std::uint16_t bits) { return std::isfinite(f16_to_float(bits)); });
}

/// By buffer: whether a step writes to it after another has read it.
std::vector<bool> rewritten_buffers(const Lowered& program) {
  std::vector<bool> read(program.buffers.size());
  std::vector<bool> rewritten(program.buffers.size());
  for (const LoweredStep& step : program.steps) {
    for (const View& input : step.inputs) {
      if (input.present()) {
        read[input.buffer] = true;
      }
    }
    rewritten[step.output.buffer] = read[step.output.buffer];
  }
  return rewritten;
}

/// A program after each of whose methods every rounded result can be read.
struct Exposed {
  Lowered program;
  /// By method: where each rounded result is, and the number of its step in the original program.
  std::vector<std::vector<std::pair<View, std::size_t>>> results{1};
};

Exposed expose(const Lowered& original) {
  Exposed exposed{original};
  Lowered& program = exposed.program;
  // As outputs they share no memory.
  for (Buffer& buffer : program.buffers) {
    const bool is_inner = buffer.kind == BufferKind::Activation || buffer.kind == BufferKind::State;
    if (is_inner && buffer.type == DType::F16) {
      buffer.kind = BufferKind::Output;
    }
  }
  for (const BufferId resident : program.residents) {
    program.buffers[resident].kind = BufferKind::State;
  }
  const std::vector<bool> rewritten = rewritten_buffers(original);
  program.steps.clear();
  program.prompt_steps = 0;
  for (std::size_t index = 0; index < original.steps.size(); ++index) {
    if (original.loop && index == original.loop->first) {
      program.loop->first = program.steps.size();
      exposed.results.emplace_back();
    }
    if (original.loop && index == original.loop->end) {
      program.loop->end = program.steps.size();
      exposed.results.emplace_back();
    }
    const LoweredStep& step = original.steps[index];
    program.steps.push_back(step);
    if (!rounds_to_float16(step)) {
      continue;
    }
    View result = step.output;
    if (rewritten[result.buffer]) {
      const BufferId kept = program.add_buffer(BufferKind::Output, result.type, result.shape);
      result = dense_view(kept, result.type, result.shape);
      program.steps.push_back({Copy{}, {step.output}, result});
    }
    exposed.results.back().emplace_back(result, index);
  }
  return exposed;
}

Status check_run(const Exposed& exposed, MethodId method, Executor& executor) {
  ACTUON_TRY(executor.run(method));
  for (const auto& [result, index] : exposed.results[method]) {
    if (!is_finite(result, executor)) {
      const Provenance& provenance = exposed.program.provenance;
      return {Code::CheckFailed, "an activation %s. It is in %s", kExpectation,
              modules_of(provenance.steps[index], provenance.sources).c_str()};
    }
  }
  return ok();
}

bool is_set(BufferId flag, const Executor& executor) {
  return *reinterpret_cast<const float*>(executor.read(flag).data()) != 0;
}

Status check_observation(const Exposed& exposed, const Observation& observation,
                         Executor& executor) {
  const Lowered& program = exposed.program;
  const auto inputs =
      std::count_if(program.buffers.begin(), program.buffers.end(),
                    [](const Buffer& buffer) { return buffer.kind == BufferKind::Input; });
  if (std::ssize(observation) != inputs) {
    return invalid_argument("observation: expected %td inputs, got %zu", inputs,
                            observation.size());
  }
  for (BufferId input = 0; input < observation.size(); ++input) {
    const std::size_t bytes = observation[input].size();
    if (bytes != program.buffers[input].bytes()) {
      return invalid_argument("input %u: expected %zu bytes, got %zu", input,
                              program.buffers[input].bytes(), bytes);
    }
    ACTUON_TRY(executor.write(input, {observation[input].data(), 1, bytes, bytes}));
  }
  for (const ScheduleEntry& entry : program.entries()) {
    std::uint32_t runs = 0;
    do {
      ACTUON_TRY(check_run(exposed, entry.method, executor));
    } while (++runs < entry.most_runs && !is_set(entry.until, executor));
  }
  return ok();
}

Status check_loaded(const Exposed& exposed, std::span<const Observation> observations,
                    const LoadedProgram& loaded, Arena& arena) {
  ACTUON_ASSIGN(Executor* const executor, loaded.start(0, arena));
  Status status;
  for (std::size_t index = 0; index < observations.size() && status.ok(); ++index) {
    status = check_observation(exposed, observations[index], *executor);
  }
  executor->close();
  return status;
}

}  // namespace

Status constant_overflow(float value, const Origin& origin, std::span<const Source> sources) {
  return {Code::CheckFailed, "a weight or folded constant of %g %s. It is in %s", value,
          kExpectation, modules_of(origin, sources).c_str()};
}

Status check_activations(const Lowered& program, std::span<const Observation> observations,
                         const Backend& backend, const BackendSettings& settings) {
  if (std::none_of(program.steps.begin(), program.steps.end(), rounds_to_float16)) {
    return ok();
  }
  const Exposed exposed = expose(program);
  const std::vector<Step> steps = exposed.program.method_steps();
  const std::vector<Method> methods = exposed.program.methods(steps);
  ACTUON_ASSIGN(const Program verified, verify_program(exposed.program, methods));

  Bytes scratch(backend.scratch_bytes(verified) + Arena::kAlignment);
  ACTUON_ASSIGN(const Footprint footprint, backend.measure(verified, settings, Arena(scratch)));
  scratch.resize(scratch.size() + footprint.load_scratch);
  Bytes memory(footprint.model_host + footprint.policy_host + Arena::kAlignment);
  Arena arena(memory);
  ConstantWeights weights(exposed.program.constants);
  ACTUON_ASSIGN(LoadedProgram* const loaded,
                backend.load(verified, settings, weights, arena, Arena(scratch)));
  const Status status = check_loaded(exposed, observations, *loaded, arena);
  loaded->close();
  return status;
}

}  // namespace actuon::compiler
