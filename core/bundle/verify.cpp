#include "core/bundle/verify.h"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cmath>
#include <cstring>

#include "core/bundle/format.h"
#include "core/bundle/names.h"
#include "core/bundle/pixels.h"
#include "core/program/schema.h"
#include "core/text/prompt.h"

namespace actuon {
namespace {

/// Keeps every ensemble weight, and their sum, within a double's range.
constexpr double kMaxEnsembleExponent = 600;

Status check_binding(const Program& program, BufferId id, BufferKind kind, DType type,
                     const Dims& shape) {
  ACTUON_TRY(check_shape(shape));
  const std::span<const Buffer> buffers = program.buffers();
  if (id >= buffers.size() || buffers[id].kind != kind || buffers[id].type != type ||
      buffers[id].elements != element_count(shape)) {
    return invalid_bundle("buffer %u is not an %s buffer of %s %s", id,
                          kind == BufferKind::Input ? "input" : "output", name_of(type),
                          text_of(shape).c_str());
  }
  return ok();
}

Status check_input(const Input& input, const Program& program) {
  if (input.kind > InputKind::Image || input.format > PixelFormat::Nv12) {
    return unsupported("kind %d or pixel format %d is unknown to this runtime",
                       static_cast<int>(input.kind), static_cast<int>(input.format));
  }
  const bool is_image = input.kind == InputKind::Image;
  if (is_image == (input.format == PixelFormat::None)) {
    return invalid_bundle("an image, and nothing else, has a pixel format");
  }
  ACTUON_TRY(check_shape(input.shape));
  ACTUON_TRY(is_image ? check_frame_shape(input.format, input.shape) : ok());
  ACTUON_TRY(check_element_names(input.names, input.kind, input.shape));
  if (input.history == 1) {
    return check_binding(program, input.buffer, BufferKind::Input, input.type(), input.shape);
  }
  if (input.history < 1 || input.history > kMaxHistory) {
    return invalid_bundle("expected a history of 1 to %u ticks, got %u", kMaxHistory,
                          input.history);
  }
  return check_binding(program, input.buffer, BufferKind::Input, input.type(),
                       {input.history, element_count(input.shape)});
}

Status check_inputs(const Signature& signature, const Program& program) {
  const std::span<const Input> inputs = signature.inputs;
  const std::size_t all =
      std::count_if(program.buffers().begin(), program.buffers().end(),
                    [](const Buffer& buffer) { return buffer.kind == BufferKind::Input; });
  const std::size_t others = signature.carried.size() + (signature.draws.empty() ? 0 : 2) +
                             (signature.prompt.present() ? 2 : 0) +
                             (signature.guidance.present() ? 3 : 0) +
                             (signature.hints_buffer == kNoBuffer ? 0 : 1);
  const std::size_t buffers = all - std::min(all, others);
  if (inputs.size() != buffers) {
    return invalid_bundle("expected one input for each of %zu input buffers, got %zu", buffers,
                          inputs.size());
  }
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    const Input& input = inputs[index];
    ACTUON_TRY(check_input(input, program).within("input %s", input.name));
    for (const Input& earlier : inputs.first(index)) {
      if (std::strcmp(earlier.name, input.name) == 0 || earlier.buffer == input.buffer) {
        return invalid_bundle("inputs %s and %s share a name or a buffer", earlier.name,
                              input.name);
      }
    }
  }
  return ok();
}

Status check_draw(const Draw& draw) {
  if (static_cast<int>(draw.distribution) >= kDistributionCount) {
    return unsupported("distribution number %d is unknown to this runtime",
                       static_cast<int>(draw.distribution));
  }
  const bool integer = draw.distribution == Distribution::Integer;
  if (integer ? draw.bound < 1 || draw.bound > kLargestExactInteger : draw.bound != 0) {
    return invalid_bundle("expected a bound of 1 to %d for integers, and else 0; got %d",
                          kLargestExactInteger, draw.bound);
  }
  return check_shape(draw.shape);
}

Status check_draw_buffers(const Signature& signature, const Program& program) {
  if (signature.draws.empty()) {
    return ok();
  }
  ACTUON_TRY(verify_draws(signature.draws));
  ACTUON_TRY(check_binding(program, signature.key_buffer, BufferKind::Input, DType::I32,
                           {Random::kKeyWords})
                 .within("the key of the draws"));
  return check_binding(program, signature.draws_buffer, BufferKind::Input, DType::F32,
                       {static_cast<std::int64_t>(value_count(signature.draws))})
      .within("the supplied draws");
}

Status check_carried(const Carried& tensor, const Program& program) {
  const std::span<const Buffer> buffers = program.buffers();
  const Dims shape{tensor.input < buffers.size() ? buffers[tensor.input].elements : 1};
  ACTUON_TRY(check_binding(program, tensor.input, BufferKind::Input, DType::F32, shape));
  return check_binding(program, tensor.output, BufferKind::Output, DType::F32, shape);
}

Status check_prompt(const PromptInputs& prompt, const Program& program) {
  if (!prompt.present()) {
    return ok();
  }
  const std::span<const Buffer> buffers = program.buffers();
  const Dims shape{prompt.tokens < buffers.size() ? buffers[prompt.tokens].elements : 1};
  ACTUON_TRY(check_binding(program, prompt.tokens, BufferKind::Input, DType::I32, shape));
  return check_binding(program, prompt.mask, BufferKind::Input, DType::F32, shape);
}

Status check_guidance(const GuidanceInputs& guidance, const Dims& chunk, const Program& program) {
  if (!guidance.present()) {
    return ok();
  }
  ACTUON_TRY(check_binding(program, guidance.previous, BufferKind::Input, DType::F32, chunk));
  ACTUON_TRY(check_binding(program, guidance.weights, BufferKind::Input, DType::F32, {chunk[0]}));
  ACTUON_TRY(check_binding(program, guidance.max_weight, BufferKind::Input, DType::F32, {1}));
  return verify_guidance(guidance.defaults);
}

Status check_checks(const Checks& checks, const Program& program) {
  if (!checks.present() && checks.reasons.empty()) {
    return ok();
  }
  return check_binding(program, checks.buffer, BufferKind::Output, DType::F32,
                       {std::ssize(checks.reasons)});
}

Status check_hints(BufferId hints, const Program& program) {
  const std::span<const Buffer> buffers = program.buffers();
  const Dims shape{hints < buffers.size() ? buffers[hints].elements : 1};
  return hints == kNoBuffer ? ok()
                            : check_binding(program, hints, BufferKind::Input, DType::F32, shape);
}

/// Then, as there are as many bindings as input buffers, the runtime writes each of those once.
Status check_distinct_buffers(const Signature& signature) {
  std::array<BufferId, kMaxInputs + 2 * kMaxCarried + 10> buffers{};
  auto end = buffers.begin();
  *end++ = signature.chunk_buffer;
  for (const Input& input : signature.inputs) {
    *end++ = input.buffer;
  }
  for (const Carried& tensor : signature.carried) {
    *end++ = tensor.input;
    *end++ = tensor.output;
  }
  if (!signature.draws.empty()) {
    *end++ = signature.key_buffer;
    *end++ = signature.draws_buffer;
  }
  if (signature.prompt.present()) {
    *end++ = signature.prompt.tokens;
    *end++ = signature.prompt.mask;
  }
  if (signature.guidance.present()) {
    *end++ = signature.guidance.previous;
    *end++ = signature.guidance.weights;
    *end++ = signature.guidance.max_weight;
  }
  if (signature.checks.present()) {
    *end++ = signature.checks.buffer;
  }
  if (signature.hints_buffer != kNoBuffer) {
    *end++ = signature.hints_buffer;
  }
  std::sort(buffers.begin(), end);
  const auto twice = std::adjacent_find(buffers.begin(), end);
  return twice == end ? ok() : invalid_bundle("buffer %u serves two purposes", *twice);
}

bool is_positive(float value) {
  return std::isfinite(value) && value > 0;
}

Status check_playback(const Schedule& schedule, std::uint32_t chunk_length) {
  if (schedule.playback > Playback::Ensemble) {
    return unsupported("playback number %d is unknown to this runtime",
                       static_cast<int>(schedule.playback));
  }
  const std::uint32_t most = schedule.playback == Playback::Ensemble ? 1 : chunk_length;
  if (schedule.actions_per_chunk < 1 || schedule.actions_per_chunk > most) {
    return invalid_bundle("actions per chunk: expected 1 to %u, got %u", most,
                          schedule.actions_per_chunk);
  }
  if (schedule.actions_in_first_chunk >= schedule.actions_per_chunk) {
    return invalid_bundle("actions in the first chunk: expected fewer than the others' %u, got %u",
                          schedule.actions_per_chunk, schedule.actions_in_first_chunk);
  }
  if (!(std::fabs(double{schedule.ensemble_coefficient}) * chunk_length <= kMaxEnsembleExponent)) {
    return invalid_bundle("ensemble coefficient: expected a magnitude up to %g, got %g",
                          kMaxEnsembleExponent / chunk_length, schedule.ensemble_coefficient);
  }
  return ok();
}

/// A reset comes with no observation, so it would read the last episode's.
Status check_reads_no_input(const Method& method, const Program& program) {
  for (const Step& step : method.steps) {
    for (const View& input : step.inputs) {
      if (input.present() && program.buffers()[input.buffer].kind == BufferKind::Input) {
        return invalid_bundle("method %s runs on reset, but reads an input", method.name);
      }
    }
  }
  return ok();
}

/// Its results serve many chunks, so anything else that it read would go stale.
Status check_reads_only_prompt(const Method& method, const PromptInputs& prompt,
                               const Program& program) {
  if (!prompt.present()) {
    return invalid_bundle("method %s runs on a new prompt, but there is no prompt", method.name);
  }
  for (const Step& step : method.steps) {
    for (const View& input : step.inputs) {
      if (input.present() && program.buffers()[input.buffer].kind == BufferKind::Input &&
          input.buffer != prompt.tokens && input.buffer != prompt.mask) {
        return invalid_bundle("method %s runs on a new prompt, but reads another input",
                              method.name);
      }
    }
  }
  return ok();
}

Status check_written(BufferId buffer, const Schedule& schedule, const Program& program) {
  std::int64_t written = 0;
  for (const ScheduleEntry& entry : schedule.entries) {
    if (entry.trigger != Trigger::Chunk) {
      continue;
    }
    for (const Step& step : program.methods()[entry.method].steps) {
      written += step.output.buffer == buffer ? element_count(step.output.shape) : 0;
    }
  }
  const std::int64_t elements = program.buffers()[buffer].elements;
  if (written < elements) {
    return invalid_bundle("a chunk writes %" PRId64 " of its %" PRId64 " values", written,
                          elements);
  }
  return ok();
}

Status check_repetition(const ScheduleEntry& entry, const Program& program) {
  if (!entry.repeats()) {
    return entry.most_runs == 1
               ? ok()
               : invalid_bundle("expected 1 run, as there is no flag; got %u", entry.most_runs);
  }
  if (entry.trigger != Trigger::Chunk || entry.most_runs < 1) {
    return invalid_bundle("expected a repeated method to run at least once, and for each chunk");
  }
  ACTUON_TRY(
      check_binding(program, entry.until, BufferKind::Output, DType::F32, {1}).within("its flag"));
  return check_written(entry.until, {.entries = std::span(&entry, 1)}, program).within("its flag");
}

Status check_call_task(const char* task, const Signature& signature) {
  if (task == nullptr) {
    return ok();
  }
  if (signature.fixed_task != nullptr) {
    return std::strcmp(task, signature.fixed_task) == 0
               ? ok()
               : invalid_bundle("a call has another task than the bundle is fixed to");
  }
  return signature.prompt.present()
             ? ok()
             : invalid_bundle("a call has a task, but the policy reads no text");
}

Status check_call_guidance(const TestCall& call, const Signature& signature) {
  if (call.previous.empty()) {
    return ok();
  }
  if (call.kind != CallKind::PredictChunk || !signature.guidance.present()) {
    return invalid_bundle("only a whole chunk of a policy with guidance has previous actions");
  }
  const std::size_t joints = signature.joints.size();
  if (call.previous.size() % joints != 0 || call.previous.size() > call.expected.size()) {
    return invalid_bundle("expected up to %u previous actions of %zu values, got %zu values",
                          signature.chunk_length, joints, call.previous.size());
  }
  return ok();
}

Status check_call(const TestCall& call, const TestCases& tests, const Signature& signature,
                  std::size_t drawn_values) {
  if (call.kind > CallKind::PredictChunk) {
    return unsupported("call number %d is unknown to this runtime", static_cast<int>(call.kind));
  }
  const std::size_t answers =
      signature.joints.size() * (call.kind == CallKind::Step ? 1 : signature.chunk_length);
  if (call.inputs.size() != signature.inputs.size() || call.expected.size() != answers) {
    return invalid_bundle("expected %zu inputs and %zu answers, got %zu and %zu",
                          signature.inputs.size(), answers, call.inputs.size(),
                          call.expected.size());
  }
  if (!call.draws.empty() && call.draws.size() != drawn_values) {
    return invalid_bundle("expected %zu drawn values or none, got %zu", drawn_values,
                          call.draws.size());
  }
  ACTUON_TRY(check_call_task(call.task, signature));
  ACTUON_TRY(check_call_guidance(call, signature));
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    const Input& input = signature.inputs[index];
    const std::size_t bytes = input.tick_bytes();
    const std::uint32_t blob = call.inputs[index];
    if (blob >= tests.blobs.size() || tests.blobs[blob].size() != bytes) {
      return invalid_bundle("%s: there is no blob %u of %zu bytes", input.name, blob, bytes);
    }
  }
  return ok();
}

}  // namespace

