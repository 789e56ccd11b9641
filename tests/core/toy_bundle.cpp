#include "tests/core/toy_bundle.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "core/bundle/checksum.h"
#include "platform/file.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {

ToyBundle::ToyBundle()
    : buffers{{BufferKind::Input, DType::U8, 18},
              {BufferKind::Input, DType::F32, 2},
              {BufferKind::Constant, DType::F32, 4},
              {BufferKind::Activation, DType::F32, 8},
              {BufferKind::Output, DType::F32, 8}},
      inputs{{"camera", InputKind::Image, PixelFormat::Rgb8, {2, 3, 3}, kFrame},
             {"state", InputKind::Vector, PixelFormat::None, {2}, kState}},
      joints{{"shoulder", "rad", JointKind::Position, -1, 1, 0.5f}, {}},
      entries{{Trigger::Chunk, 0}},
      signature{.policy = "toy", .frame_rate = 30, .chunk_length = 4, .chunk_buffer = kChunk},
      schedule{.actions_per_chunk = 3} {
  const auto binary = [](Opcode opcode) {
    return expression({{Opcode::Input, 0}, {Opcode::Input, 1}, {opcode, 0, 1}});
  };
  const View product = dense_view(kProduct, DType::F32, {4, 2});
  methods = {
      {make_step(binary(Opcode::Multiply),
                 {{kState, DType::F32, 0, {4, 2}, {0, 1}}, {kRamp, DType::F32, 0, {4, 2}, {1, 0}}},
                 product),
       make_step(binary(Opcode::Add), {product, {kFrame, DType::U8, 16, {4, 2}, {0, 1}}},
                 dense_view(kChunk, DType::F32, {4, 2}))}};
}

Step ToyBundle::make_step(const Operator& op, const std::vector<View>& views, const View& output) {
  return {op, operands.emplace_back(views), output};
}

std::vector<std::byte> ToyBundle::bytes() const {
  std::vector<Method> method_list;
  method_list.reserve(methods.size());
  for (const std::vector<Step>& steps : methods) {
    method_list.push_back({"chunk", steps});
  }
  const std::array<std::byte, 18> black{};
  const Action state{1, 2};
  const std::vector<std::span<const std::byte>> blobs{black, std::as_bytes(std::span(state))};
  const TestCall call{CallKind::Step, test_inputs, test_answer, {}, test_task, {}, 0, test_hints};
  const TestCase test{"first tick", 0, 2e-5f, {&call, 1}};
  const MetadataEntry note{"trained on", "nothing"};

  compiler::BundleContents contents{buffers, method_list, signature, schedule};
  contents.signature.inputs = inputs;
  contents.signature.joints = joints;
  contents.signature.metadata = {&note, 1};
  contents.schedule.entries = entries;
  contents.constants.resize(buffers.size());
  contents.constants[kRamp] = std::as_bytes(std::span(ramp));
  contents.tests = {blobs, {&test, has_test ? 1U : 0U}};
  contents.provenance = black;
  contents.text = std::as_bytes(std::span(text));

  const TemporaryFile temporary;
  REQUIRE(compiler::write_bundle(contents, temporary.path).ok());
  InputFile file;
  REQUIRE(file.open(temporary.path.c_str()).ok());
  std::vector<std::byte> written(file.size());
  REQUIRE(file.read(0, written).ok());
  return written;
}

Header& header_of(std::vector<std::byte>& bytes) {
  return *reinterpret_cast<Header*>(bytes.data());
}

void reseal(std::vector<std::byte>& bytes) {
  Header& header = header_of(bytes);
  for (SectionEntry& section : header.sections) {
    if (section.offset < bytes.size() && section.bytes <= bytes.size() - section.offset) {
      Checksum checksum;
      checksum.add({&bytes[section.offset], align_up(section.bytes, kPageBytes)});
      section.checksum = checksum.value();
    }
  }
  header.checksum = checksum_of(header);
}

TemporaryFile::TemporaryFile() : path(P_tmpdir "/actuon-test-XXXXXX") {
  REQUIRE(::close(::mkstemp(path.data())) == 0);
}

TemporaryFile::~TemporaryFile() {
  ::unlink(path.c_str());
}

void TemporaryFile::write(const std::vector<std::byte>& bytes) const {
  std::FILE* file = std::fopen(path.c_str(), "wb");
  REQUIRE(file != nullptr);
  CHECK(std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size());
  std::fclose(file);
}

ToyFirmware::ToyFirmware(std::vector<std::byte> bundle) : bytes(std::move(bundle)) {
  source.data = bytes.data();
  source.data_bytes = bytes.size();
  options.backend = actuon_backend_reference();
  image.format = ACTUON_RGB8;
  image.width = 3;
  image.height = 2;
  image.planes[0] = pixels.data();
  values[0].image = &image;
  values[1].input = 1;
  values[1].values = state.data();
  values[1].value_count = state.size();
  observation.values = values.data();
  observation.value_count = values.size();
}

actuon_status ToyFirmware::open() {
  if (options.memory == nullptr) {
    actuon_memory needed = ACTUON_INIT(actuon_memory);
    if (const auto status = actuon_measure(&source, &options, &needed, &error);
        status != ACTUON_OK) {
      return status;
    }
    memory.assign(needed.host, std::byte{0xa5});
    options.memory = memory.data();
    options.memory_bytes = memory.size();
  }
  const actuon_status status = actuon_model_open(&source, &options, &model, &error);
  return status != ACTUON_OK ? status : actuon_policy_open(model, &policy, &error);
}

actuon_status ToyFirmware::step(std::uint64_t tick) {
  return actuon_step(policy, &observation, tick, now_ns, action.data(), action.size(), &result,
                     &error);
}

Action ToyFirmware::act(std::uint64_t tick) {
  const actuon_status status = step(tick);
  REQUIRE_MESSAGE(status == ACTUON_OK, std::string(error.message));
  return action;
}

bool ToyFirmware::said(const char* text) const {
  if (std::strstr(error.message, text) == nullptr) {
    MESSAGE("the message was: ", std::string(error.message));
    return false;
  }
  return true;
}

}  // namespace actuon::testing
