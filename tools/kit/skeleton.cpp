#include "tools/kit/skeleton.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>

#include "tools/any_task.h"

namespace actuon::kit {
namespace {

using compiler::BundleContents;

/// The last metadata entry of a skeleton.
constexpr MetadataEntry kMark{"gpu_kit", "a skeleton: it has no weights, and must not be run"};
/// The key of the entry before it, if the policy reads text.
constexpr const char* kTaskKey = "gpu_kit_task";

std::span<const float> floats_in(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

WeightStatistics statistics_of(BufferId buffer, std::span<const float> values) {
  const auto count = static_cast<double>(values.size());
  double sum = 0;
  for (const float value : values) {
    sum += value;
  }
  const double mean = sum / count;
  double squares = 0;
  for (const float value : values) {
    squares += (value - mean) * (value - mean);
  }
  return {buffer, static_cast<float>(mean), static_cast<float>(std::sqrt(squares / count))};
}

void add_ranges(const TestCases& tests, std::size_t input, std::size_t elements,
                std::vector<Range>& ranges) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  ranges.resize(ranges.size() + elements, {kInfinity, -kInfinity});
  const std::span<Range> added = std::span(ranges).last(elements);
  std::vector<float> values(elements);
  for (const TestCase& test : tests.cases) {
    for (const TestCall& call : test.calls) {
      // A blob is a run of bytes, with no alignment.
      std::memcpy(values.data(), tests.blobs[call.inputs[input]].data(), elements * sizeof(float));
      for (std::size_t index = 0; index < elements; ++index) {
        added[index] = {std::min(added[index].low, values[index]),
                        std::max(added[index].high, values[index])};
      }
    }
  }
}

Summary summarise(const BundleContents& bundle) {
  Summary summary;
  for (const TestCase& test : bundle.tests.cases) {
    summary.tolerance = std::max(summary.tolerance, test.tolerance);
  }
  for (BufferId id = 0; id < bundle.buffers.size(); ++id) {
    const Buffer& buffer = bundle.buffers[id];
    if (buffer.kind == BufferKind::Constant && buffer.type == DType::F32 &&
        buffer.elements > kMaxKeptElements) {
      const WeightStatistics statistics = statistics_of(id, floats_in(bundle.constants[id]));
      if (std::isfinite(statistics.deviation)) {  // A mask with infinities stays as it is.
        summary.weights.push_back(statistics);
      }
    }
  }
  for (std::size_t index = 0; index < bundle.signature.inputs.size(); ++index) {
    const Input& input = bundle.signature.inputs[index];
    if (input.kind == InputKind::Vector) {
      add_ranges(bundle.tests, index, element_count(input.shape), summary.ranges);
    }
  }
  return summary;
}

std::vector<std::byte> encode(const Summary& summary) {
  std::vector<std::byte> bytes;
  for (const auto part :
       {std::as_bytes(std::span(&summary.tolerance, 1)), std::as_bytes(std::span(summary.ranges)),
        std::as_bytes(std::span(summary.weights))}) {
    bytes.insert(bytes.end(), part.begin(), part.end());
  }
  return bytes;
}

Result<Summary> decode(std::span<const std::byte> bytes, const Signature& signature) {
  std::size_t range_count = 0;
  for (const Input& input : signature.inputs) {
    range_count += input.kind == InputKind::Vector ? element_count(input.shape) : 0;
  }
  const std::size_t fixed = sizeof(Summary::tolerance) + range_count * sizeof(Range);
  if (bytes.size() < fixed || (bytes.size() - fixed) % sizeof(WeightStatistics) != 0) {
    return invalid_bundle("the summary: expected %zu bytes and %zu for each weight, got %zu", fixed,
                          sizeof(WeightStatistics), bytes.size());
  }
  Summary summary;
  summary.ranges.resize(range_count);
  summary.weights.resize((bytes.size() - fixed) / sizeof(WeightStatistics));
  for (const auto part : {std::as_writable_bytes(std::span(&summary.tolerance, 1)),
                          std::as_writable_bytes(std::span(summary.ranges)),
                          std::as_writable_bytes(std::span(summary.weights))}) {
    std::copy_n(bytes.begin(), part.size(), part.begin());
    bytes = bytes.subspan(part.size());
  }
  return summary;
}

Result<Skeleton> unpack(const compiler::BundleFile& file) {
  BundleContents contents = file.contents;
  std::span<const MetadataEntry>& metadata = contents.signature.metadata;
  if (metadata.empty() || std::string_view(metadata.back().key) != kMark.key) {
    return invalid_argument("expected a skeleton from `actuon-kit strip`, got an ordinary bundle");
  }
  metadata = metadata.first(metadata.size() - 1);
  const char* task = nullptr;
  if (!metadata.empty() && std::string_view(metadata.back().key) == kTaskKey) {
    task = metadata.back().value;
    metadata = metadata.first(metadata.size() - 1);
  }
  ACTUON_ASSIGN(Summary summary, decode(contents.constants.back(), contents.signature));
  contents.constants.pop_back();

  struct Storage {
    std::shared_ptr<void> file;
    std::vector<Buffer> buffers;
  };
  const auto storage = std::make_shared<Storage>(
      Storage{file.storage, {contents.buffers.begin(), contents.buffers.end() - 1}});
  std::vector<Buffer>& buffers = storage->buffers;
  for (const WeightStatistics& weight : summary.weights) {
    if (weight.buffer >= buffers.size() || buffers[weight.buffer].kind != BufferKind::State ||
        buffers[weight.buffer].type != DType::F32) {
      return invalid_bundle("the summary names buffer %u, which is not a missing weight",
                            weight.buffer);
    }
    buffers[weight.buffer].kind = BufferKind::Constant;
  }
  contents.buffers = buffers;
  return Skeleton{std::move(contents), std::move(summary), storage, task};
}

}  // namespace

Status write_skeleton(const BundleContents& bundle, const std::string& path) {
  if (bundle.tests.cases.empty()) {
    return invalid_argument("expected a bundle with test cases, which give the inputs' ranges");
  }
  const Summary summary = summarise(bundle);
  BundleContents skeleton = bundle;
  skeleton.tests = {};

  std::vector<Buffer> buffers(bundle.buffers.begin(), bundle.buffers.end());
  for (const WeightStatistics& weight : summary.weights) {
    buffers[weight.buffer].kind = BufferKind::State;
    skeleton.constants[weight.buffer] = {};
  }
  const std::vector<std::byte> encoded = encode(summary);
  buffers.push_back({BufferKind::Constant, DType::U8, static_cast<std::int64_t>(encoded.size())});
  skeleton.constants.emplace_back(encoded);
  skeleton.buffers = buffers;

  std::vector<MetadataEntry> metadata(bundle.signature.metadata.begin(),
                                      bundle.signature.metadata.end());
  if (const char* task = any_task_of(bundle.signature, bundle.tests)) {
    metadata.push_back({kTaskKey, task});
  }
  metadata.push_back(kMark);
  skeleton.signature.metadata = metadata;
  return compiler::write_bundle(skeleton, path);
}

Result<Skeleton> read_skeleton(const std::string& path) {
  ACTUON_ASSIGN(const compiler::BundleFile file, compiler::read_bundle(path));
  Result<Skeleton> skeleton = unpack(file);
  ACTUON_TRY(skeleton.status().within("%s", path.c_str()));
  return skeleton;
}

}  // namespace actuon::kit
