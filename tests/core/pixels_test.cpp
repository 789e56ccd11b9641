#include <doctest/doctest.h>

#include <algorithm>

#include "tests/core/toy_bundle.h"
#include "tests/support/program_builder.h"

namespace actuon::testing {
namespace {

/// Its one action is every byte of a frame of 2x4 pixels.
struct Nv12Bundle : ToyBundle {
  Nv12Bundle() {
    inputs[kFrame].format = PixelFormat::Nv12;
    inputs[kFrame].shape = {6, 2, 1};
    buffers[kFrame].elements = buffers[kChunk].elements = 12;
    joints.assign(12, {});
    signature.chunk_length = schedule.actions_per_chunk = 1;
    has_test = false;
    methods = {{make_step(expression({{Opcode::Input, 0}}), {dense_view(kFrame, DType::U8, {12})},
                          dense_view(kChunk, DType::F32, {12}))}};
  }
};

/// The planes lie apart, the second before the first, and each has a pitch of its own.
struct Nv12Firmware : ToyFirmware {
  Nv12Firmware() : ToyFirmware(Nv12Bundle().bytes()) {
    pixels = {9, 10, 0, 0, 0, 11, 12, 0, 1, 2, 0, 3, 4, 0, 5, 6, 0, 7, 8};
    image = {sizeof image, ACTUON_HOST_MEMORY, ACTUON_NV12, 2, 4, {&pixels[8], pixels.data()},
             {3, 5}};
  }

  actuon_status play() {
    return actuon_step(policy, &observation, 0, 0, seen.data(), seen.size(), nullptr, &error);
  }

  std::array<float, 12> seen{};
};

constexpr std::array<std::uint8_t, 12> kPacked{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

TEST_CASE("the planes of NV12 are packed for the graph and for a recording") {
  Nv12Firmware it;
  SUBCASE("both padded") {}
  SUBCASE("only the second padded") {
    it.image.planes[0] = kPacked.data();
    it.image.pitches[0] = 0;
  }
  REQUIRE(it.open() == ACTUON_OK);
  std::vector<std::uint8_t> ring(1 << 16);
  REQUIRE(actuon_record(it.policy, ring.data(), ring.size(), 0, nullptr) == ACTUON_OK);
  REQUIRE(it.play() == ACTUON_OK);
  CHECK(std::ranges::equal(it.seen, kPacked));
  CHECK(std::search(ring.begin(), ring.end(), kPacked.begin(), kPacked.end()) != ring.end());
  actuon_policy_close(it.policy);
}

TEST_CASE("a wrong NV12 frame is refused with its cause") {
  const std::pair<const char*, void (*)(actuon_image&)> spoilers[] = {
      {"planes[1] is null", [](actuon_image& it) { it.planes[1] = nullptr; }},
      {"for planes[1], got 1", [](actuon_image& it) { it.pitches[1] = 1; }},
      {"for planes[1]", [](actuon_image& it) { it.pitches[1] = static_cast<std::size_t>(-2); }},
      {"for planes[0], got 1", [](actuon_image& it) { it.pitches[0] = 1; }},
      {"expected 2x4, got 2x6; export with --camera", [](actuon_image& it) { it.height = 6; }},
      {"expected NV12, got YUYV; export with --camera",
       [](actuon_image& it) { it.format = ACTUON_YUYV; }}};
  for (const auto& [cause, spoil] : spoilers) {
    Nv12Firmware it;
    REQUIRE(it.open() == ACTUON_OK);
    spoil(it.image);
    CHECK((it.play() == ACTUON_INVALID_ARGUMENT && it.said(cause)));
  }
}

TEST_CASE("firmware that expects RGB does not open an NV12 bundle") {
  actuon_feature inputs[] = {
      {sizeof(actuon_feature), "camera", ACTUON_IMAGE, ACTUON_UINT8, ACTUON_RGB8, 3, {4, 2, 3}},
      {sizeof(actuon_feature), "state", ACTUON_VECTOR, ACTUON_FLOAT32, ACTUON_NO_PIXELS, 1, {2}}};
  const actuon_expectation expected{sizeof expected, inputs, 2};
  Nv12Firmware it;
  it.options.expected = &expected;
  CHECK((it.open() == ACTUON_CHECK_FAILED && it.said("[6, 2, 1] with NV12; export with --camera")));
  inputs[0] = {
      sizeof(actuon_feature), "camera", ACTUON_IMAGE, ACTUON_UINT8, ACTUON_NV12, 3, {6, 2, 1}};
  CHECK(it.open() == ACTUON_OK);
}

TEST_CASE("a stored shape with an odd size or the wrong channels is refused") {
  const std::pair<PixelFormat, Dims> spoiled[] = {{PixelFormat::Nv12, {2, 6, 1}},
                                                  {PixelFormat::Nv12, {12, 1, 1}},
                                                  {PixelFormat::Nv12, {3, 2, 2}},
                                                  {PixelFormat::Yuyv, {2, 3, 2}},
                                                  {PixelFormat::Yuyv, {6, 2, 1}}};
  for (const auto& [format, shape] : spoiled) {
    Nv12Bundle bundle;
    bundle.inputs[ToyBundle::kFrame].format = format;
    bundle.inputs[ToyBundle::kFrame].shape = shape;
    ToyFirmware firmware(bundle.bytes());
    CHECK((firmware.open() == ACTUON_INVALID_BUNDLE && firmware.said("with an even")));
  }
}

}  // namespace
}  // namespace actuon::testing
