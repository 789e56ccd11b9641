#include "core/bundle/verify.h"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstring>

#include "core/program/schema.h"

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
  if (input.kind > InputKind::Image || input.format > PixelFormat::Gray8) {
    return unsupported("kind %d or pixel format %d is unknown to this runtime",
                       static_cast<int>(input.kind), static_cast<int>(input.format));
  }
  const bool is_image = input.kind == InputKind::Image;
  if (is_image == (input.format == PixelFormat::None)) {
    return invalid_bundle("an image, and nothing else, has a pixel format");
  }
  const int channels = input.format == PixelFormat::Gray8 ? 1 : 3;
  if (is_image && (input.shape.rank != 3 || input.shape[2] != channels)) {
    return invalid_bundle("expected shape [height, width, %d], got %s", channels,
                          text_of(input.shape).c_str());
  }
  return check_binding(program, input.buffer, BufferKind::Input, is_image ? DType::U8 : DType::F32,
                       input.shape);
}

Status check_inputs(std::span<const Input> inputs, const Program& program) {
  const std::size_t buffers =
      std::count_if(program.buffers().begin(), program.buffers().end(),
                    [](const Buffer& buffer) { return buffer.kind == BufferKind::Input; });
  if (inputs.size() != buffers || inputs.size() > kMaxInputs) {
    return invalid_bundle("expected one input for each of %zu input buffers, up to %zu; got %zu",
                          buffers, kMaxInputs, inputs.size());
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

std::int64_t elements_written(const Method& method, BufferId buffer) {
  std::int64_t count = 0;
  for (const Step& step : method.steps) {
    count += step.output.buffer == buffer ? element_count(step.output.shape) : 0;
  }
  return count;
}

Status check_call(const TestCall& call, const TestCases& tests, const Signature& signature,
                  const Program& program) {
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
  for (std::size_t index = 0; index < call.inputs.size(); ++index) {
    const Input& input = signature.inputs[index];
    const std::size_t bytes = program.buffers()[input.buffer].bytes();
    const std::uint32_t blob = call.inputs[index];
    if (blob >= tests.blobs.size() || tests.blobs[blob].size() != bytes) {
      return invalid_bundle("%s: there is no blob %u of %zu bytes", input.name, blob, bytes);
    }
  }
  return ok();
}

}  // namespace

Status verify_signature(const Signature& signature, const Program& program) {
  ACTUON_TRY(check_inputs(signature.inputs, program));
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
  return check_binding(program, signature.chunk_buffer, BufferKind::Output, DType::F32, chunk)
      .within("the chunk");
}

Status verify_schedule(const Schedule& schedule, const Signature& signature,
                       const Program& program) {
  ACTUON_TRY(check_playback(schedule, signature.chunk_length));
  if (schedule.entries.size() > kMaxScheduleEntries) {
    return invalid_bundle("expected at most %zu entries, got %zu", kMaxScheduleEntries,
                          schedule.entries.size());
  }
  std::int64_t written = 0;
  for (const ScheduleEntry& entry : schedule.entries) {
    if (entry.trigger > Trigger::Chunk) {
      return unsupported("trigger number %d is unknown to this runtime",
                         static_cast<int>(entry.trigger));
    }
    if (entry.method >= program.methods().size()) {
      return invalid_bundle("refers to method %u of %zu", entry.method, program.methods().size());
    }
    const Method& method = program.methods()[entry.method];
    if (entry.trigger == Trigger::Reset) {
      ACTUON_TRY(check_reads_no_input(method, program));
    } else if (entry.trigger == Trigger::Chunk) {
      written += elements_written(method, signature.chunk_buffer);
    }
  }
  const std::int64_t elements = program.buffers()[signature.chunk_buffer].elements;
  if (written < elements) {
    return invalid_bundle("a chunk writes %" PRId64 " of its %" PRId64 " values", written,
                          elements);
  }
  return ok();
}

Status verify_tests(const TestCases& tests, const Signature& signature, const Program& program) {
  for (const TestCase& test : tests.cases) {
    if (!is_positive(test.tolerance) || test.calls.empty()) {
      return invalid_bundle("case %s: expected a positive tolerance and a call, got %g and %zu",
                            test.name, test.tolerance, test.calls.size());
    }
    for (const TestCall& call : test.calls) {
      ACTUON_TRY(check_call(call, tests, signature, program).within("case %s", test.name));
    }
  }
  return ok();
}

}  // namespace actuon
