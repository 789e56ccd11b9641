// What a bundle says about a policy beside its program. These structs refer to strings and arrays
// that they do not own. Enumerators are stored in bundles: append only.
#pragma once

#include <cstdint>
#include <span>

#include "core/program/program.h"

namespace actuon {

enum class InputKind : std::uint8_t { Vector, Image };
enum class PixelFormat : std::uint8_t { None, Rgb8, Bgr8, Gray8, Yuyv, Nv12 };

constexpr std::uint32_t kMaxHistory = 1024;

/// One feature of an observation. Its buffer holds its last `history` ticks densely, oldest first.
struct Input {
  const char* name = "";  ///< LeRobot's: "observation.images.front".
  InputKind kind = InputKind::Vector;
  PixelFormat format = PixelFormat::None;
  Dims shape;  ///< Of float32 for a vector; [rows, width, channels] of uint8 for an image.
  BufferId buffer = kNoBuffer;
  std::uint32_t history = 1;
  std::span<const char* const> names;  ///< Of each element of a vector with one axis, or none.

  DType type() const { return kind == InputKind::Image ? DType::U8 : DType::F32; }
  std::size_t tick_bytes() const { return element_count(shape) * size_of(type()); }
};

/// One random array, as LeRobot draws it.
struct Draw {
  Distribution distribution = Distribution::Normal;
  Dims shape;
  std::int32_t bound = 0;  ///< Integers are below it. 0 for the other distributions.
};

inline std::size_t value_count(std::span<const Draw> draws) {
  std::size_t count = 0;
  for (const Draw& draw : draws) {
    count += element_count(draw.shape);
  }
  return count;
}

/// A float32 tensor that a chunk leaves in `output`, and the next finds in `input`. The first chunk
/// of an episode finds zeros.
struct Carried {
  const char* name = "";
  BufferId input = kNoBuffer;
  BufferId output = kNoBuffer;
};

enum class JointKind : std::uint8_t { Unknown, Position, Velocity };

/// One column of the action. An empty string or a NaN means "unknown".
struct Joint {
  const char* name = "";
  const char* unit = "";
  JointKind kind = JointKind::Unknown;
  float minimum = __builtin_nanf("");  ///< Over the training data, in robot units.
  float maximum = __builtin_nanf("");
  float spread = 1;  ///< Robot units per normalised unit; errors are divided by it. Positive.
};

struct MetadataEntry {
  const char* key = "";
  const char* value = "";
};

/// Where the program reads the tokens that the bundle's text section makes of a task.
struct PromptInputs {
  BufferId tokens = kNoBuffer;  ///< Int32, with padding.
  BufferId mask = kNoBuffer;    ///< Float32, as many: 1 for a token, and 0 for padding.

  bool present() const { return tokens != kNoBuffer; }
};

/// How the pull toward the previous chunk fades between the hand-over and the horizon.
enum class GuidanceSchedule : std::uint8_t { Zeros, Ones, Linear, Exponential };
constexpr int kGuidanceScheduleCount = 4;

/// LeRobot's `RTCConfig`, with its defaults.
struct GuidanceSettings {
  GuidanceSchedule schedule = GuidanceSchedule::Linear;
  std::uint32_t horizon = 10;  ///< Actions from this one on are free.
  float max_weight = 10;
};

/// Where the program reads what real-time chunking needs. All are float32.
struct GuidanceInputs {
  BufferId previous = kNoBuffer;    ///< [chunk_length, joints], in robot units.
  BufferId weights = kNoBuffer;     ///< [chunk_length]. Zeros leave a chunk unguided.
  BufferId max_weight = kNoBuffer;  ///< One value.
  GuidanceSettings defaults;        ///< The checkpoint's.

  bool present() const { return previous != kNoBuffer; }
};

/// How a program says that it has no chunk to give, and why.
struct Checks {
  /// A float32 output, with a value for each reason. A chunk stands only if all are 0.
  BufferId buffer = kNoBuffer;
  std::span<const char* const> reasons;

