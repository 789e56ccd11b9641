#include <algorithm>

#include "backends/cuda/gemm/kernels.h"
#include "backends/cuda/gemm/provider.h"
#include "tests/backends/conformance/cases/cases.h"
#include "tests/backends/cuda/support.h"

namespace actuon::cuda {
namespace {

constexpr Target kH100{90, 132, 227 << 10, 228 << 10, 50 << 20};
constexpr Target kA100{80, 108, 163 << 10, 164 << 10, 40 << 20};
constexpr Target kOrin{87, 16, 163 << 10, 164 << 10, 4 << 20};
constexpr Target kOrinNano{87, 8, 163 << 10, 164 << 10, 2 << 20};
constexpr Target kThor{110, 20, 227 << 10, 228 << 10, 32 << 20};
constexpr Target kGeForce{89, 128, 99 << 10, 100 << 10, 72 << 20};

struct Layer {
  Operator op;
  Dims left;
  Dims right;
  Dims output;
  bool byte_weights = false;
};

Layer linear(int rows, int columns, int depth) {
  return {Matmul{}, {1, rows, depth}, {1, columns, depth}, {1, rows, columns}};
}

Layer in_bytes(Layer layer) {
  layer.byte_weights = true;
  return layer;
}

Layer in_pairs(Layer layer) {
  layer.op = Matmul{.paired = true};
  layer.right[1] *= 2;
  return layer;
}

/// On two images that are 4 wide to 3 high. `width` is the output's.
Layer convolution(int width, int channels, int filters, int taps, int stride = 1, int groups = 1) {
  const int height = width * 3 / 4;
  const Window::Axes padding{0, taps / 2, taps / 2};
  return {Convolution{{{1, stride, stride}, {1, 1, 1}, padding, padding}, groups},
          {2, 1, height * stride, width * stride, channels},
          {filters, 1, taps, taps, channels / groups},
          {2, 1, height, width, filters}};
}

/// The standard ACT's, but for those with a negligible share of its work.
std::vector<Layer> act_layers() {
  std::vector<Layer> layers{convolution(320, 3, 64, 7, 2), convolution(160, 64, 64, 3),
                            convolution(20, 512, 512, 1)};
  for (const int channels : {64, 128, 256}) {
    const int width = 80 * 64 / channels;
    layers.push_back(convolution(width, channels, 2 * channels, 3, 2));
    layers.push_back(convolution(width, channels, 2 * channels, 1, 2));
    layers.push_back(convolution(width, 2 * channels, 2 * channels, 3));
  }
  for (const int rows : {602, 100}) {
    for (const int columns : {512, 1024, 1536, 3200}) {
      layers.push_back(linear(rows, columns, 512));
    }
    layers.push_back(linear(rows, 512, 3200));
  }
  return layers;
}

struct Setting {
  Target target;
  DType type = DType::F16;
  bool tf32 = false;
  std::size_t workspace_limit = CudaSettings{}.workspace_bytes;
};

std::vector<Candidate> candidates_for(Layer layer, const Setting& setting) {
  epilogue_of(layer.op)->result = setting.type;
  std::vector<View> inputs{
      dense_view(0, setting.type, layer.left),
      dense_view(1, layer.byte_weights ? DType::U8 : setting.type, layer.right)};
  inputs.resize(Epilogue::kSlotCount);
  if (layer.byte_weights) {
    inputs.push_back(dense_view(3, DType::F32, {layer.right[1]}));
  }
  const Step step{layer.op, inputs, dense_view(2, setting.type, layer.output)};
  const Problem problem{
      step, {}, setting.target, workspace_for(step, setting.workspace_limit), setting.tf32};
  CandidateList list(kGemmProvider);
  require_ok(kGemmProvider.list(problem, Listing::All, list));
  return {list.begin(), list.end()};
}

std::string rule_for(const Layer& layer, const Setting& setting) {
  const std::vector<Candidate> candidates = candidates_for(layer, setting);
  const auto preferred = std::ranges::find_if(candidates, &Candidate::preferred);
  return preferred != candidates.end() ? preferred->name : "nothing";
}

bool offers(const Layer& layer, const Setting& setting, std::string_view words) {
  return std::ranges::any_of(candidates_for(layer, setting), [&](const Candidate& candidate) {
    return std::string_view(candidate.name).find(words) != std::string_view::npos;
  });
}

TEST_CASE("gemm can fill 80% of an H100 with each of ACT's layers, in every type") {
  for (const DType type : conformance::kFloatTypes) {
    for (const Layer& layer : act_layers()) {
      CHECK_MESSAGE(
          std::ranges::any_of(candidates_for(layer, {kH100, type}),
                              [](const Candidate& candidate) { return candidate.blocks >= 106; }),
          name_of(type), " ", std::string(text_of(layer.output).c_str()));
    }
  }
}

TEST_CASE("gemm prefers one candidate for each of ACT's layers, on servers and on Jetsons") {
  for (const Target& target : {kH100, kA100, kOrin, kThor}) {
    for (const DType type : conformance::kFloatTypes) {
      for (const Layer& layer : act_layers()) {
        CHECK(std::ranges::count_if(candidates_for(layer, {target, type}), &Candidate::preferred) ==
              1);
      }
    }
  }
}

TEST_CASE("gemm's rule takes the largest tile that keeps the device busy") {
  CHECK(rule_for(linear(602, 1536, 512), {kH100}) == "gemm/128x64");
  CHECK(rule_for(linear(602, 512, 512), {kH100}) == "gemm/64x64");
  CHECK(rule_for(linear(100, 512, 512), {kH100}) == "gemm/32x32");
  CHECK(rule_for(linear(602, 1536, 512), {kOrin}) == "gemm/128x128");
  CHECK(rule_for(linear(968, 16384, 2048), {kOrin}) == "gemm/256x128");
}

TEST_CASE("gemm has warpgroups only for Hopper's matmuls of 16 bits, and prefers them when large") {
  const Layer gate = in_pairs(linear(968, 16384, 2048));
  if (!offers(gate, {kH100}, "-wg")) {
    MESSAGE("skipped: this build leaves out sm_90");
    REQUIRE_FALSE(gemm::entries().back().tile.in_warpgroups);
    return;
  }
  CHECK(rule_for(gate, {kH100, DType::BF16}) == "gemm/128x256-wg4");
  CHECK(rule_for(linear(602, 3200, 512), {kH100}) == "gemm/128x128-wg3");
  CHECK_FALSE(offers(gate, {kThor}, "-wg"));
  CHECK_FALSE(offers(gate, {kH100, DType::F32, true}, "-wg"));
  CHECK_FALSE(offers(in_bytes(gate), {kH100}, "-wg"));
  CHECK_FALSE(offers(convolution(80, 128, 128, 3), {kH100}, "-wg"));
}

TEST_CASE("gemm's rule splits a deep sum only on a device that its tiles would not fill") {
  const Layer last_block = convolution(20, 512, 512, 3);
  CHECK(rule_for(last_block, {kH100}) == "gemm/128x128-split6");
  CHECK(rule_for(last_block, {kOrin}) == "gemm/128x64");
  CHECK(rule_for(last_block, {kThor}) == "gemm/128x128");
}

TEST_CASE("gemm takes weights of bytes, pairs and patches on tensor cores") {
  const auto rules = [](const Layer& layer, DType type = DType::BF16) {
    return rule_for(layer, {kOrinNano, type}) + " " + rule_for(layer, {kH100, type});
  };
  CHECK(rules(in_bytes(linear(968, 16384, 2048))) == "gemm/128x128-int8 gemm/128x128-int8");
  CHECK(rules(in_bytes(linear(968, 2048, 16384)), DType::F16) ==
        "gemm/128x128-int8 gemm/128x128-int8-split2");
  CHECK(rules(in_bytes(linear(768, 1152, 4304))) == "gemm/128x128-int8 gemm/128x128-int8-split2");
  CHECK(rules(in_bytes(linear(50, 1024, 4096)), DType::F32) ==
        "gemm/64x64-int8 gemm/64x64-int8-split16");
  CHECK(rules(in_pairs(linear(177, 2560, 960))) == "gemm/256x128 gemm/64x64");
  CHECK(rules(in_bytes(in_pairs(linear(177, 2560, 960)))) == "gemm/128x128-int8 gemm/64x64-int8");
  for (const int side : {14, 16}) {
    const Layer patches{Convolution{{{1, side, side}}},
                        {3, 1, 16 * side, 16 * side, 3},
                        {1152, 1, side, side, 3},
                        {3, 1, 16, 16, 1152}};
    CHECK(rules(patches).starts_with("gemm/128x64-gather gemm/128x64-gather"));
  }
}

TEST_CASE("gemm's kernels for bytes serve only bytes, in whole chunks, whatever TF32 allows") {
  CHECK_FALSE(offers(linear(968, 2048, 2048), {kOrin}, "int8"));
  CHECK_FALSE(offers(in_bytes(linear(968, 2048, 2056)), {kOrin}, "gemm/"));
  CHECK(rule_for(in_bytes(linear(968, 2048, 2048)), {kOrin, DType::F32, true}) ==
        "gemm/64x64-int8");
}

TEST_CASE("a part of a paired matmul takes room for both sums of each pair") {
  constexpr std::size_t kPartBytes = std::size_t{100} * 2 * 256 * sizeof(float);
  const Layer layer = in_pairs(linear(100, 256, 3200));
  CHECK(offers(layer, {kH100, DType::F16, false, 2 * kPartBytes}, "split2"));
  CHECK_FALSE(offers(layer, {kH100, DType::F16, false, 2 * kPartBytes - 1}, "split"));
}

TEST_CASE("gemm leaves to the plain kernels what tensor cores would not speed up") {
  CHECK(rule_for(linear(8, 32, 16), {kH100}) == "nothing");
  CHECK(rule_for(convolution(80, 128, 128, 3, 1, 128), {kH100}) == "nothing");
  CHECK(rule_for(linear(602, 3200, 512), {kGeForce, DType::F32}) == "nothing");
}

TEST_CASE("gemm offers TF32 only where it is allowed, and then prefers it") {
  for (const Layer& layer : act_layers()) {
    CHECK_FALSE(offers(layer, {kH100, DType::F32}, "tf32"));
    CHECK_FALSE(offers(layer, {kH100, DType::F16, true}, "tf32"));
    CHECK(rule_for(layer, {kOrin, DType::F32, true}).find("tf32") != std::string::npos);
  }
}

TEST_CASE("gemm offers only what fits in shared memory and in the workspace") {
  CHECK(offers(linear(968, 2048, 2048), {kA100}, "256x128"));
  CHECK_FALSE(offers(linear(968, 2048, 2048), {kGeForce}, "256x128"));

  constexpr std::size_t kPartBytes = std::size_t{100} * 512 * sizeof(float);
  CHECK(offers(linear(100, 512, 3200), {kH100, DType::F16, false, 2 * kPartBytes}, "split2"));
  CHECK_FALSE(
      offers(linear(100, 512, 3200), {kH100, DType::F16, false, 2 * kPartBytes - 1}, "split"));
  // Rows of 14 columns are not aligned, so only the second launch can store them.
  CHECK(offers(linear(100, 14, 512), {kH100}, "gemm/"));
  CHECK_FALSE(offers(linear(100, 14, 512), {kH100, DType::F16, false, 0}, "gemm/"));
}

TEST_CASE("gemm declines a padded window with more taps than its masks have bits") {
  CHECK(offers(convolution(20, 8, 64, 15), {kH100}, "gemm/"));
  CHECK_FALSE(offers(convolution(20, 8, 64, 17), {kH100}, "gemm/"));
}

}  // namespace
}  // namespace actuon::cuda
