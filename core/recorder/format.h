// What a flight recording keeps in its ring. These structs are released and never change. The
// format grows by new kinds of record, and by bytes after the description's guards, which readers
// skip.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace actuon {

/// The ring's description, which one `StoredGuard` for each joint follows. Texts end in zeros.
struct StoredDescription {
  static constexpr std::uint32_t kNoPose = UINT32_MAX;

  std::array<char, 40> content_id;
  std::array<char, 24> plan_id;
  std::array<char, 16> backend;
  std::array<char, 32> runtime_version;
  std::array<char, 128> device;
  std::uint64_t kernels_id;  ///< XXH3-64 of the name of each step's candidate, with its zero.
  std::int64_t tick_ns;
  std::int64_t max_observation_age_ns;
  std::int64_t timeout_ns;
  std::uint32_t asynchronous;
  std::uint32_t lead_ticks;
  std::uint32_t max_hold_ticks;
  std::uint32_t pose_input;
};
static_assert(sizeof(StoredDescription) == 288);

struct StoredGuard {
  std::uint32_t kind;  ///< A `JointKind`.
  std::uint32_t pose_index;
  float minimum;
  float maximum;
  float max_change;
  std::uint32_t reserved;
};
static_assert(sizeof(StoredGuard) == 24);

/// A call's records are those of its chunks, and then a `Tick`, a `Prediction` or a `Fault`.
enum class RecordKind : std::uint8_t {
  Reset = 1,             ///< The seed, in 64 bits.
  ChunkStart = 2,        ///< A `StoredChunkStart`.
  ChunkEnd = 3,          ///< The chunk's floats.
  Tick = 4,              ///< A `StoredTick`.
  Prediction = 5,        ///< Nothing.
  Fault = 6,             ///< The `Code`, in 32 bits, and the message.
  GuidedChunkStart = 7,  ///< A `StoredGuidance`.
};

/// A reader skips a kind that it does not know from this one on, and refuses any below it.
constexpr std::uint64_t kFirstOptionalKind = 128;

/// Then, unpadded: the guards' last action, the supplied draws, the carried tensors, each input's
/// window, and the task.
struct StoredChunkStart {
  std::uint64_t seed;
  std::uint64_t number;
  std::uint64_t guard_tick;     ///< When the guards' last action was fresh.
  std::uint64_t guard_values;   ///< 0 if they have none.
  std::uint64_t draw_values;    ///< 0 for draws of our own.
  std::uint64_t carried_bytes;  ///< 0 stands for zeros.
  std::uint64_t task_bytes;     ///< Of UTF-8; 0 for a bundle that has no prompt.
};
static_assert(sizeof(StoredChunkStart) == 56);

/// Then the previous actions, and all that a `ChunkStart` record has. They make one record, so that
/// the ring cannot drop the guidance and keep its chunk.
struct StoredGuidance {
  std::uint64_t previous_values;
  std::uint64_t delay;
  std::uint32_t schedule;  ///< A `GuidanceSchedule`.
  std::uint32_t horizon;
  float max_weight;
  std::uint32_t reserved;
};
static_assert(sizeof(StoredGuidance) == 32);

/// Then the raw action if it is fresh, the guarded action if there is one, and the pose input if
/// the guards have one.
struct StoredTick {
  std::uint64_t tick;
  std::int64_t now_ns;
  std::uint8_t freshness;
  std::uint8_t started_chunk;
  std::uint8_t handed_over;
  std::uint8_t lapse;  ///< A `Lapse`.
  std::uint32_t clamped_joints;
};
static_assert(sizeof(StoredTick) == 24);

}  // namespace actuon
