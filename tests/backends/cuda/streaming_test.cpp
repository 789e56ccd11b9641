#include <algorithm>

#include "backends/cuda/streaming/provider.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

constexpr Target kH100{90, 132, 227 << 10, 228 << 10, 50 << 20};
constexpr Target kOrin{87, 16, 163 << 10, 164 << 10, 4 << 20};
constexpr Target kOrinNano{87, 8, 163 << 10, 164 << 10, 2 << 20};
constexpr std::size_t kWorkspace = 32 << 20;

/// A matmul or, with more than one tap, a convolution along one axis that keeps its length.
struct Layer {
  const char* name;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t channels;
  int taps = 1;
};

CandidateList candidates_for(const Layer& layer, const Target& target, DType type = DType::BF16,
                             std::size_t workspace = kWorkspace, std::int64_t weight_offset = 0) {
  const bool slides = layer.taps > 1;
  const auto lines = [&](BufferId buffer, std::int64_t width) {
    return dense_view(buffer, type,
                      slides ? Dims{1, 1, 1, layer.rows, width} : Dims{1, layer.rows, width});
  };
  const Dims weight = slides ? Dims{layer.columns, 1, 1, layer.taps, layer.channels}
                             : Dims{1, layer.columns, layer.channels};
  const View inputs[] = {lines(0, layer.channels), dense_view(1, type, weight, weight_offset)};
  const Window::Axes padding{0, 0, layer.taps / 2};
  const Convolution convolution{.window = {.pad_before = padding, .pad_after = padding}};
  const Step step{slides ? Operator(convolution) : Matmul{}, inputs, lines(2, layer.columns)};
  CandidateList list(kStreamingProvider);
  require_ok(kStreamingProvider.list({step, {}, target, workspace_for(step, workspace)},
                                     Listing::All, list));
  return list;
}

/// Of a matmul whose weights are bytes.
CandidateList byte_candidates_for(const Layer& layer, const Target& target, bool paired = false,
                                  DType type = DType::BF16) {
  const std::int64_t sums = paired ? 2 * layer.columns : layer.columns;
  const View inputs[] = {dense_view(0, type, {1, layer.rows, layer.channels}),
                         dense_view(1, DType::U8, {1, sums, layer.channels}),
                         {},
                         {},
                         {},
                         dense_view(2, DType::F32, {sums})};
  const Step step{Matmul{.paired = paired}, inputs,
                  dense_view(3, type, {1, layer.rows, layer.columns})};
  CandidateList list(kStreamingProvider);
  require_ok(kStreamingProvider.list({step, {}, target, workspace_for(step, kWorkspace)},
                                     Listing::All, list));
  return list;
}

std::string preferred_of(const CandidateList& list) {
  REQUIRE(std::ranges::count_if(list, &Candidate::preferred) == 1);
  return std::ranges::find_if(list, &Candidate::preferred)->name;
}

struct Expectation {
  Layer layer;
  std::string on_h100;
  std::string on_orin;
};

const Expectation kPolicyLayers[] = {
    {{"diffusion, first level", 64, 512, 512, 5}, "32x64-split8", "64x64-split2"},
    {{"diffusion, second level", 32, 1024, 1024, 5}, "32x64-split8", "32x64"},
    {{"diffusion, middle", 16, 2048, 2048, 5}, "16x64-split4", "16x64"},
    {{"diffusion, first way up", 16, 1024, 4096, 5}, "16x64-split8", "16x64"},
    {{"smolvla, queries", 50, 960, 720}, "32x32", "64x64"},
    {{"smolvla, gate", 50, 2048, 720}, "32x32", "64x64"},
    {{"smolvla, down", 50, 720, 2048}, "64x64-split11", "64x64"},
    {{"pi05, queries, keys and values", 50, 2560, 1024}, "64x32", "64x64"},
    {{"pi05, attention output", 50, 1024, 2048}, "64x64-split8", "64x64"},
    {{"pi05, gate", 50, 4096, 1024}, "64x32", "64x64"},
    {{"pi05, down", 50, 1024, 4096}, "64x64-split8", "64x64"},
    {{"Gemma 2B, gate of one token", 1, 16384, 2048}, "16x64", "16x64"},
};

TEST_CASE("streaming splits the depth of a policy's layer only where that pays") {
  for (const Expectation& expected : kPolicyLayers) {
    const Layer& layer = expected.layer;
    INFO(std::string(layer.name));
    CHECK(preferred_of(candidates_for(layer, kH100)) == "streaming/" + expected.on_h100);
    CHECK(preferred_of(candidates_for(layer, kOrin)) == "streaming/" + expected.on_orin);
  }
}

TEST_CASE("streaming can fill four fifths of an H100 with each layer of a policy") {
  for (const Expectation& expectation : kPolicyLayers) {
    for (const DType type : {DType::F16, DType::F32}) {
      const CandidateList list = candidates_for(expectation.layer, kH100, type);
      CHECK_MESSAGE(std::ranges::max(list, {}, &Candidate::blocks).blocks >= 106,
                    std::string(expectation.layer.name));
    }
  }
}

TEST_CASE("streaming gives weights of bytes wider tiles, which read the inputs less often") {
  const auto rules = [](const Layer& layer, bool paired = false) {
    return preferred_of(byte_candidates_for(layer, kOrinNano, paired)) + " " +
           preferred_of(byte_candidates_for(layer, kH100, paired));
  };
  CHECK(rules({"pi05, queries, keys and values", 50, 2560, 1024}) ==
        "streaming/64x128-int8 streaming/64x64-int8-split3");
  CHECK(rules({"pi05, gate and up", 50, 4096, 1024}, true) ==
        "streaming/64x128-int8 streaming/64x64-int8");
  CHECK(rules({"pi05, down", 50, 1024, 4096}) ==
        "streaming/64x128-int8 streaming/64x64-int8-split8");
  CHECK(rules({"smolvla, gate and up", 50, 2048, 720}, true) ==
        "streaming/64x128-int8 streaming/64x64-int8");
  CHECK(rules({"Gemma 2B, gate of one token", 1, 16384, 2048}) ==
        "streaming/16x64-int8 streaming/16x64-int8");
}

TEST_CASE("streaming takes bytes only in whole chunks, and beside inputs of 16 bits") {
  CHECK(byte_candidates_for({"", 50, 512, 144}, kH100).size() > 0);
  CHECK(byte_candidates_for({"", 50, 512, 136}, kH100).size() == 0);
  CHECK(byte_candidates_for({"", 50, 512, 144}, kH100, false, DType::F32).size() == 0);
}

TEST_CASE("without a workspace, streaming never splits among blocks") {
  const CandidateList list = candidates_for({"", 16, 1024, 4096, 5}, kH100, DType::F16, 0);
  CHECK(preferred_of(list) == "streaming/16x16");
  for (const Candidate& candidate : list) {
    CHECK(std::string(candidate.name).find("split") == std::string::npos);
  }
}

TEST_CASE("streaming leaves a step that it cannot copy in chunks, or that is tall or shallow") {
  CHECK(candidates_for({"", 64, 512, 128}, kH100).size() > 0);
  CHECK(candidates_for({"", 65, 512, 128}, kH100).size() == 0);
  CHECK(candidates_for({"", 64, 512, 120}, kH100).size() == 0);
  CHECK(candidates_for({"", 64, 512, 132}, kH100).size() == 0);
  CHECK(candidates_for({"", 64, 512, 128}, kH100, DType::BF16, kWorkspace, 4).size() == 0);
}

}  // namespace
}  // namespace actuon::cuda
