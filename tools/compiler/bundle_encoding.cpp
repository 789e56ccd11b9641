// Every nested object is made in a statement of its own: the order in which a call's arguments are
// evaluated differs between compilers, and would change the bytes.
#include "tools/compiler/bundle_encoding.h"

#include <algorithm>

#include "core/bundle/bundle_generated.h"

namespace actuon::compiler {
namespace {

using flatbuffers::Offset;

template <typename Enum>
std::uint8_t byte_of(Enum value) {
  return static_cast<std::uint8_t>(value);
}

/// A value past 32 bits becomes one that the verifier refuses, rather than wrapping.
std::int32_t narrow(std::int64_t value) {
  return value < 0 || value > kMaxElements ? -1 : static_cast<std::int32_t>(value);
}

stored::Axes store(const Window::Axes& axes) {
  return {axes[0], axes[1], axes[2]};
}

stored::Window store(const Window& window) {
  return {store(window.stride), store(window.dilation), store(window.pad_before),
          store(window.pad_after)};
}

stored::Epilogue store(const Epilogue& epilogue) {
  return {byte_of(epilogue.first), byte_of(epilogue.last)};
}

class Encoder {
 public:
  std::vector<std::byte> program_section(const BundleContents& contents,
                                         std::span<const std::uint64_t> weight_offsets) {
    std::vector<Offset<stored::Buffer>> buffer_list;
    for (std::size_t id = 0; id < contents.buffers.size(); ++id) {
      const Buffer& buffer = contents.buffers[id];
      buffer_list.push_back(stored::CreateBuffer(builder_, byte_of(buffer.kind),
                                                 byte_of(buffer.type), buffer.elements,
                                                 weight_offsets[id]));
    }
    const auto buffers = builder_.CreateVector(buffer_list);
    const auto methods = list<stored::Method>(contents.methods);
    const auto signature = encode(contents.signature);
    const auto schedule = encode(contents.schedule);
    return finish(stored::CreateProgramSection(builder_, buffers, methods, signature, schedule));
  }

  std::vector<std::byte> test_section(const TestCases& tests) {
    const auto blobs = list<stored::Blob>(tests.blobs);
    const auto cases = list<stored::TestCase>(tests.cases);
    return finish(stored::CreateTestSection(builder_, blobs, cases));
  }

 private:
  template <typename Root>
  std::vector<std::byte> finish(Offset<Root> root) {
    builder_.Finish(root);
    const auto* bytes = reinterpret_cast<const std::byte*>(builder_.GetBufferPointer());
    return {bytes, bytes + builder_.GetSize()};
  }

  template <typename Table, typename T>
  Offset<flatbuffers::Vector<Offset<Table>>> list(std::span<const T> items) {
    std::vector<Offset<Table>> tables;
    tables.reserve(items.size());
    for (const T& item : items) {
      tables.push_back(encode(item));
    }
    return builder_.CreateVector(tables);
  }

  Offset<flatbuffers::Vector<std::int32_t>> encode(const Dims& dims) {
    std::vector<std::int32_t> values(dims.rank);
    std::transform(dims.begin(), dims.end(), values.begin(), narrow);
    return builder_.CreateVector(values);
  }

  Offset<stored::View> encode(const View& view) {
    if (!view.present()) {
      return stored::CreateView(builder_);
    }
    const auto shape = encode(view.shape);
    const auto strides = encode(view.strides);
    return stored::CreateView(builder_, view.buffer, narrow(view.offset), shape, strides);
  }

  Offset<stored::Matmul> encode(const Matmul& op) {
    const stored::Epilogue epilogue = store(op.epilogue);
    return stored::CreateMatmul(builder_, &epilogue, byte_of(op.epilogue.result), op.paired);
  }

  Offset<stored::Convolution> encode(const Convolution& op) {
    const stored::Window window = store(op.window);
    const stored::Epilogue epilogue = store(op.epilogue);
    return stored::CreateConvolution(builder_, &window, op.groups, &epilogue,
                                     byte_of(op.epilogue.result));
  }

  Offset<stored::Attention> encode(const Attention& op) {
    return stored::CreateAttention(builder_, op.scale);
  }

