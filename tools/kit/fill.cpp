#include "tools/kit/fill.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>

#include "platform/file.h"
#include "tools/kit/cpu_policy.h"

namespace actuon::kit {
namespace {

using Bytes = std::vector<std::byte>;

constexpr double kLeastEffectInTolerances = 10;

/// The standard fixes the engine's bits, but not those of its distributions.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_(seed) {}

  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53;
  }

 private:
  std::mt19937_64 engine_;
};

std::vector<float> draw_weight(const WeightStatistics& statistics, std::int64_t elements,
                               Random& random) {
  const double reach = std::numbers::sqrt3 * statistics.deviation;
  std::vector<float> values(elements);
  for (float& value : values) {
    value = static_cast<float>(random.between(statistics.mean - reach, statistics.mean + reach));
  }
  return values;
}

/// One long wave over a tint in each channel, since all frames of noise look alike to a network.
Bytes draw_frame(const Dims& shape, Random& random) {
  constexpr double kTurn = 2 * std::numbers::pi;
  Bytes pixels(element_count(shape));
  for (std::int64_t channel = 0; channel < shape[2]; ++channel) {
    const double tint = random.between(70, 185);
    const double phase = random.between(0, kTurn);
    const double down = random.between(-4, 4) * kTurn / static_cast<double>(shape[0]);
    const double across = random.between(-4, 4) * kTurn / static_cast<double>(shape[1]);
    for (std::int64_t row = 0; row < shape[0]; ++row) {
      for (std::int64_t column = 0; column < shape[1]; ++column) {
        const double value = tint + 60 * std::sin(phase + down * row + across * column);
        pixels[(row * shape[1] + column) * shape[2] + channel] =
            static_cast<std::byte>(std::lround(value));
      }
    }
  }
  return pixels;
}

Bytes draw_vector(std::span<const Range> ranges, Random& random) {
  Bytes bytes(ranges.size() * sizeof(float));
  for (std::size_t index = 0; index < ranges.size(); ++index) {
    const auto value = static_cast<float>(random.between(ranges[index].low, ranges[index].high));
    std::memcpy(&bytes[index * sizeof(float)], &value, sizeof(float));
  }
  return bytes;
}

/// Appends a value for each input.
void draw_observation(const Skeleton& skeleton, Random& random, std::vector<Bytes>& blobs) {
  std::span<const Range> ranges = skeleton.summary.ranges;
  for (const Input& input : skeleton.contents.signature.inputs) {
    if (input.kind == InputKind::Image) {
      blobs.push_back(draw_frame(input.shape, random));
    } else {
      blobs.push_back(draw_vector(ranges.first(element_count(input.shape)), random));
      ranges = ranges.subspan(element_count(input.shape));
    }
  }
}

struct Answer {
  std::string name;
  std::vector<std::uint32_t> inputs;  ///< Indices of blobs.
  std::vector<float> chunk;
};

/// `blobs` holds two observations. The answers are to the first, and then to the first with each
/// input in turn taken from the second.
Result<std::vector<Answer>> ask_the_cpu(const std::string& path, const Signature& signature,
                                        const std::vector<Bytes>& blobs, const char* task) {
  ACTUON_ASSIGN(CpuPolicy policy, CpuPolicy::open(path, signature));
  const std::size_t count = signature.inputs.size();
  std::vector<Answer> answers(count + 1);
  for (std::size_t index = 0; index <= count; ++index) {
    Answer& answer = answers[index];
    answer.name =
        index == 0 ? "seeded" : std::string("another ") + signature.inputs[index - 1].name;
    std::vector<std::span<const std::byte>> inputs;
    for (std::size_t input = 0; input < count; ++input) {
      answer.inputs.push_back(input + 1 == index ? count + input : input);
      inputs.emplace_back(blobs[answer.inputs.back()]);
    }
    // The runtime itself refuses a chunk that is not finite.
    ACTUON_ASSIGN(answer.chunk, policy.first_chunk(inputs, task));
  }
  return answers;
}

Result<double> least_effect_of(const std::vector<Answer>& answers, const Signature& signature,
                               double tolerance) {
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t input = 0; input < signature.inputs.size(); ++input) {
    double effect = 0;
    for (std::size_t index = 0; index < answers[0].chunk.size(); ++index) {
      const double change = std::abs(answers[input + 1].chunk[index] - answers[0].chunk[index]);
      effect = std::max(effect, change / signature.joints[index % signature.joints.size()].spread);
    }
    if (effect < kLeastEffectInTolerances * tolerance) {
      return Status(Code::CheckFailed,
                    "%s: expected a change to move the answer by at least %.2g, got %.2g; the "
                    "test cases would not show a mistake in it",
                    signature.inputs[input].name, kLeastEffectInTolerances * tolerance, effect);
    }
    least = std::min(least, effect);
  }
  return least;
}

Result<FillReport> write_filled(const Skeleton& skeleton, std::uint64_t seed,
                                const std::string& path) {
  Random random(seed);
  compiler::BundleContents bundle = skeleton.contents;
  std::vector<std::vector<float>> weights;
  for (const WeightStatistics& weight : skeleton.summary.weights) {
    weights.push_back(draw_weight(weight, bundle.buffers[weight.buffer].elements, random));
    bundle.constants[weight.buffer] = std::as_bytes(std::span(weights.back()));
  }
  std::vector<Bytes> blobs;
  draw_observation(skeleton, random, blobs);
  draw_observation(skeleton, random, blobs);

  ACTUON_TRY(compiler::write_bundle(bundle, path));
  ACTUON_ASSIGN(const std::vector<Answer> answers,
                ask_the_cpu(path, bundle.signature, blobs, skeleton.task));
  // Two backends may each be the original tolerance away from PyTorch, in opposite directions.
  FillReport report{.tolerance = 2 * skeleton.summary.tolerance};
  ACTUON_ASSIGN(report.least_effect, least_effect_of(answers, bundle.signature, report.tolerance));

  std::vector<TestCall> calls(answers.size());
  std::vector<TestCase> cases(answers.size());
  for (std::size_t index = 0; index < answers.size(); ++index) {
    calls[index] = {.kind = CallKind::PredictChunk,
                    .inputs = answers[index].inputs,
                    .expected = answers[index].chunk,
                    .task = skeleton.task};
    cases[index] = {answers[index].name.c_str(), 0, report.tolerance, {&calls[index], 1}};
  }
  const std::vector<std::span<const std::byte>> blob_bytes(blobs.begin(), blobs.end());
  bundle.tests = {blob_bytes, cases};
  ACTUON_TRY(compiler::write_bundle(bundle, path));
  return report;
}

}  // namespace

Result<FillReport> fill(const Skeleton& skeleton, std::uint64_t seed, const std::string& path) {
  const std::string temporary = path + ".partial";
  Result<FillReport> report = write_filled(skeleton, seed, temporary);
  if (report.ok() && std::rename(temporary.c_str(), path.c_str()) != 0) {
    report = io_error("cannot create").within("%s", path.c_str());
  }
  std::remove(temporary.c_str());
  return report;
}

}  // namespace actuon::kit
