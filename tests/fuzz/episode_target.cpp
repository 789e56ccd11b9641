// Reads a safetensors file as the episode of a policy with a state and a camera.
#include "tests/fuzz/support.h"
#include "tools/cli/episode.h"

namespace actuon::fuzz {
namespace {

constexpr actuon_feature kInputs[] = {{sizeof(actuon_feature),
                                       "observation.state",
                                       ACTUON_VECTOR,
                                       ACTUON_FLOAT32,
                                       ACTUON_NO_PIXELS,
                                       1,
                                       {2}},
                                      {sizeof(actuon_feature),
                                       "observation.image",
                                       ACTUON_IMAGE,
                                       ACTUON_UINT8,
                                       ACTUON_NV12,
                                       3,
                                       {3, 2, 1}}};

Bytes file_of(std::span<const std::byte> header, std::span<const std::byte> data) {
  Bytes file;
  append_value(file, std::uint64_t{header.size()});
  append(file, header);
  append(file, data);
  return file;
}

bool run(std::span<const std::byte> input) {
  const MemoryFile file(input);
  const Result<cli::Episode> episode = cli::Episode::open(file.path(), kInputs);
  if (!accepted(episode.status())) {
    return false;
  }
  cli::Observation observation(kInputs);
  for (std::uint64_t tick = 0; tick < episode.value().ticks(); ++tick) {
    const Status status = episode.value().read(tick, observation);
    require(status.ok(), "every tick of an open episode is in its file", status.message());
  }
  return true;
}

std::vector<Bytes> seeds() {
  constexpr std::string_view kOneTick =
      R"({"observation.state":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},)"
      R"("observation.image":{"dtype":"U8","shape":[1,3,2,1],"data_offsets":[8,14]}})";
  constexpr std::string_view kWithMore =
      R"({"__metadata__":{"task":"caf\u00e9","fps":[3e1,-1,true,null]},)"
      R"("observation.image":{"dtype":"U8","shape":[2,3,2],"data_offsets":[0,12]},)"
      R"("observation.state":{"dtype":"F32","shape":[2,2],"data_offsets":[12,28]},)"
      R"("empty":{"dtype":"I64","shape":[4294967296,0],"data_offsets":[28,28]},)"
      R"("action":{"dtype":"F8_E4M3","shape":[],"data_offsets":[28,29]}})";
  return {file_of(bytes_of(kOneTick), Bytes(14)), file_of(bytes_of(kWithMore), Bytes(29))};
}

/// Mostly it keeps the header's length right.
void mutate(Bytes& input, std::uint64_t seed, const MutateBytes& mutate_bytes) {
  Dice dice(seed);
  if (dice.one_in(8)) {
    mutate_bytes(input, input.size() + 64);
    return;
  }
  std::span<const std::byte> data = input;
  const auto length = take_value<std::uint64_t>(data);
  Bytes header;
  append(header, take(data, length));
  mutate_bytes(header, header.size() + 64);
  input = file_of(header, data);
}

}  // namespace

const Target episode_target{"episode", run, seeds, mutate};

}  // namespace actuon::fuzz
