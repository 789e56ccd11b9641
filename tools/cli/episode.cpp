#include "tools/cli/episode.h"

#include <algorithm>
#include <cinttypes>

#include "tools/cli/text.h"

namespace actuon::cli {
namespace {

constexpr auto kNameOf = [](const auto& named) { return named.name; };
constexpr auto kDigitsOf = [](auto number) { return std::to_string(number); };

Status check_names(const SafetensorsReader& file, std::span<const actuon_feature> inputs) {
  if (inputs.empty()) {
    return unsupported("the policy has no inputs, so an episode cannot give it ticks");
  }
  for (const actuon_feature& input : inputs) {
    if (file.find(input.name) == nullptr) {
      return invalid_argument(
          "%s is missing; the file holds %s", input.name,
          file.tensors().empty() ? "no tensors" : join(file.tensors(), kNameOf).c_str());
    }
  }
  for (const StoredTensor& tensor : file.tensors()) {
    const auto reads_it = [&](const actuon_feature& input) { return tensor.name == input.name; };
    if (tensor.name.starts_with("observation.") &&
        std::none_of(inputs.begin(), inputs.end(), reads_it)) {
      return invalid_argument("%s is not an input of this policy, which reads %s",
                              tensor.name.c_str(), join(inputs, kNameOf).c_str());
    }
  }
  return ok();
}

Status check_tensor(const StoredTensor& tensor, const actuon_feature& input) {
  const bool is_image = input.kind == ACTUON_IMAGE;
  const char* dtype = is_image ? "uint8" : "float32";
  if (tensor.dtype != dtype) {
    return invalid_argument("%s: expected %s, got %s%s", input.name, dtype, tensor.dtype.c_str(),
                            is_image ? "; give the camera's raw pixels, from 0 to 255" : "");
  }
  const std::vector<std::uint64_t> shape(input.shape, input.shape + input.rank);
  const auto has_ticks_of = [&](std::span<const std::uint64_t> tick) {
    return !tensor.shape.empty() && std::ranges::equal(tick, std::span(tensor.shape).subspan(1));
  };
  // OpenCV's NV12 has no axis of channels.
  if (!has_ticks_of(shape) &&
      !(input.format == ACTUON_NV12 && has_ticks_of(std::span(shape).first(2)))) {
    return invalid_argument(
        "%s: expected shape [ticks, %s]%s, got [%s]%s", input.name, join(shape, kDigitsOf).c_str(),
        is_image ? " (channels last)" : "", join(tensor.shape, kDigitsOf).c_str(),
        is_image ? "; export with --camera to accept another size or format" : "");
  }
  if (tensor.shape.front() == 0) {
    return invalid_argument("%s: expected at least one tick, got none", input.name);
  }
  return ok();
}

}  // namespace

Result<Episode> Episode::open(const std::string& path, std::span<const actuon_feature> inputs) {
  ACTUON_ASSIGN(SafetensorsReader file, SafetensorsReader::open(path));
  ACTUON_TRY(check_names(file, inputs));
  std::vector<StoredTensor> tensors;
  for (const actuon_feature& input : inputs) {
    const StoredTensor& tensor = tensors.emplace_back(*file.find(input.name));
    ACTUON_TRY(check_tensor(tensor, input));
    const StoredTensor& first = tensors.front();
    if (tensor.shape.front() != first.shape.front()) {
      return invalid_argument("%s has %" PRIu64 " ticks, but %s has %" PRIu64, input.name,
                              tensor.shape.front(), first.name.c_str(), first.shape.front());
    }
  }
  return Episode(std::move(file), std::move(tensors));
}

Status Episode::read(std::uint64_t tick, Observation& observation) const {
  for (std::size_t input = 0; input < tensors_.size(); ++input) {
    ACTUON_TRY(file_.read_row(tensors_[input], tick, observation.bytes(input)));
  }
  return ok();
}

}  // namespace actuon::cli
