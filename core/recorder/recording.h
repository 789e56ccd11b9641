// Reads what `Recorder` wrote, and trusts none of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <variant>

#include "core/memory/arena.h"
#include "core/recorder/extents.h"
#include "core/recorder/format.h"
#include "core/recorder/ring_reader.h"
#include "core/runtime/witness.h"

namespace actuon {

struct RecordedReset {
  std::uint64_t seed = 0;
};

struct RecordedStart {
  std::uint64_t seed = 0;
  std::uint64_t number = 0;
  std::uint64_t guard_tick = 0;
  std::span<const float> guard_action;
  std::span<const float> supplied;
  std::span<const std::byte> carried;
  std::span<const std::byte> windows;  ///< Of each input in turn.
  std::string_view task;
  Guidance guidance;
};

struct RecordedChunk {
  std::span<const float> values;
};

struct RecordedPrediction {};

struct RecordedFault {
  Status status;
};

/// Of an optional kind that this version does not know.
struct SkippedRecord {};

/// Its spans last as long as the recording.
using Event = std::variant<RecordedReset, RecordedStart, RecordedChunk, TickReport,
                           RecordedPrediction, RecordedFault, SkippedRecord>;

/// Refuses a record whose kind is required and unknown, or whose counts are not those of `extents`.
Result<Event> decode(const Record& record, const Extents& extents);

class Recording {
 public:
  /// A failure names the file.
  Status open(const char* path);

  const RingReader& ring() const { return ring_; }
  /// Its texts are printable ASCII, and end in a zero.
  const StoredDescription& description() const { return description_; }

  Status check_bundle(const char* content_id) const;
  /// The recorded mode and guards, with no thread and no clock. Refuses another bundle.
  Result<ControlSettings> control_for(const Bundle& bundle, Arena& arena) const;

 private:
  Status read_description();
  Status read_guards(std::size_t pose_values, std::span<JointGuard> guards) const;

  RingReader ring_;
  StoredDescription description_{};
};

}  // namespace actuon
