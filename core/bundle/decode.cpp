#include "core/bundle/decode.h"

#include <cstring>

#include "core/bundle/bundle_generated.h"
#include "core/bundle/limits.h"
#include "core/bundle/names.h"

namespace actuon {
namespace {

template <typename Table>
using Tables = flatbuffers::Vector<flatbuffers::Offset<Table>>;

static_assert(kMaxHeldSectionBytes < FLATBUFFERS_MAX_BUFFER_SIZE);

Status check_count(const char* things, std::size_t count, std::size_t most) {
  return count <= most ? ok()
                       : invalid_bundle("expected at most %zu %s, got %zu", most, things, count);
}

template <typename Root>
Result<const Root*> verified_root(std::span<const std::byte> section) {
  constexpr int kMaxDepth = 8;
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(section.data());
  // A table takes at least 4 bytes, so the count's limit refuses only a file that shares tables
  // to make decoding take far more than its size.
  if (section.size() > kMaxHeldSectionBytes ||
      !flatbuffers::Verifier(bytes, section.size(), kMaxDepth, section.size() / 4)
           .VerifyBuffer<Root>(nullptr)) {
    return invalid_bundle("not a well-formed FlatBuffer of this schema");
  }
  return flatbuffers::GetRoot<Root>(bytes);
}

/// A root for FlatBuffers' verifier that goes no further than the list of inputs. That verifier
/// counts tables but not strings, so inputs that share one list of names would take it quadratic
/// time if they were not counted first.
struct InputList : private flatbuffers::Table {
  const Table* signature() const {
    return GetPointer<const Table*>(stored::ProgramSection::VT_SIGNATURE);
  }
  const Tables<stored::Input>* inputs() const {
    return signature()->GetPointer<const Tables<stored::Input>*>(stored::Signature::VT_INPUTS);
  }