  bool present() const { return buffer != kNoBuffer; }
};

struct Signature {
  const char* policy = "";      ///< LeRobot's policy type.
  const char* robot_type = "";  ///< Empty if unknown.
  float frame_rate = 0;         ///< Ticks per second; 0 if unknown.
  std::span<const Input> inputs;
  std::span<const Joint> joints;
  std::uint32_t chunk_length = 0;
  /// The output buffer of the chunk: [chunk_length, joints] of float32, in robot units.
  BufferId chunk_buffer = kNoBuffer;
  std::span<const MetadataEntry> metadata;
  std::span<const Draw> draws;  ///< Those of one chunk, in LeRobot's order.
  /// If there are draws, the input buffers of `Random`'s key, and of the float32 values that a
  /// caller supplies, one draw after another.
  BufferId key_buffer = kNoBuffer;
  BufferId draws_buffer = kNoBuffer;
  std::span<const Carried> carried;
  PromptInputs prompt;
  const char* fixed_task = nullptr;  ///< If set, the one task that the bundle takes.
  GuidanceInputs guidance;
  Checks checks;
  /// A float32 input that is all zeros, except in a test call with hints. By those, a program
  /// settles a near-tie as PyTorch did.
  BufferId hints_buffer = kNoBuffer;
};

enum class Trigger : std::uint8_t {
  Reset,
  Tick,
  FirstChunk,
  Chunk,
  Prompt,  ///< A chunk whose prompt is not that of the last since the reset, or is the first.
};

struct ScheduleEntry {
  Trigger trigger = Trigger::Chunk;
  MethodId method = 0;
  /// If set, the method runs again while it leaves 0 in this output of one float32, up to
  /// `most_runs` in all. A backend may run on before it looks, though not past `most_runs`, so a
  /// run after the last that counts must keep the flag set, and keep what other methods read.
  BufferId until = kNoBuffer;
  std::uint32_t most_runs = 1;

  bool repeats() const { return until != kNoBuffer; }
};

enum class Playback : std::uint8_t {
  Queue,     ///< Play the first `actions_per_chunk` actions, then compute the next chunk.
  Ensemble,  ///< Compute a chunk each tick, and average all that predict the present tick.
};

struct Schedule {
  std::span<const ScheduleEntry> entries;  ///< Those that are due run in this order.
  Playback playback = Playback::Queue;
  std::uint32_t actions_per_chunk = 1;
  /// The i-th oldest prediction of a tick weighs `exp(-ensemble_coefficient * i)`.
  float ensemble_coefficient = 0;
  /// If not 0, an episode's first chunk plays this many, which is below `actions_per_chunk`.
  std::uint32_t actions_in_first_chunk = 0;
};

enum class CallKind : std::uint8_t { Step, PredictChunk };

struct TestCall {
  CallKind kind = CallKind::Step;
  std::span<const std::uint32_t> inputs;  ///< For each input of the signature, an index of `blobs`.
  std::span<const float> expected;        ///< PyTorch's action or chunk, in robot units.
  std::span<const float> draws;           ///< The values of every draw in order, or none.
  const char* task = nullptr;             ///< If set, it is the task from this call on.
  std::span<const float> previous;        ///< The actions that guide a `PredictChunk`, or none.
  std::uint32_t delay = 0;
  std::span<const float> hints;  ///< For a chunk that it computes, or none.
};

/// Calls that follow a reset.
struct TestCase {
  const char* name = "";
  std::uint64_t seed = 0;
  float tolerance = 0;  ///< Of each value, in normalised units.
  std::span<const TestCall> calls;
};

struct TestCases {
  std::span<const std::span<const std::byte>> blobs;  ///< Each one tick of one input.
  std::span<const TestCase> cases;
};

}  // namespace actuon
