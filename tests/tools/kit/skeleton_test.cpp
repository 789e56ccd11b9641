#include "tools/kit/skeleton.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <filesystem>
#include <limits>

#include "tests/support/program_builder.h"
#include "tools/kit/fill.h"

namespace actuon::kit {
namespace {

using compiler::BundleFile;
using Floats = std::vector<float>;

constexpr int kPixels = 24 * 32 * 3;
constexpr int kJoints = 4;

Floats floats_in(std::span<const std::byte> bytes) {
  Floats values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

/// action = camera . weight + state, where the weight is `mean` plus or minus `deviation`.
struct LinearPolicy {
  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("actuon-kit-test-" + std::to_string(::getpid()));
  std::string skeleton_path = folder / "policy.skeleton";
  std::string filled_path = folder / "filled.actuon";

  PixelFormat format = PixelFormat::Rgb8;
  Dims frame_shape{24, 32, 3};
  std::array<const char*, kJoints> names{"base", "shoulder", "elbow", "grip"};
  testing::ProgramBuilder builder;
  View camera = builder.add_tensor(BufferKind::Input, {1, 1, kPixels}, DType::U8);
  View state = builder.add_tensor(BufferKind::Input, {1, 1, kJoints});
  View weight;
  View bias = builder.add_constant({kJoints}, {1, 2, 3, 4});
  View mask = builder.add_constant({5000}, Floats(5000, -std::numeric_limits<float>::infinity()));

  LinearPolicy() { std::filesystem::create_directory(folder); }
  ~LinearPolicy() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  Status strip(float mean, float deviation, bool with_cases = true) {
    Floats values(kJoints * kPixels);
    for (std::size_t index = 0; index < values.size(); ++index) {
      values[index] = index % 2 == 0 ? mean + deviation : mean - deviation;
    }
    weight = builder.add_constant({1, kJoints, kPixels}, values);
    const View pixels = builder.add_step(testing::expression({{Opcode::Input, 0}}), {camera});
    const View action =
        builder.add_step(Matmul{}, {pixels, weight, bias, {}, state}, BufferKind::Output);
    ACTUON_ASSIGN(const Program program, builder.build());

    const Input inputs[] = {
        {"camera", InputKind::Image, format, frame_shape, camera.buffer},
        {"state", InputKind::Vector, PixelFormat::None, {kJoints}, state.buffer, 1, names}};
    const std::array<Joint, kJoints> joints{};
    const MetadataEntry metadata[] = {{"owner", "test"}};
    const ScheduleEntry entries[] = {{Trigger::Chunk, 0}};
    const testing::Bytes frame(kPixels);
    const Floats first{10, -3, 7, 0};
    const Floats second{20, -5, 7, 1};
    const std::span<const std::byte> blobs[] = {frame, std::as_bytes(std::span(first)),
                                                std::as_bytes(std::span(second))};
    const std::uint32_t indices[][2] = {{0, 1}, {0, 2}};
    const TestCall calls[] = {{CallKind::Step, indices[0], first},
                              {CallKind::Step, indices[1], second}};
    const TestCase cases[] = {{"two ticks", 0, 1e-4f, calls}};
    return write_skeleton({program.buffers(),
                           program.methods(),
                           {"linear", "", 0, inputs, joints, 1, action.buffer, metadata},
                           {entries},
                           {builder.constants().begin(), builder.constants().end()},
                           with_cases ? TestCases{blobs, cases} : TestCases{}},
                          skeleton_path);
  }

  Result<BundleFile> fill_from(std::uint64_t seed) const {
    ACTUON_ASSIGN(const Skeleton skeleton, read_skeleton(skeleton_path));
    ACTUON_TRY(fill(skeleton, seed, filled_path).status());
    return compiler::read_bundle(filled_path);
  }

  BundleFile filled(std::uint64_t seed = 0) const {
    const Result<BundleFile> file = fill_from(seed);
    REQUIRE_MESSAGE(file.ok(), std::string(file.status().message()));
    return file.value();
  }

  void expect_refusal(const Status& status, const char* words) const {
    CHECK_MESSAGE(std::strstr(status.message(), words) != nullptr, std::string(status.message()));
    CHECK(!std::filesystem::exists(filled_path));
    CHECK(!std::filesystem::exists(filled_path + ".partial"));
  }
};

TEST_CASE_FIXTURE(LinearPolicy, "a large weight travels as its mean and deviation") {
  REQUIRE(strip(1e-4f, 3e-4f).ok());
  const Result<BundleFile> stored = compiler::read_bundle(skeleton_path);
  REQUIRE(stored.ok());
  CHECK(stored.value().contents.constants[weight.buffer].empty());

  const Floats values = floats_in(filled().contents.constants[weight.buffer]);
  REQUIRE(values.size() == kJoints * kPixels);
  double mean = 0;
  double variance = 0;
  for (const float value : values) {
    mean += value / (kJoints * kPixels);
    variance += (value - 1e-4) * (value - 1e-4) / (kJoints * kPixels);
  }
  CHECK(std::abs(mean - 1e-4) < 1e-5);
  CHECK(std::abs(std::sqrt(variance) - 3e-4) < 1e-5);
}

TEST_CASE_FIXTURE(LinearPolicy, "small constants, masks, names and metadata travel as they are") {
  REQUIRE(strip(0, 1e-4f).ok());
  const BundleFile file = filled();
  CHECK(file.contents.buffers.size() == builder.buffers().size());
  CHECK(floats_in(file.contents.constants[bias.buffer]) == Floats{1, 2, 3, 4});
  CHECK(floats_in(file.contents.constants[mask.buffer]) ==
        floats_in(builder.contents(mask.buffer)));
  REQUIRE(file.contents.signature.inputs[1].names.size() == kJoints);
  CHECK(std::string(file.contents.signature.inputs[1].names[3]) == "grip");
  REQUIRE(file.contents.signature.metadata.size() == 1);
  CHECK(std::string(file.contents.signature.metadata[0].key) == "owner");
}

TEST_CASE_FIXTURE(LinearPolicy, "the new cases have inputs in range and the right answers") {
  SUBCASE("for RGB") {}
  SUBCASE("for NV12") {
    format = PixelFormat::Nv12;
    frame_shape = {48, 48, 1};
  }
  REQUIRE(strip(0, 1e-4f).ok());
  const BundleFile file = filled();
  const TestCases& tests = file.contents.tests;
  const Floats weights = floats_in(file.contents.constants[weight.buffer]);
  REQUIRE(tests.cases.size() == 3);
  for (const TestCase& test : tests.cases) {
    CHECK(test.tolerance == 2e-4f);
    const TestCall& call = test.calls[0];
    const Floats joints = floats_in(tests.blobs[call.inputs[1]]);
    CHECK((joints[0] >= 10 && joints[0] <= 20 && joints[1] >= -5 && joints[1] <= -3));
    CHECK(joints[2] == 7);
    for (int joint = 0; joint < kJoints; ++joint) {
      double expected = joint + 1.0 + joints[joint];
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        expected += std::to_integer<int>(tests.blobs[call.inputs[0]][pixel]) *
                    double{weights[joint * kPixels + pixel]};
      }
      CHECK(std::abs(call.expected[joint] - expected) < 1e-5);
    }
  }
}

TEST_CASE_FIXTURE(LinearPolicy, "the seed decides the weights") {
  REQUIRE(strip(0, 1e-4f).ok());
  const std::string first = filled(1).content_id;
  CHECK(filled(1).content_id == first);
  CHECK(filled(2).content_id != first);
}

TEST_CASE_FIXTURE(LinearPolicy, "a case that one input hardly moves is refused") {
  REQUIRE(strip(0, 1e-9f).ok());
  expect_refusal(fill_from(0).status(), "camera: expected a change to move the answer");
}

TEST_CASE_FIXTURE(LinearPolicy, "a case whose answers overflow is refused") {
  REQUIRE(strip(1e36f, 0).ok());
  const Result<BundleFile> file = fill_from(0);
  CHECK(file.status().code() == Code::NonFiniteAction);
  expect_refusal(file.status(), "inf");
}

TEST_CASE_FIXTURE(LinearPolicy, "a bundle with no test cases cannot be stripped") {
  expect_refusal(strip(0, 1, /*with_cases=*/false), "expected a bundle with test cases");
}

TEST_CASE_FIXTURE(LinearPolicy, "an ordinary bundle is not taken for a skeleton") {
  REQUIRE(strip(0, 1e-4f).ok());
  filled();
  std::filesystem::rename(filled_path, skeleton_path);
  expect_refusal(fill_from(0).status(), "expected a skeleton");
}

}  // namespace
}  // namespace actuon::kit