Status verify_draws(std::span<const Draw> draws) {
  if (draws.size() > kMaxDraws) {
    return invalid_bundle("expected at most %zu draws, got %zu", kMaxDraws, draws.size());
  }
  for (std::size_t index = 0; index < draws.size(); ++index) {
    ACTUON_TRY(check_draw(draws[index]).within("draw %zu", index));
  }
  return check_shape({static_cast<std::int64_t>(value_count(draws))}).within("all draws");
}

Status verify_guidance(const GuidanceSettings& settings) {
  if (static_cast<int>(settings.schedule) >= kGuidanceScheduleCount) {
    return unsupported("schedule number %d is unknown to this runtime",
                       static_cast<int>(settings.schedule));
  }
  if (!is_positive(settings.max_weight)) {
    return invalid_bundle("expected a positive max_weight, got %g", settings.max_weight);
  }
  return ok();
}

Status verify_signature(const Signature& signature, const Program& program) {
  ACTUON_TRY(check_inputs(signature, program));
  ACTUON_TRY(check_draw_buffers(signature, program));
  for (const Carried& tensor : signature.carried) {
    ACTUON_TRY(check_carried(tensor, program).within("carried tensor %s", tensor.name));
  }
  if (signature.frame_rate != 0 && !is_positive(signature.frame_rate)) {
    return invalid_bundle("frame rate: expected a positive number, got %g", signature.frame_rate);
  }
  for (std::size_t index = 0; index < signature.joints.size(); ++index) {
    const Joint& joint = signature.joints[index];
    if (joint.kind > JointKind::Velocity) {
      return unsupported("joint %zu: kind %d is unknown to this runtime", index,
                         static_cast<int>(joint.kind));
    }
    if (!is_positive(joint.spread)) {
      return invalid_bundle("joint %zu: expected a positive spread, got %g", index, joint.spread);
    }
  }
  const Dims chunk{signature.chunk_length, static_cast<std::int64_t>(signature.joints.size())};
  ACTUON_TRY(check_binding(program, signature.chunk_buffer, BufferKind::Output, DType::F32, chunk)
                 .within("the chunk"));
  ACTUON_TRY(check_prompt(signature.prompt, program).within("the prompt"));
  ACTUON_TRY(check_guidance(signature.guidance, chunk, program).within("guidance"));
  ACTUON_TRY(check_checks(signature.checks, program).within("checks"));
  ACTUON_TRY(check_hints(signature.hints_buffer, program).within("hints"));
  return check_distinct_buffers(signature);
}

