#include "tests/fuzz/bundle/draft.h"

#include <algorithm>

#include "core/program/schema.h"
#include "tools/compiler/bundle_encoding.h"

namespace actuon::fuzz {
namespace {

void make_room(const View& view, std::vector<Buffer>& buffers) {
  const auto is_bounded = [](std::int64_t value) { return value >= 0 && value <= kMaxElements; };
  if (view.buffer < buffers.size() && check_shape(view.shape).ok() && is_bounded(view.offset) &&
      std::ranges::all_of(view.strides, is_bounded)) {
    buffers[view.buffer].elements = std::max(buffers[view.buffer].elements, view.end());
  }
}

}  // namespace

Draft::Draft(const DecodedProgram& program)
    : buffers(program.buffers.begin(), program.buffers.end()),
      signature(program.signature),
      schedule(program.schedule),
      entries(schedule.entries.begin(), schedule.entries.end()) {
  for (const Method& method : program.methods) {
    std::vector<DraftStep>& steps = methods.emplace_back();
    for (const Step& step : method.steps) {
      steps.push_back({step.op, {step.inputs.begin(), step.inputs.end()}, step.output});
    }
  }
}

BufferId Draft::add_buffer(BufferKind kind, DType type, std::int64_t elements) {
  buffers.push_back({kind, type, elements});
  return buffers.size() - 1;
}

View Draft::add_tensor(BufferKind kind, DType type, const Dims& shape) {
  return dense_view(add_buffer(kind, type, element_count(shape)), type, shape);
}

void Draft::mend() {
  for (std::vector<DraftStep>& steps : methods) {
    for (DraftStep& step : steps) {
      for (View& input : step.inputs) {
        input.type = input.buffer < buffers.size() ? buffers[input.buffer].type : DType::F32;
        make_room(input, buffers);
      }
      const Result<TensorType> expected = infer_output(step.op, step.inputs);
      if (expected.ok() && step.output.buffer < buffers.size()) {
        buffers[step.output.buffer].type = expected.value().type;
        if (step.output.shape != expected.value().shape) {
          step.output.shape = expected.value().shape;
          step.output.strides = dense_strides(step.output.shape);
        }
      }
      make_room(step.output, buffers);
    }
  }
}

void Draft::store(Sections& sections) const {
  std::vector<std::vector<Step>> step_lists(methods.size());
  std::vector<Method> method_list;
  for (std::size_t method = 0; method < methods.size(); ++method) {
    for (const DraftStep& step : methods[method]) {
      step_lists[method].push_back({step.op, step.inputs, step.output});
    }
    method_list.push_back({"method", step_lists[method]});
  }
  std::vector<std::uint64_t> offsets(buffers.size());
  std::uint64_t end = 0;
  for (BufferId id = 0; id < buffers.size(); ++id) {
    if (buffers[id].kind == BufferKind::Constant) {
      offsets[id] = end;
      end += align_up(buffers[id].bytes(), kWeightAlignment);
    }
  }
  compiler::BundleContents contents{buffers, method_list, signature, schedule};
  contents.schedule.entries = entries;
  section_of(sections, SectionKind::Program).bytes = compiler::encode_program(contents, offsets);
  section_of(sections, SectionKind::Weights).repeated_to = end;
}

}  // namespace actuon::fuzz