  Offset<stored::Norm> encode(const Norm& op) {
    const stored::Epilogue epilogue = store(op.epilogue);
    return stored::CreateNorm(builder_, byte_of(op.kind), op.epsilon, &epilogue,
                              byte_of(op.epilogue.result));
  }

  Offset<stored::Softmax> encode(const Softmax& /*op*/) { return stored::CreateSoftmax(builder_); }

  Offset<stored::Pool> encode(const Pool& op) {
    const stored::Axes size = store(op.size);
    const stored::Window window = store(op.window);
    return stored::CreatePool(builder_, byte_of(op.kind), &size, &window);
  }

  Offset<stored::Pointwise> encode(const Pointwise& op) {
    std::vector<stored::Instruction> code;
    for (const Instruction& instruction : op.instructions()) {
      code.emplace_back(byte_of(instruction.opcode), instruction.left, instruction.right,
                        instruction.condition, instruction.constant);
    }
    return stored::CreatePointwiseDirect(builder_, &code, byte_of(op.result));
  }

  Offset<stored::Copy> encode(const Copy& /*op*/) { return stored::CreateCopy(builder_); }

  Offset<stored::Scatter> encode(const Scatter& /*op*/) { return stored::CreateScatter(builder_); }

  Offset<stored::Resize> encode(const Resize& /*op*/) { return stored::CreateResize(builder_); }

  Offset<stored::GroupNorm> encode(const GroupNorm& op) {
    const stored::Epilogue epilogue = store(op.epilogue);
    return stored::CreateGroupNorm(builder_, op.groups, op.epsilon, &epilogue,
                                   byte_of(op.epilogue.result));
  }

  Offset<stored::Reduce> encode(const Reduce& op) {
    return stored::CreateReduce(builder_, byte_of(op.kind), byte_of(op.result));
  }

  Offset<stored::TopK> encode(const TopK& op) { return stored::CreateTopK(builder_, op.count); }

  Offset<stored::Gather> encode(const Gather& /*op*/) { return stored::CreateGather(builder_); }

  Offset<stored::Random> encode(const Random& op) {
    return stored::CreateRandom(builder_, byte_of(op.distribution), op.first_draw, op.draws,
                                op.count, op.bound);
  }

  Offset<stored::Step> encode(const Step& step) {
    const auto inputs = list<stored::View>(step.inputs);
    const auto outputs = list<stored::View>(std::span(&step.output, 1));
    const auto with_table = [&]<typename Table>(Offset<Table> op) {
      return stored::CreateStep(builder_, stored::OperatorTraits<Table>::enum_value, op.Union(),
                                inputs, outputs);
    };
    return std::visit([&](const auto& op) { return with_table(this->encode(op)); }, step.op);
  }

  Offset<stored::Method> encode(const Method& method) {
    const auto steps = list<stored::Step>(method.steps);
    return stored::CreateMethod(builder_, builder_.CreateString(method.name), steps);
  }

  Offset<flatbuffers::String> encode(const char* name) { return builder_.CreateString(name); }

  Offset<stored::Input> encode(const Input& input) {
    const auto shape = encode(input.shape);
    const auto names = input.names.empty() ? 0 : list<flatbuffers::String>(input.names);
    return stored::CreateInput(builder_, builder_.CreateString(input.name), byte_of(input.kind),
                               byte_of(input.format), shape, input.buffer, input.history, names);
  }

  Offset<stored::Draw> encode(const Draw& draw) {
    return stored::CreateDraw(builder_, byte_of(draw.distribution), encode(draw.shape), draw.bound);
  }

  Offset<stored::Carried> encode(const Carried& tensor) {
    return stored::CreateCarriedDirect(builder_, tensor.name, tensor.input, tensor.output);
  }

  Offset<stored::Joint> encode(const Joint& joint) {
    return stored::CreateJointDirect(builder_, joint.name, joint.unit, byte_of(joint.kind),
                                     joint.minimum, joint.maximum, joint.spread);
  }

  Offset<stored::MetadataEntry> encode(const MetadataEntry& entry) {
    return stored::CreateMetadataEntryDirect(builder_, entry.key, entry.value);
  }

  Offset<stored::PromptInputs> encode(const PromptInputs& prompt) {
    return stored::CreatePromptInputs(builder_, prompt.tokens, prompt.mask);
  }