Status verify_schedule(const Schedule& schedule, const Signature& signature,
                       const Program& program) {
  ACTUON_TRY(check_playback(schedule, signature.chunk_length));
  std::size_t steps = 0;
  bool chunk_has_run = false;
  for (const ScheduleEntry& entry : schedule.entries) {
    if (entry.trigger > Trigger::Prompt) {
      return unsupported("trigger number %d is unknown to this runtime",
                         static_cast<int>(entry.trigger));
    }
    if (entry.method >= program.methods().size()) {
      return invalid_bundle("refers to method %u of %zu", entry.method, program.methods().size());
    }
    const Method& method = program.methods()[entry.method];
    ACTUON_TRY(check_repetition(entry, program).within("method %s", method.name));
    steps += method.steps.size() * entry.most_runs;
    if (steps > kMaxSteps) {
      return invalid_bundle("expected at most %zu steps over all entries, got more", kMaxSteps);
    }
    if (entry.trigger == Trigger::Reset) {
      ACTUON_TRY(check_reads_no_input(method, program));
    }
    if (entry.trigger == Trigger::Prompt) {
      ACTUON_TRY(check_reads_only_prompt(method, signature.prompt, program));
      if (chunk_has_run) {
        return invalid_bundle("method %s runs on a new prompt, but after the chunk", method.name);
      }
    }
    chunk_has_run = chunk_has_run || entry.trigger == Trigger::Chunk;
  }
  for (const Carried& tensor : signature.carried) {
    ACTUON_TRY(
        check_written(tensor.output, schedule, program).within("carried tensor %s", tensor.name));
  }
  if (signature.checks.present()) {
    ACTUON_TRY(check_written(signature.checks.buffer, schedule, program).within("checks"));
  }
  return check_written(signature.chunk_buffer, schedule, program);
}

