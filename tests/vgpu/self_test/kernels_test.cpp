// What nvcc makes of ordinary code gives the host's answers. CTest runs this for each device.

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <random>

#include "tests/vgpu/self_test/expressions.h"
#include "tests/vgpu/self_test/gpu.h"

using namespace actuon::vgpu;

namespace {

constexpr std::size_t kThreads = 500;
constexpr Shape kPartialWarps{10, 50};

std::vector<float> random_floats(std::size_t count) {
  std::mt19937 generator(1);
  std::uniform_real_distribution<float> distribution(-6, 6);
  std::vector<float> values(count);
  std::generate(values.begin(), values.end(), [&] { return distribution(generator); });
  return values;
}

/// Rounds to `bits` significant bits, for values far from overflow and underflow.
double round_to(int bits, double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, bits)), exponent - bits);
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE_FIXTURE(Gpu, "a device runs the newest code of the fatbin that suits it") {
  const char* setting = std::getenv("ACTUON_VGPU_DEVICE");
  const std::string device = setting != nullptr ? setting : "h100";
  const int expected = device == "thor" ? 10 * ACTUON_VGPU_NEWEST : device == "h100" ? 900 : 800;
  const CUdeviceptr out = allocate(4);
  REQUIRE_OK(run("report_architecture", {}, out));
  CHECK(download<int>(out, 1)[0] == expected);
}

TEST_CASE_FIXTURE(Gpu, "integer expressions of 16, 32 and 64 bits equal the host's") {
  std::mt19937_64 generator(1);
  std::vector<std::uint64_t> in(2 * kThreads);
  for (std::uint64_t& value : in) {
    value = generator();
    value = static_cast<std::int64_t>(value) >> generator() % 64;
  }
  std::vector<std::int64_t> expected(3 * kIntegerResults * kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    const std::uint64_t a = in[2 * thread];
    const std::uint64_t b = in[2 * thread + 1];
    std::int64_t* results = &expected[3 * kIntegerResults * thread];
    integer_expressions<std::int16_t, std::uint16_t>(a, b, results);
    integer_expressions<std::int32_t, std::uint32_t>(a, b, results + kIntegerResults);
    integer_expressions<std::int64_t, std::uint64_t>(a, b, results + 2 * kIntegerResults);
  }
  const CUdeviceptr out = allocate(8 * expected.size());
  REQUIRE_OK(run("integers", kPartialWarps, upload(in), out));
  const auto actual = download<std::int64_t>(out, expected.size());
  for (std::size_t index = 0; index < expected.size(); ++index) {
    REQUIRE_MESSAGE(actual[index] == expected[index], "expression ", index % kIntegerResults);
  }
}

TEST_CASE_FIXTURE(Gpu, "CUDA's maths functions are within a few last places of the host's") {
  const std::vector<float> in = random_floats(2 * kThreads);
  const CUdeviceptr out = allocate(4 * kFloatResults * kThreads);
  REQUIRE_OK(run("floats", kPartialWarps, upload(in), out));
  const auto actual = download<float>(out, kFloatResults * kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    float expected[kFloatResults];
    float_expressions(in[2 * thread], in[2 * thread + 1], expected);
    for (int index = 0; index < kFloatResults; ++index) {
      const float error = std::fabs(actual[kFloatResults * thread + index] - expected[index]);
      REQUIRE_MESSAGE(error <= 4e-7F * std::fabs(expected[index]), "expression ", index);
    }
  }
}

TEST_CASE_FIXTURE(Gpu, "float16 and bfloat16 arithmetic rounds once, to nearest") {
  const std::vector<float> in = random_floats(2 * kThreads);
  const CUdeviceptr out = allocate(16 * kThreads);
  REQUIRE_OK(run("halves", kPartialWarps, upload(in), out));
  const auto actual = download<float>(out, 4 * kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    const double half[] = {round_to(11, in[2 * thread]), round_to(11, in[2 * thread + 1])};
    const double brain[] = {round_to(8, in[2 * thread]), round_to(8, in[2 * thread + 1])};
    REQUIRE(actual[4 * thread] == round_to(11, half[1] * half[1] + half[1]));
    REQUIRE(actual[4 * thread + 1] == std::max(half[0], half[1]));
    REQUIRE(actual[4 * thread + 2] == round_to(8, brain[0] * brain[0]));
    REQUIRE(actual[4 * thread + 3] == round_to(8, brain[0] - brain[1]));
  }
}