  bool Verify(flatbuffers::Verifier& verifier) const {  // NOLINT(readability-identifier-naming)
    return VerifyTableStart(verifier) &&
           VerifyOffsetRequired(verifier, stored::ProgramSection::VT_SIGNATURE) &&
           signature()->VerifyTableStart(verifier) &&
           signature()->VerifyOffsetRequired(verifier, stored::Signature::VT_INPUTS) &&
           verifier.VerifyVector(inputs());
  }
};

template <typename List>
std::size_t length_of(const List* list) {
  return list == nullptr ? 0 : list->size();
}

Status check_counts(const stored::ProgramSection& program) {
  ACTUON_TRY(check_count("buffers", program.buffers()->size(), kMaxBuffers));
  ACTUON_TRY(check_count("methods", program.methods()->size(), kMaxMethods));
  std::size_t steps = 0;
  for (const stored::Method* method : *program.methods()) {
    steps += method->steps()->size();
  }
  ACTUON_TRY(check_count("steps", steps, kMaxSteps));

  const stored::Signature& signature = *program.signature();
  for (const stored::Input* input : *signature.inputs()) {
    ACTUON_TRY(check_count("names", length_of(input->names()), kMaxElementNames)
                   .within("input %s", input->name()->c_str()));
  }
  ACTUON_TRY(check_count("joints", signature.joints()->size(), kMaxJoints));
  ACTUON_TRY(check_count("metadata entries", signature.metadata()->size(), kMaxMetadataEntries));
  ACTUON_TRY(check_count("draws", length_of(signature.draws()), kMaxDraws));
  ACTUON_TRY(check_count("carried tensors", length_of(signature.carried()), kMaxCarried));
  if (signature.checks() != nullptr) {
    ACTUON_TRY(check_count("checks", signature.checks()->reasons()->size(), kMaxChecks));
  }
  return check_count("schedule entries", program.schedule()->entries()->size(),
                     kMaxScheduleEntries);
}

Status check_counts(const stored::TestSection& tests, std::size_t section_bytes) {
  std::size_t calls = 0;
  std::size_t task_bytes = 0;
  for (const stored::TestCase* test : *tests.cases()) {
    calls += test->calls()->size();
    for (const stored::TestCall* call : *test->calls()) {
      task_bytes += length_of(call->task());
    }
  }
  ACTUON_TRY(check_count("blobs", tests.blobs()->size(), kMaxTestBlobs));
  ACTUON_TRY(check_count("cases", tests.cases()->size(), kMaxTestCalls));
  ACTUON_TRY(check_count("calls", calls, kMaxTestCalls));
  // Opening tokenises each call's task. Only calls that share one can exceed this.
  return check_count("bytes of tasks", task_bytes, section_bytes);
}

template <typename T>
std::span<const T> span_of(const flatbuffers::Vector<T>& values) {
  return {values.data(), values.size()};
}

Status decode_dims(const flatbuffers::Vector<std::int32_t>* values, Dims& dims) {
  if (values == nullptr) {
    return ok();
  }
  if (values->size() > kMaxRank) {
    return invalid_bundle("expected a rank up to %d, got %u", kMaxRank, values->size());
  }
  for (const std::int32_t value : *values) {
    dims.push_back(value);
  }
  return ok();
}

/// Null if there is none.
Result<const char*> task_of(const flatbuffers::String* task) {
  if (task != nullptr && std::strlen(task->c_str()) != task->size()) {
    return invalid_bundle("expected a task with no NUL character, got one at byte %zu",
                          std::strlen(task->c_str()));
  }
  return task == nullptr ? nullptr : task->c_str();
}

Window::Axes axes_of(const stored::Axes& axes) {
  return {axes.depth(), axes.height(), axes.width()};
}

Window window_of(const stored::Window& window) {
  return {axes_of(window.stride()), axes_of(window.dilation()), axes_of(window.pad_before()),
          axes_of(window.pad_after())};
}

template <typename Table>
Epilogue epilogue_in(const Table& op) {
  return {Activation{op.epilogue()->first()}, Activation{op.epilogue()->last()},
          DType{op.result()}};
}

Result<Operator> pointwise_of(const stored::Pointwise& source) {
  if (source.code()->size() > Pointwise::kMaxInstructions) {
    return invalid_bundle("pointwise: expected at most %d instructions, got %u",
                          Pointwise::kMaxInstructions, source.code()->size());
  }
  Pointwise op{.result = DType{source.result()}};
  for (const stored::Instruction* instruction : *source.code()) {
    op.code[op.length++] = {Opcode{instruction->opcode()}, instruction->left(),
                            instruction->right(), instruction->constant(),
                            instruction->condition()};
  }
  return Operator(op);
}

Result<Operator> operator_of(const stored::Step& step) {
  if (const auto* op = step.op_as_Matmul()) {
    return Operator(Matmul{epilogue_in(*op), op->paired()});
  }
  if (const auto* op = step.op_as_Convolution()) {
    return Operator(Convolution{window_of(*op->window()), op->groups(), epilogue_in(*op)});
  }
  if (const auto* op = step.op_as_Attention()) {
    return Operator(Attention{op->scale()});
  }
  if (const auto* op = step.op_as_Norm()) {
    return Operator(Norm{NormKind{op->kind()}, op->epsilon(), epilogue_in(*op)});
  }
  if (step.op_as_Softmax() != nullptr) {
    return Operator(Softmax{});
  }
  if (const auto* op = step.op_as_Pool()) {
    return Operator(Pool{PoolKind{op->kind()}, axes_of(*op->size()), window_of(*op->window())});
  }
  if (const auto* op = step.op_as_Pointwise()) {
    return pointwise_of(*op);
  }
  if (step.op_as_Copy() != nullptr) {
    return Operator(Copy{});
  }
  if (step.op_as_Scatter() != nullptr) {
    return Operator(Scatter{});
  }
  if (step.op_as_Resize() != nullptr) {
    return Operator(Resize{});
  }
  if (const auto* op = step.op_as_GroupNorm()) {
    return Operator(GroupNorm{op->groups(), op->epsilon(), epilogue_in(*op)});
  }
  if (const auto* op = step.op_as_Reduce()) {
    return Operator(Reduce{ReduceKind{op->kind()}, DType{op->result()}});
  }
  if (const auto* op = step.op_as_TopK()) {
    return Operator(TopK{op->count()});
  }
  if (step.op_as_Gather() != nullptr) {
    return Operator(Gather{});
  }
  if (const auto* op = step.op_as_Random()) {
    return Operator(Random{Distribution{op->distribution()}, op->first_draw(), op->draws(),
                           op->count(), op->bound()});
  }
  return unsupported("operator number %d is unknown to this runtime",
                     static_cast<int>(step.op_type()));
}

class Decoder {
 public:
  explicit Decoder(Arena& arena) : arena_(arena) {}

