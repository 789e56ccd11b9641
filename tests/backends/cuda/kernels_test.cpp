#include <cmath>

#include "backends/cuda/candidates.h"
#include "backends/cuda/operands.h"
#include "tests/backends/conformance/cases/cases.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

using conformance::Case;
using conformance::CaseBuilder;
using conformance::full_finish;
using Storage = conformance::Layout;

int multiprocessors() {
  int count = 0;
  REQUIRE_CUDA(cuInit(0));
  REQUIRE_CUDA(cuDeviceGetAttribute(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
  return count;
}

void check_passes(const Case& test) {
  const conformance::Outcome outcome = run_case(test, backend());
  CHECK_MESSAGE(outcome.passed(), test.name, ": ", outcome.failure);
}

/// Runs a case, and checks that the fixed rules give `kernel` to each of its steps but the copies.
void check_on(Kernel kernel, const Case& test) {
  conformance::Scenario scenario = CaseBuilder::build(test.name, test.build);
  const Result<Program> program = scenario.program.build();
  require_ok(program.status());
  for (const Step& step : program.value().methods()[0].steps) {
    const Kernel chosen = choose_candidate(step, multiprocessors()).kernel;
    CHECK_MESSAGE((chosen == kernel || chosen == Kernel::Copy), test.name, ": ",
                  std::string(kKernelNames[static_cast<int>(chosen)]));
  }
  check_passes(test);
}

/// A batch that fills the device when each of its members takes `blocks`.
std::int64_t filling(int blocks) {
  return divide_up(multiprocessors(), blocks);
}

void check_matmuls(Kernel kernel, const GemmTile& tile) {
  // A large tile is chosen wherever it fills the device, so these sizes stay just short of that.
  const std::int64_t batch = kernel == Kernel::MatmulSmall ? 1 : filling(4);
  const std::int64_t rows = tile.rows + 3;
  check_on(kernel, {"matmul/packed operands, three rounds", [=](CaseBuilder& test) {
                      const int depth = 2 * tile.depth + 4;
                      check_finished(test, Matmul{}, test.input({batch, rows, depth}),
                                     test.weight({batch, tile.columns + 4, depth}, depth),
                                     full_finish());
                    }});
  check_on(kernel, {"matmul/awkward operands", [=](CaseBuilder& test) {
                      const int depth = tile.depth + 1;
                      check_finished(
                          test, Matmul{}, test.input({batch, rows, depth}, Storage::Ragged),
                          test.weight({batch, tile.columns + 1, depth}, depth, Storage::Transposed),
                          full_finish(Storage::Strided), Storage::Misaligned);
                    }});
}

void check_convolutions(Kernel kernel, const GemmTile& tile) {
  const std::int64_t groups = kernel == Kernel::ConvolutionSmall ? 2 : filling(4);
  const std::int64_t height = tile.rows / 8 + 1;
  const Convolution convolution{.window = {.stride = {1, 1, 2},
                                           .dilation = {1, 2, 1},
                                           .pad_before = {0, 2, 1},
                                           .pad_after = {0, 2, 1}},
                                .groups = static_cast<std::int32_t>(groups)};
  const auto build = [=](int channels, int filters, Storage storage) {
    return [=](CaseBuilder& test) {
      check_finished(test, convolution, test.input({2, 1, height, 7, groups * channels}, storage),
                     test.weight({groups * filters, 1, 3, 3, channels}, 9 * channels, storage),
                     full_finish(storage), storage);
    };
  };
  check_on(kernel, {"convolution/packed operands", build(8, tile.columns + 4, Storage::Dense)});
  check_on(kernel, {"convolution/awkward operands", build(3, tile.columns + 1, Storage::Ragged)});
}

void check_attention(Kernel kernel, std::int64_t batch, int queries) {
  const auto build = [=](int depth, int value_depth, Storage storage) {
    return [=](CaseBuilder& test) {
      constexpr int kKeys = kAttentionTile + 6;
      // Odd queries see nothing in the first tile of keys.
      const View mask = test.weight({1, 1, queries, kKeys});
      test.fill(mask, [](const Dims& at) {
        return at[2] % 2 == 1 && at[3] < kAttentionTile ? -conformance::kInfinity : 0.0f;
      });
      test.check(Attention{1 / std::sqrt(static_cast<float>(depth))},
                 {test.input({batch, 2, queries, depth}, storage),
                  test.input({batch, 1, kKeys, depth}, storage),
                  test.input({batch, 1, kKeys, value_depth}, storage),
                  testing::broadcast(mask, {batch, 2, queries, kKeys})},
                 storage);
    };
  };
  check_on(kernel, {"attention/packed operands", build(64, 64, Storage::Dense)});
  check_on(kernel, {"attention/awkward operands, wide heads", build(67, 65, Storage::Ragged)});
}

TEST_SUITE("conformance") {
  TEST_CASE("every standard case matches the reference") {
    for (const Case& test : conformance::standard_cases()) {
      check_passes(test);
    }
  }
}

TEST_SUITE("variants") {
  TEST_CASE("each matmul tile matches the reference") {
    check_matmuls(Kernel::MatmulLarge, kLargeTile);
    check_matmuls(Kernel::MatmulMedium, kMediumTile);
    check_matmuls(Kernel::MatmulSmall, kSmallTile);
  }

  TEST_CASE("each convolution tile matches the reference") {
    check_convolutions(Kernel::ConvolutionLarge, kLargeTile);
    check_convolutions(Kernel::ConvolutionMedium, kMediumTile);
    check_convolutions(Kernel::ConvolutionSmall, kSmallTile);
  }

  TEST_CASE("each attention tile matches the reference") {
    check_attention(Kernel::AttentionMany, filling(4), kManyQueries + 1);
    check_attention(Kernel::AttentionFew, 1, kFewQueries + 1);
  }
}

TEST_CASE("a tile is as large as fills the device without standing half empty") {
  const auto tile_for = [](const Dims& output, int multiprocessors) {
    const Step step{Matmul{}, {}, dense_view(0, DType::F32, output)};
    return choose_candidate(step, multiprocessors).kernel;
  };
  CHECK(tile_for({1, 602, 3200}, 132) == Kernel::MatmulLarge);
  CHECK(tile_for({1, 602, 1024}, 132) == Kernel::MatmulMedium);
  CHECK(tile_for({1, 602, 512}, 132) == Kernel::MatmulSmall);
  CHECK(tile_for({1, 602, 512}, 16) == Kernel::MatmulLarge);
  CHECK(tile_for({1000, 64, 64}, 16) == Kernel::MatmulMedium);
  CHECK(tile_for({1000, 500, 6}, 16) == Kernel::MatmulSmall);
}

TEST_CASE("a divisor is exact up to the largest index") {
  const std::int64_t values[] = {1, 2, 3, 7, 640, 65537, (1 << 30) + 1, kMaxElements};
  for (const std::int64_t value : values) {
    const Divisor divisor = divisor_of(value);
    const std::int64_t last_multiple = kMaxElements / value * value;
    for (const std::int64_t number : {value - 1, value, last_multiple - 1, kMaxElements}) {
      CHECK((number * divisor.multiplier >> (31 + divisor.shift)) == number / value);
    }
  }
}

TEST_CASE("axes merge only where every view stores one within the other") {
  const View image = testing::permute(dense_view(0, DType::F32, {4, 5, 3}), {2, 0, 1});
  View views[] = {image, image,
                  testing::broadcast(dense_view(1, DType::F32, {3, 1, 1}), image.shape)};
  merge_axes(views);
  CHECK(views[0].shape == Dims{1, 1, 1, 1, 20, 3});
  merge_axes(std::span(views, 2));
  CHECK(views[0].shape == Dims{1, 1, 1, 1, 1, 60});
}

}  // namespace
}  // namespace actuon::cuda
