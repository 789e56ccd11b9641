#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "tests/core/toy_bundle.h"

namespace actuon::testing {
namespace {

void check_refused(std::vector<std::byte> bytes, const char* cause,
                   actuon_status expected = ACTUON_INVALID_BUNDLE) {
  ToyFirmware firmware(std::move(bytes));
  CHECK(actuon_check(&firmware.source, nullptr, 0, &firmware.error) == expected);
  CHECK(firmware.said(cause));
}

TEST_CASE("a change to any byte of a bundle is refused at opening") {
  ToyFirmware firmware;
  REQUIRE(firmware.open() == ACTUON_OK);
  actuon_model_close(firmware.model);
  std::size_t refusals = 0;
  for (std::byte& byte : firmware.bytes) {
    byte ^= std::byte{0x10};
    refusals += firmware.open() == ACTUON_INVALID_BUNDLE && firmware.model == nullptr ? 1 : 0;
    byte ^= std::byte{0x10};
  }
  CHECK(refusals == firmware.bytes.size());
  CHECK(firmware.open() == ACTUON_OK);
}

TEST_CASE("a damaged section is named") {
  const char* const names[] = {"weights section's checksum", "program section's checksum",
                               "test-case section's checksum", "provenance section's checksum"};
  for (int index = 0; index < 4; ++index) {
    std::vector<std::byte> bytes = ToyBundle().bytes();
    bytes[header_of(bytes).sections[index].offset] ^= std::byte{1};
    check_refused(bytes, names[index]);
  }
}

TEST_CASE("a bundle of the wrong length says so") {
  const std::vector<std::byte> whole = ToyBundle().bytes();
  for (const std::size_t length : {std::size_t{3}, kPageBytes - 1, kPageBytes, whole.size() - 1}) {
    check_refused({whole.begin(), whole.begin() + length}, "truncated");
  }
  std::vector<std::byte> longer = whole;
  longer.push_back({});
  check_refused(longer, "trailing bytes");
  check_refused(std::vector<std::byte>(100, std::byte{'{'}), "not an Actuon bundle");
}

TEST_CASE("paired columns and byte weights are each a required feature") {
  const auto features_with = [](const Operator& op, std::size_t slots, DType result) {
    ToyBundle toy;
    const View output = dense_view(ToyBundle::kProduct, result, {1});
    toy.methods[0].push_back(toy.make_step(op, std::vector<View>(slots), output));
    std::vector<std::byte> bytes = toy.bytes();
    return header_of(bytes).required_features;
  };
  CHECK(features_with(Matmul{}, Epilogue::kSlotCount, DType::F32) == 0);
  CHECK(features_with(Matmul{.paired = true}, Epilogue::kSlotCount, DType::F32) ==
        kPairedColumnsFeature);
  CHECK(features_with(Matmul{}, Matmul::kScales + 1, DType::F32) == kByteWeightsFeature);
  CHECK(features_with(Gather{}, Gather::kSlotCount, DType::F32) == 0);
  CHECK(features_with(Gather{}, Gather::kSlotCount, DType::U8) == kByteWeightsFeature);
}

TEST_CASE("a header that a later or a broken writer made is refused by name") {
  std::vector<std::byte> bytes = ToyBundle().bytes();
  Header& header = header_of(bytes);
  const char* cause = nullptr;
  actuon_status status = ACTUON_INVALID_BUNDLE;
  SUBCASE("version") {
    header.format_version = 2;
    cause = "format version 2";
    status = ACTUON_UNSUPPORTED;
  }
  SUBCASE("feature") {
    header.required_features = std::uint64_t{1} << 40;
    cause = "needs feature 40";
    status = ACTUON_UNSUPPORTED;
  }
  SUBCASE("named features") {
    header.required_features = kKnownFeatures | std::uint64_t{1} << 62 | std::uint64_t{1} << 63;
    header.feature_names[62 - kFirstNamedFeature] = {"int4 weights\x1b[2J"};
    header.feature_names.back().fill('z');
    cause =
        "needs feature 62 (int4 weights) and feature 63 (zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz), which "
        "came after this runtime; update the runtime";
    status = ACTUON_UNSUPPORTED;
  }
  SUBCASE("section count") {
    header.section_count = 65;
    cause = "at most 64 sections";
  }
  SUBCASE("a size that would wrap") {
    header.sections[0].bytes = UINT64_MAX - 100;
    cause = "within the file";
  }
  SUBCASE("weights shorter than the constants") {
    header.sections[0].bytes = 15;
    cause = "constant 2";
  }
  SUBCASE("no program") {
    header.sections[1].kind = SectionKind{99};
    cause = "program section is missing";
  }
  SUBCASE("two programs") {
    header.sections[2].kind = SectionKind::Program;
    cause = "more than one program section";
  }
  reseal(bytes);
  check_refused(bytes, cause, status);
}

TEST_CASE("a section of an unknown kind is skipped") {
  ToyFirmware firmware;
  header_of(firmware.bytes).sections[3].kind = SectionKind{99};
  reseal(firmware.bytes);
  REQUIRE(firmware.open() == ACTUON_OK);
  CHECK(firmware.act(0) == Action{1, 2});
}

TEST_CASE("a signature, schedule or test case that does not fit the program is refused") {
  const std::pair<const char*, void (*)(ToyBundle&)> spoilers[] = {
      {"not an input buffer of uint8 [3, 3, 3]",
       [](ToyBundle& toy) { toy.inputs[0].shape[0] = 3; }},
      {"[height, width, 1]", [](ToyBundle& toy) { toy.inputs[0].format = PixelFormat::Gray8; }},
      {"has a pixel format", [](ToyBundle& toy) { toy.inputs[1].format = PixelFormat::Rgb8; }},
      {"share a name", [](ToyBundle& toy) { toy.inputs[1].name = "camera"; }},
      {"one input for each of 2", [](ToyBundle& toy) { toy.inputs.pop_back(); }},
      {"not an output buffer", [](ToyBundle& toy) { toy.signature.chunk_length = 5; }},
      {"positive spread", [](ToyBundle& toy) { toy.joints[1].spread = 0; }},
      {"frame rate", [](ToyBundle& toy) { toy.signature.frame_rate = -30; }},
      {"actions per chunk", [](ToyBundle& toy) { toy.schedule.actions_per_chunk = 5; }},
      {"fewer than the others' 3", [](ToyBundle& toy) { toy.schedule.actions_in_first_chunk = 3; }},
      {"expected 1 to 1", [](ToyBundle& toy) { toy.schedule.playback = Playback::Ensemble; }},
      {"ensemble coefficient", [](ToyBundle& toy) { toy.schedule.ensemble_coefficient = NAN; }},
      {"method 1 of 1", [](ToyBundle& toy) { toy.entries[0].method = 1; }},
      {"writes 0 of its 8", [](ToyBundle& toy) { toy.entries[0].trigger = Trigger::FirstChunk; }},
      {"reads an input",
       [](ToyBundle& toy) {
         toy.entries.push_back({Trigger::Reset, 0});
       }},
      {"lies outside", [](ToyBundle& toy) { toy.methods[0][1].output.offset = 1; }},
      {"no blob 7", [](ToyBundle& toy) { toy.test_inputs[0] = 7; }},
      {"no blob 1 of 18 bytes", [](ToyBundle& toy) { toy.test_inputs[0] = 1; }},
      {"2 answers", [](ToyBundle& toy) { toy.test_answer.push_back(0); }},
  };
  for (const auto& [cause, spoil] : spoilers) {
    ToyBundle toy;
    spoil(toy);
    check_refused(toy.bytes(), cause);
  }
}

TEST_CASE("random damage behind valid checksums is refused or runs within its memory") {
  const std::vector<std::byte> whole = ToyBundle().bytes();
  std::mt19937 random(1);
  int refused = 0;
  int ran = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    ToyFirmware firmware(whole);
    const SectionEntry section = header_of(firmware.bytes).sections[trial % 4 == 0 ? 2 : 1];
    firmware.bytes[section.offset + random() % section.bytes] =
        std::byte(random() >> (24 + trial % 7));
    reseal(firmware.bytes);
    firmware.memory.resize(1 << 16);
    firmware.options.memory = firmware.memory.data();
    firmware.options.memory_bytes = firmware.memory.size();
    firmware.options.flags = ACTUON_KEEP_TEST_CASES;
    if (firmware.open() != ACTUON_OK) {
      refused += firmware.error.message[0] != '\0' ? 1 : 0;
    } else {
      const actuon_status status = actuon_self_test(firmware.policy, nullptr, nullptr);
      ran += status == ACTUON_OK || status == ACTUON_CHECK_FAILED ||
             status == ACTUON_NON_FINITE_ACTION;
    }
  }
  CHECK(refused + ran == 4000);
  CHECK(refused > 1000);
  CHECK(ran > 100);
}

TEST_CASE("a bundle that is read and written again keeps its bytes") {
  const std::vector<std::byte> original = ToyBundle().bytes();
  const TemporaryFile first;
  const TemporaryFile second;
  first.write(original);
  const Result<compiler::BundleFile> file = compiler::read_bundle(first.path);
  REQUIRE(file.ok());
  REQUIRE(compiler::write_bundle(file.value().contents, second.path).ok());
  std::vector<std::byte> copy(original.size() + 1);
  std::FILE* stream = std::fopen(second.path.c_str(), "rb");
  copy.resize(std::fread(copy.data(), 1, copy.size(), stream));
  std::fclose(stream);
  CHECK(copy == original);
}

TEST_CASE("a full disk fails the write") {
  const Status status = compiler::write_bundle({}, "/dev/full");
  CHECK(status.code() == Code::Io);
  CHECK(std::strstr(status.message(), "No space left") != nullptr);
}

}  // namespace
}  // namespace actuon::testing
