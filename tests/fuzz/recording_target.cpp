// Replays a flight recording, after making its checksums match.
#include "core/recorder/replay.h"
#include "tests/fuzz/bundle/seeds.h"
#include "tests/fuzz/robot.h"

namespace actuon::fuzz {
namespace {

void open(Robot& robot, const actuon_control* control) {
  static const Bytes bundle = seal(complete_policy());
  actuon_options options = ACTUON_INIT(actuon_options);
  options.backend = actuon_backend_reference();
  options.control = control;
  require(robot.open(bundle, options), "the recorded policy opens");
}

/// It sums the records that lie before the ring's end, and leaves any that wrap.
void reseal(Bytes& file) {
  std::span<const std::byte> rest = file;
  auto header = take_value<RingHeader>(rest);
  if (file.size() < sizeof(header) || header.ring_bytes == 0) {
    return;
  }
  header.checksum = checksum_of(header, take(rest, header.description_bytes));
  std::memcpy(file.data(), &header, sizeof(header));
  take(rest, header.begin % header.ring_bytes);
  for (std::uint64_t position = header.begin; position < header.end;) {
    std::span<const std::byte> ahead = rest;
    const std::uint64_t payload_bytes = take_value<RecordHeader>(ahead).payload_bytes;
    if (payload_bytes > rest.size() || record_bytes(payload_bytes) > rest.size()) {
      return;
    }
    const std::span<const std::byte> record = take(rest, record_bytes(payload_bytes));
    const std::uint64_t checksum = checksum_of(position, record);
    std::memcpy(&file[record.data() - file.data()], &checksum, sizeof(checksum));
    position += record.size();
  }
}

bool run(std::span<const std::byte> input) {
  Bytes sealed(input.begin(), input.end());
  reseal(sealed);
  const MemoryFile file(sealed);
  Recording recording;
  if (!accepted(recording.open(file.path()))) {
    return false;
  }
  Robot robot;
  open(robot, nullptr);
  const auto& slot = *reinterpret_cast<const PolicySlot*>(robot.policy());
  return accepted(replay(recording, slot, 1e-3).status());
}

Bytes record(const actuon_control* control) {
  Bytes ring;
  Robot robot;
  open(robot, control);
  std::size_t bytes = 0;
  actuon_error error{};
  require(actuon_recording_bytes(robot.model(), 3, &bytes, &error) == ACTUON_OK,
          "a ring has a size", error.message);
  ring.resize(bytes);
  require(actuon_record(robot.policy(), ring.data(), bytes, 0, &error) == ACTUON_OK && robot.play(),
          "a flight is recorded", error.message);
  return ring;
}

std::vector<Bytes> seeds() {
  constexpr float kLimit = 0.25f;
  actuon_guards guards = ACTUON_INIT(actuon_guards);
  guards.maximum = guards.max_change = &kLimit;
  guards.maximum_count = guards.max_change_count = ACTUON_EVERY_JOINT;
  actuon_control guarded = ACTUON_INIT(actuon_control);
  guarded.guards = &guards;
  guarded.max_hold_ticks = 2;
  return {record(nullptr), record(&guarded)};
}

}  // namespace

const Target recording_target{"recording", run, seeds};

}  // namespace actuon::fuzz
