#include <algorithm>

#include "backends/cuda/operands.h"
#include "backends/cuda/plain/provider.h"
#include "backends/cuda/plain/slots.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

TEST_CASE("a plain tile is as large as fills the device without standing half empty") {
  const auto tile_for = [](const Dims& output, int multiprocessors) -> std::string {
    const View inputs[] = {dense_view(0, DType::F32, {output[0], output[1], 8}),
                           dense_view(1, DType::F32, {output[0], output[2], 8})};
    const Step step{Matmul{}, inputs, dense_view(2, DType::F32, output)};
    CandidateList list(kPlainProvider);
    require_ok(kPlainProvider.list({step, {}, {90, multiprocessors}}, Listing::All, list));
    return std::ranges::find_if(list, &Candidate::preferred)->name;
  };
  CHECK(tile_for({1, 602, 3200}, 132) == "plain/128x64");
  CHECK(tile_for({1, 602, 1024}, 132) == "plain/64x64");
  CHECK(tile_for({1, 602, 512}, 132) == "plain/32x32");
  CHECK(tile_for({1, 602, 512}, 16) == "plain/128x64");
  CHECK(tile_for({1000, 64, 64}, 16) == "plain/64x64");
  CHECK(tile_for({1000, 500, 6}, 16) == "plain/32x32");
}

TEST_CASE("a pointwise result takes the slot of one that nothing reads any more") {
  // (x - 1) * sigmoid(x)
  const Pointwise pointwise{.code = {{{Opcode::Input},
                                      {.opcode = Opcode::Constant, .constant = 1},
                                      {Opcode::Subtract, 0, 1},
                                      {Opcode::Sigmoid, 0},
                                      {Opcode::Multiply, 2, 3}}},
                            .length = 5};
  PointwiseArguments arguments;
  CHECK(assign_slots(pointwise, 1, arguments) == 3);
  CHECK(std::vector<int>(arguments.result_slots, arguments.result_slots + 5) ==
        std::vector{1, 2, 2, 1, 1});
  CHECK(arguments.code[4] == Instruction{Opcode::Multiply, 2, 1});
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

TEST_CASE("a rotary embedding's operands keep rows of whole 16-byte accesses") {
  const Dims shape{50, 9, 2, 128};
  const View heads = testing::slice(dense_view(1, DType::BF16, {50, 10, 2, 128}), 1, 0, 9);
  View views[] = {dense_view(0, DType::BF16, shape),
                  testing::broadcast(testing::slice(heads, 2, 0, 1), shape),
                  testing::broadcast(testing::slice(heads, 2, 1, 1), shape),
                  testing::broadcast(dense_view(2, DType::F32, {50, 1, 2, 128}), shape)};
  merge_axes(views);
  for (const View& view : views) {
    CHECK(view.shape[kMaxRank - 1] == 128);
    CHECK(has_aligned_rows(view, 16));
  }
}

}  // namespace
}  // namespace actuon::cuda