  Status decode(const stored::ProgramSection& source, DecodedProgram& program) {
    ACTUON_TRY(decode(*source.buffers(), program.buffers));
    buffers_ = program.buffers;
    ACTUON_TRY(decode(*source.buffers(), program.weight_offsets));
    ACTUON_TRY(decode(*source.methods(), program.methods));
    ACTUON_TRY(decode(*source.signature(), program.signature));
    return decode(*source.schedule(), program.schedule);
  }

  Status decode(const stored::TestSection& source, TestCases& tests) {
    ACTUON_TRY(decode(*source.blobs(), tests.blobs));
    return decode(*source.cases(), tests.cases);
  }

 private:
  template <typename Table, typename T>
  Status decode(const Tables<Table>& tables, std::span<const T>& list) {
    ACTUON_ASSIGN(const std::span<T> items, arena_.allocate<T>(tables.size()));
    for (flatbuffers::uoffset_t index = 0; index < tables.size(); ++index) {
      ACTUON_TRY(decode(*tables.Get(index), items[index]));
    }
    list = items;
    return ok();
  }

  static Status decode(const stored::Buffer& source, Buffer& buffer) {
    buffer = {BufferKind{source.kind()}, DType{source.type()}, source.elements()};
    return ok();
  }

  static Status decode(const stored::Buffer& source, std::uint64_t& weight_offset) {
    weight_offset = source.weight_offset();
    return ok();
  }

  Status decode(const stored::View& source, View& view) const {
    if (source.buffer() == kNoBuffer) {
      return ok();
    }
    view.buffer = source.buffer();
    view.type = view.buffer < buffers_.size() ? buffers_[view.buffer].type : DType::F32;
    view.offset = source.offset();
    ACTUON_TRY(decode_dims(source.shape(), view.shape));
    return decode_dims(source.strides(), view.strides);
  }

  Status decode(const stored::Step& source, Step& step) {
    ACTUON_ASSIGN(step.op, operator_of(source));
    if (source.outputs()->size() != 1) {
      return invalid_bundle("expected a step with 1 output, got %u", source.outputs()->size());
    }
    ACTUON_TRY(check_count("inputs to a step", source.inputs()->size(), Pointwise::kMaxInputs));
    ACTUON_TRY(decode(*source.inputs(), step.inputs));
    return decode(*source.outputs()->Get(0), step.output);
  }

  Status decode(const stored::Method& source, Method& method) {
    method.name = source.name()->c_str();
    return decode(*source.steps(), method.steps);
  }

  static Status decode(const flatbuffers::String& source, const char*& name) {
    name = source.c_str();
    return ok();
  }

  Status decode(const stored::Input& source, Input& input) {
    input = {source.name()->c_str(), InputKind{source.kind()}, PixelFormat{source.format()}, {},
             source.buffer(),        source.history()};
    if (source.names() != nullptr) {
      ACTUON_TRY(decode(*source.names(), input.names));
    }
    return decode_dims(source.shape(), input.shape);
  }

  static Status decode(const stored::Draw& source, Draw& draw) {
    draw = {Distribution{source.distribution()}, {}, source.bound()};
    return decode_dims(source.shape(), draw.shape);
  }

  static Status decode(const stored::Carried& source, Carried& tensor) {
    tensor = {source.name()->c_str(), source.input(), source.output()};
    return ok();
  }

  static Status decode(const stored::Joint& source, Joint& joint) {
    joint = {source.name()->c_str(), source.unit()->c_str(), JointKind{source.kind()},
             source.minimum(),       source.maximum(),       source.spread()};
    return ok();
  }

  static Status decode(const stored::MetadataEntry& source, MetadataEntry& entry) {
    entry = {source.name()->c_str(), source.value()->c_str()};
    return ok();
  }

