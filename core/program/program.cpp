#include "core/program/program.h"

#include <cinttypes>

#include "core/program/schema.h"

namespace actuon {
namespace {

/// For each buffer, one more than the last method that wrote to it; 0 if none has.
using Writers = std::span<std::uint8_t>;
static_assert(kMaxMethods < 255);

Status check_buffer(const Buffer& buffer) {
  if (static_cast<int>(buffer.kind) >= kBufferKindCount ||
      static_cast<int>(buffer.type) >= kDTypeCount) {
    return unsupported("kind %d or type %d is unknown to this runtime",
                       static_cast<int>(buffer.kind), static_cast<int>(buffer.type));
  }
  return check_shape({buffer.elements});
}

Status check_view(const View& view, std::span<const Buffer> buffers) {
  if (view.buffer >= buffers.size()) {
    return invalid_argument("refers to buffer %u of %zu", view.buffer, buffers.size());
  }
  const Buffer& buffer = buffers[view.buffer];
  if (view.type != buffer.type) {
    return invalid_argument("is %s, but buffer %u is %s", name_of(view.type), view.buffer,
                            name_of(buffer.type));
  }
  ACTUON_TRY(check_shape(view.shape));
  if (view.strides.rank != view.shape.rank) {
    return invalid_argument("has %d sizes but %d strides", view.shape.rank, view.strides.rank);
  }
  bool bounded = view.offset >= 0 && view.offset <= kMaxElements;
  for (const std::int64_t stride : view.strides) {
    bounded = bounded && stride >= 0 && stride <= kMaxElements;
  }
  // With these bounds, and the element count's, `end` stays below 2^63.
  if (!bounded || view.end() > buffer.elements) {
    return invalid_argument("shape %s with strides %s at offset %" PRId64
                            " lies outside the %" PRId64 " elements of buffer %u",
                            text_of(view.shape).c_str(), text_of(view.strides).c_str(), view.offset,
                            buffer.elements, view.buffer);
  }
  return ok();
}

/// True if each axis steps over everything that the finer axes reach.
bool reaches_each_element_once(const View& view) {
  for (int axis = 0; axis < view.shape.rank; ++axis) {
    std::int64_t finer_reach = 0;
    for (int other = 0; other < view.shape.rank; ++other) {
      if (other != axis && view.strides[other] <= view.strides[axis]) {
        finer_reach += (view.shape[other] - 1) * view.strides[other];
      }
    }
    if (view.shape[axis] > 1 && view.strides[axis] <= finer_reach) {
      return false;
    }
  }
  return true;
}

Status check_input(const View& input, const Step& step, MethodId method,
                   std::span<const Buffer> buffers, Writers writers) {
  ACTUON_TRY(check_view(input, buffers));
  if (input.buffer == step.output.buffer) {
    return invalid_argument("shares buffer %u with the output", input.buffer);
  }
  if (buffers[input.buffer].kind == BufferKind::Activation && writers[input.buffer] != method + 1) {
    return invalid_argument("reads activation %u before this method writes it", input.buffer);
  }
  return ok();
}

Status check_output(const View& output, const TensorType& expected, MethodId method,
                    std::span<const Buffer> buffers, Writers writers) {
  ACTUON_TRY(check_view(output, buffers));
  if (output.type != expected.type || output.shape != expected.shape) {
    return invalid_argument("expected %s %s, got %s %s", name_of(expected.type),
                            text_of(expected.shape).c_str(), name_of(output.type),
                            text_of(output.shape).c_str());
  }
  if (!reaches_each_element_once(output)) {
    return invalid_argument("shape %s with strides %s may write an element twice",
                            text_of(output.shape).c_str(), text_of(output.strides).c_str());
  }
  const BufferKind kind = buffers[output.buffer].kind;
  if (kind == BufferKind::Constant || kind == BufferKind::Input) {
    return invalid_argument("buffer %u is read-only", output.buffer);
  }
  std::uint8_t& writer = writers[output.buffer];
  if (kind == BufferKind::Activation && writer != 0 && writer != method + 1) {
    return invalid_argument("activation %u belongs to another method", output.buffer);
  }
  writer = static_cast<std::uint8_t>(method + 1);
  return ok();
}

Status check_step(const Step& step, MethodId method, std::span<const Buffer> buffers,
                  Writers writers) {
  ACTUON_ASSIGN(const TensorType expected, infer_output(step.op, step.inputs));
  for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
    if (step.inputs[slot].present()) {
      ACTUON_TRY(check_input(step.inputs[slot], step, method, buffers, writers)
                     .within("%s: input %zu", name_of(step.op), slot));
    }
  }
  return check_output(step.output, expected, method, buffers, writers)
      .within("%s: output", name_of(step.op));
}

}  // namespace

Result<Program> Program::verify(std::span<const Buffer> buffers, std::span<const Method> methods,
                                Arena scratch) {
  const Program program(buffers, methods);
  if (buffers.size() > kMaxBuffers || methods.size() > kMaxMethods ||
      program.step_count() > kMaxSteps) {
    return invalid_argument(
        "expected at most %zu buffers, %zu methods and %zu steps, got %zu, %zu and %zu",
        kMaxBuffers, kMaxMethods, kMaxSteps, buffers.size(), methods.size(), program.step_count());
  }
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    ACTUON_TRY(check_buffer(buffers[index]).within("buffer %zu", index));
  }
  ACTUON_ASSIGN(const Writers writers, scratch.allocate<std::uint8_t>(buffers.size()));
  for (MethodId id = 0; id < methods.size(); ++id) {
    const Method& method = methods[id];
    for (std::size_t index = 0; index < method.steps.size(); ++index) {
      ACTUON_TRY(check_step(method.steps[index], id, buffers, writers)
                     .within("method %s, step %zu", method.name, index));
    }
  }
  return program;
}

std::size_t Program::scratch_bytes(std::size_t buffer_count) {
  return Arena::bytes_for<std::uint8_t>(buffer_count);
}

std::size_t Program::step_count() const {
  std::size_t count = 0;
  for (const Method& method : methods_) {
    count += method.steps.size();
  }
  return count;
}

}  // namespace actuon