  Offset<stored::GuidanceInputs> encode(const GuidanceInputs& guidance) {
    const GuidanceSettings& defaults = guidance.defaults;
    return stored::CreateGuidanceInputs(builder_, guidance.previous, guidance.weights,
                                        guidance.max_weight, byte_of(defaults.schedule),
                                        defaults.horizon, defaults.max_weight);
  }

  Offset<stored::Checks> encode(const Checks& checks) {
    return stored::CreateChecks(builder_, checks.buffer, list<flatbuffers::String>(checks.reasons));
  }

  Offset<flatbuffers::String> encode_task(const char* task) {
    return task == nullptr ? 0 : builder_.CreateString(task);
  }

  Offset<stored::Signature> encode(const Signature& signature) {
    const auto policy = builder_.CreateString(signature.policy);
    const auto robot_type = builder_.CreateString(signature.robot_type);
    const auto inputs = list<stored::Input>(signature.inputs);
    const auto joints = list<stored::Joint>(signature.joints);
    const auto metadata = list<stored::MetadataEntry>(signature.metadata);
    const auto draws = signature.draws.empty() ? 0 : list<stored::Draw>(signature.draws);
    const auto carried = signature.carried.empty() ? 0 : list<stored::Carried>(signature.carried);
    const auto prompt = signature.prompt.present() ? encode(signature.prompt) : 0;
    const auto fixed_task = encode_task(signature.fixed_task);
    const auto guidance = signature.guidance.present() ? encode(signature.guidance) : 0;
    const auto checks = signature.checks.present() ? encode(signature.checks) : 0;
    return stored::CreateSignature(builder_, policy, robot_type, signature.frame_rate, inputs,
                                   joints, signature.chunk_length, signature.chunk_buffer, metadata,
                                   draws, signature.key_buffer, signature.draws_buffer, carried,
                                   prompt, fixed_task, guidance, checks, signature.hints_buffer);
  }

  Offset<stored::ScheduleEntry> encode(const ScheduleEntry& entry) {
    return stored::CreateScheduleEntry(builder_, byte_of(entry.trigger), entry.method, entry.until,
                                       entry.most_runs);
  }

  Offset<stored::Schedule> encode(const Schedule& schedule) {
    return stored::CreateSchedule(builder_, list<stored::ScheduleEntry>(schedule.entries),
                                  byte_of(schedule.playback), schedule.actions_per_chunk,
                                  schedule.ensemble_coefficient, schedule.actions_in_first_chunk);
  }

  Offset<stored::Blob> encode(std::span<const std::byte> blob) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(blob.data());
    return stored::CreateBlob(builder_, builder_.CreateVector(bytes, blob.size()));
  }

  Offset<stored::TestCall> encode(const TestCall& call) {
    const auto inputs = builder_.CreateVector(call.inputs.data(), call.inputs.size());
    const auto expected = builder_.CreateVector(call.expected.data(), call.expected.size());
    const auto draws =
        call.draws.empty() ? 0 : builder_.CreateVector(call.draws.data(), call.draws.size());
    const auto task = encode_task(call.task);
    const auto previous = call.previous.empty()
                              ? 0
                              : builder_.CreateVector(call.previous.data(), call.previous.size());
    const auto hints =
        call.hints.empty() ? 0 : builder_.CreateVector(call.hints.data(), call.hints.size());
    return stored::CreateTestCall(builder_, byte_of(call.kind), inputs, expected, draws, task,
                                  previous, call.delay, hints);
  }

  Offset<stored::TestCase> encode(const TestCase& test) {
    const auto calls = list<stored::TestCall>(test.calls);
    return stored::CreateTestCase(builder_, builder_.CreateString(test.name), test.seed,
                                  test.tolerance, calls);
  }

  flatbuffers::FlatBufferBuilder builder_;
};

}  // namespace

std::vector<std::byte> encode_program(const BundleContents& contents,
                                      std::span<const std::uint64_t> weight_offsets) {
  return Encoder().program_section(contents, weight_offsets);
}

std::vector<std::byte> encode_tests(const TestCases& tests) {
  return Encoder().test_section(tests);
}

}  // namespace actuon::compiler