  Status decode(const stored::Signature& source, Signature& signature) {
    signature.policy = source.policy()->c_str();
    signature.robot_type = source.robot_type()->c_str();
    signature.frame_rate = source.frame_rate();
    signature.chunk_length = source.chunk_length();
    signature.chunk_buffer = source.chunk_buffer();
    signature.key_buffer = source.key_buffer();
    signature.draws_buffer = source.draws_buffer();
    signature.hints_buffer = source.hints_buffer();
    if (source.draws() != nullptr) {
      ACTUON_TRY(decode(*source.draws(), signature.draws));
    }
    if (source.carried() != nullptr) {
      ACTUON_TRY(decode(*source.carried(), signature.carried));
    }
    if (const stored::PromptInputs* prompt = source.prompt()) {
      signature.prompt = {prompt->tokens(), prompt->mask()};
    }
    ACTUON_ASSIGN(signature.fixed_task, task_of(source.fixed_task()));
    if (const stored::GuidanceInputs* guidance = source.guidance()) {
      signature.guidance = {guidance->previous(),
                            guidance->weights(),
                            guidance->max_weight(),
                            {GuidanceSchedule{guidance->default_schedule()},
                             guidance->default_horizon(), guidance->default_max_weight()}};
    }
    if (const stored::Checks* checks = source.checks()) {
      signature.checks.buffer = checks->buffer();
      ACTUON_TRY(decode(*checks->reasons(), signature.checks.reasons));
    }
    ACTUON_TRY(decode(*source.inputs(), signature.inputs));
    ACTUON_TRY(decode(*source.joints(), signature.joints));
    return decode(*source.metadata(), signature.metadata);
  }

  static Status decode(const stored::ScheduleEntry& source, ScheduleEntry& entry) {
    entry = {Trigger{source.trigger()}, source.method(), source.until(), source.most_runs()};
    return ok();
  }

  Status decode(const stored::Schedule& source, Schedule& schedule) {
    schedule.playback = Playback{source.playback()};
    schedule.actions_per_chunk = source.actions_per_chunk();
    schedule.ensemble_coefficient = source.ensemble_coefficient();
    schedule.actions_in_first_chunk = source.actions_in_first_chunk();
    return decode(*source.entries(), schedule.entries);
  }

  static Status decode(const stored::Blob& source, std::span<const std::byte>& blob) {
    blob = std::as_bytes(span_of(*source.bytes()));
    return ok();
  }

  static Status decode(const stored::TestCall& source, TestCall& call) {
    call = {CallKind{source.kind()}, span_of(*source.inputs()), span_of(*source.expected())};
    if (source.draws() != nullptr) {
      call.draws = span_of(*source.draws());
    }
    if (source.hints() != nullptr) {
      call.hints = span_of(*source.hints());
    }
    ACTUON_ASSIGN(call.task, task_of(source.task()));
    if (source.previous() != nullptr) {
      call.previous = span_of(*source.previous());
    }
    call.delay = source.delay();
    return ok();
  }

  Status decode(const stored::TestCase& source, TestCase& test) {
    test = {source.name()->c_str(), source.seed(), source.tolerance()};
    return decode(*source.calls(), test.calls);
  }

  Arena& arena_;
  std::span<const Buffer> buffers_;
};

}  // namespace

Result<DecodedProgram> decode_program(std::span<const std::byte> section, Arena& arena) {
  ACTUON_ASSIGN(const auto* list, verified_root<InputList>(section));
  ACTUON_TRY(check_count("inputs", list->inputs()->size(), kMaxInputs));
  ACTUON_ASSIGN(const auto* root, verified_root<stored::ProgramSection>(section));
  ACTUON_TRY(check_counts(*root));
  DecodedProgram program;
  ACTUON_TRY(Decoder(arena).decode(*root, program));
  return program;
}

Result<TestCases> decode_tests(std::span<const std::byte> section, Arena& arena) {
  ACTUON_ASSIGN(const auto* root, verified_root<stored::TestSection>(section));
  ACTUON_TRY(check_counts(*root, section.size()));
  TestCases tests;
  ACTUON_TRY(Decoder(arena).decode(*root, tests));
  return tests;
}

}  // namespace actuon