std::uint64_t named_features_of(const Signature& signature, const Schedule& schedule) {
  const bool repeats = std::ranges::any_of(schedule.entries, &ScheduleEntry::repeats);
  return (repeats ? kRepetitionFeature : 0) | (signature.checks.present() ? kChecksFeature : 0) |
         (signature.hints_buffer == kNoBuffer ? 0 : kHintsFeature) |
         (schedule.actions_in_first_chunk == 0 ? 0 : kShortFirstChunkFeature);
}

Status verify_prompt(const Prompt& prompt, const Signature& signature, const Program& program) {
  const auto length = static_cast<std::size_t>(program.buffers()[signature.prompt.tokens].elements);
  if (prompt.length() != length) {
    return invalid_bundle("expected a prompt of %zu tokens, as the program reads; got %zu", length,
                          prompt.length());
  }
  const std::optional<std::size_t> state = prompt.state_input();
  if (state &&
      (*state >= signature.inputs.size() || signature.inputs[*state].kind != InputKind::Vector ||
       signature.inputs[*state].tick_bytes() != prompt.state_size() * sizeof(float))) {
    return invalid_bundle("the prompt holds input %zu, which is not a vector of %zu values", *state,
                          prompt.state_size());
  }
  return ok();
}

Status verify_tests(const TestCases& tests, const Signature& signature, const Program& program) {
  const std::size_t hints =
      signature.hints_buffer == kNoBuffer ? 0 : program.buffers()[signature.hints_buffer].elements;
  const std::size_t drawn_values = value_count(signature.draws);
  for (const TestCase& test : tests.cases) {
    if (!is_positive(test.tolerance) || test.calls.empty()) {
      return invalid_bundle("case %s: expected a positive tolerance and a call, got %g and %zu",
                            test.name, test.tolerance, test.calls.size());
    }
    for (const TestCall& call : test.calls) {
      ACTUON_TRY(check_call(call, tests, signature, drawn_values).within("case %s", test.name));
      if (!call.hints.empty() && call.hints.size() != hints) {
        return invalid_bundle("case %s: expected %zu hints or none, got %zu", test.name, hints,
                              call.hints.size());
      }
    }
  }
  return ok();
}

}  // namespace actuon