TEST_CASE_FIXTURE(Gpu, "diverged threads index their parameters and local memory") {
  Program program{{0, 1, 3, 0, 2, 5, 0, 0, 1, 4, 3, 0, 5, 1, 2, 4}, {}};
  std::iota(std::begin(program.operands), std::end(program.operands), -7.5F);
  const CUdeviceptr out = allocate(4 * kThreads);
  REQUIRE_OK(run("run_program", kPartialWarps, program, out));
  const auto actual = download<float>(out, kThreads);
  for (std::size_t thread = 0; thread < kThreads; ++thread) {
    REQUIRE(actual[thread] == interpret(program, thread));
  }
}

TEST_CASE_FIXTURE(Gpu, "a kernel calls a function and reads a constant table") {
  const CUdeviceptr out = allocate(4 * 32);
  REQUIRE_OK(run("call_function", {1, 32}, out));
  const auto actual = download<int>(out, 32);
  CHECK(actual[1] == 0);
  CHECK(actual[6] == 8 * 5);
  CHECK(actual[27] == 111 * 7);
}

TEST_CASE_FIXTURE(Gpu, "every thread of a three-dimensional launch has its own indices") {
  std::vector<int> expected(2 * 3 * 4 * 5 * 3 * 7);
  std::iota(expected.begin(), expected.end(), 0);
  CUdeviceptr out = allocate(4 * expected.size());
  std::size_t bytes = sizeof out;
  void* extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &out, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes,
                   CU_LAUNCH_PARAM_END};
  REQUIRE_OK(
      cuLaunchKernel(function("report_indices"), 2, 3, 4, 5, 3, 7, 0, nullptr, nullptr, extra));
  CHECK(download<int>(out, expected.size()) == expected);
}

TEST_CASE_FIXTURE(Gpu, "shuffles and votes wait for diverged lanes") {
  const CUdeviceptr out = allocate(4 * 10 * 64);
  REQUIRE_OK(run("exchange", {1, 64}, out));
  std::vector<int> expected;
  for (int thread = 0; thread < 64; ++thread) {
    const int lane = thread % 32;
    expected.insert(expected.end(),
                    {lane ^ 5, lane % 8 >= 3 ? lane - 3 : lane, lane % 16 < 13 ? lane + 3 : lane,
                     lane / 4 * 4 + 1, 0x11111111, lane < 16 ? 1 : 0, 496, 6, 1, 0});
  }
  CHECK(download<int>(out, expected.size()) == expected);
}

TEST_CASE_FIXTURE(Gpu, "a tiled matrix product has the bits of the host's fused one") {
  constexpr int kSize = 128;
  const std::vector<float> in = random_floats(2 * kSize * kSize);
  std::vector<float> expected(kSize * kSize);
  for (int index = 0; index < kSize * kSize; ++index) {
    for (int depth = 0; depth < kSize; ++depth) {
      expected[index] = std::fma(in[index / kSize * kSize + depth],
                                 in[(kSize + depth) * kSize + index % kSize], expected[index]);
    }
  }
  CUdeviceptr a = upload(in);
  CUdeviceptr b = a + 4 * kSize * kSize;
  CUdeviceptr c = allocate(4 * kSize * kSize);
  int size = kSize;
  void* arguments[] = {&a, &b, &c, &size};
  REQUIRE_OK(
      cuLaunchKernel(function("multiply"), 2, 2, 1, 256, 1, 1, 0, nullptr, arguments, nullptr));
  CHECK(download<float>(c, expected.size()) == expected);
}

TEST_SUITE_END();
