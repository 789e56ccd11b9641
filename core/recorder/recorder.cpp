#include "core/recorder/recorder.h"

#include <actuon.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "core/bundle/checksum.h"
#include "core/recorder/extents.h"
#include "core/runtime/model.h"

namespace actuon {
namespace {

constexpr std::size_t kMaxRecordingBytes = std::size_t{1} << 46;

template <std::size_t Capacity>
void set_text(std::array<char, Capacity>& field, std::string_view text) {
  std::copy_n(text.begin(), std::min(text.size(), Capacity - 1), field.begin());
}

std::uint64_t kernels_id_of(const Model& model) {
  Checksum checksum;
  std::size_t step = 0;
  for (const Method& method : model.bundle().program.methods()) {
    for (const std::size_t end = step + method.steps.size(); step < end; ++step) {
      const char* candidate = model.loaded().served_by(step);
      checksum.add(std::as_bytes(std::span(candidate, std::strlen(candidate) + 1)));
    }
  }
  return checksum.value();
}

std::size_t description_bytes(const Model& model) {
  return sizeof(StoredDescription) + model.control().joints.size() * sizeof(StoredGuard);
}

/// The most that one chunk writes: with supplied draws, guidance and the longest task, after a
/// reset, and with all its ticks.
std::size_t bytes_per_chunk(const Bundle& bundle, const ControlSettings& control) {
  const Extents extents = Extents::of(bundle, control);
  const std::size_t guidance =
      extents.previous_values == 0
          ? 0
          : sizeof(StoredGuidance) + extents.previous_values * sizeof(float);
  const std::size_t start = guidance + sizeof(StoredChunkStart) + extents.carried_bytes +
                            (extents.joints + extents.draw_values) * sizeof(float) +
                            extents.window_bytes + max_text_bytes(bundle);
  const std::size_t tick =
      sizeof(StoredTick) + (2 * extents.joints + extents.pose_values) * sizeof(float);
  // A chunk that takes more ticks than it has actions is of no use.
  const std::size_t ticks =
      control.asynchronous ? bundle.signature.chunk_length : bundle.schedule.actions_per_chunk;
  return record_bytes(sizeof(std::uint64_t)) + record_bytes(start) +
         record_bytes(extents.chunk_values * sizeof(float)) + ticks * record_bytes(tick);
}

}  // namespace

StoredDescription description_of(const Model& model) {
  const ControlSettings& control = model.control();
  StoredDescription description{.kernels_id = kernels_id_of(model),
                                .tick_ns = control.tick_ns,
                                .max_observation_age_ns = control.max_observation_age_ns,
                                .timeout_ns = control.timeout_ns,
                                .asynchronous = control.asynchronous ? 1U : 0U,
                                .lead_ticks = control.lead_ticks,
                                .max_hold_ticks = control.max_hold_ticks,
                                .pose_input = static_cast<std::uint32_t>(
                                    control.pose_input.value_or(StoredDescription::kNoPose))};
  const DeviceReport report = model.loaded().report();
  set_text(description.content_id, model.bundle().content_id.data());
  set_text(description.plan_id, report.plan_id);
  set_text(description.backend, model.backend().name());
  set_text(description.runtime_version, actuon_version());
  set_text(description.device, report.name);
  return description;
}

Result<std::size_t> Recorder::bytes_for(const Model& model, std::size_t chunks) {
  const Bundle& bundle = model.bundle();
  ACTUON_TRY(check_recordable(bundle));
  const std::size_t each = bytes_per_chunk(bundle, model.control());
  if (chunks == 0 || chunks > kMaxRecordingBytes / each) {
    return invalid_argument("chunks: expected 1 to %zu, got %zu", kMaxRecordingBytes / each,
                            chunks);
  }
  // One more may be half written or in flight, and an ensemble's action needs each chunk that
  // predicted it.
  const std::size_t spare =
      bundle.schedule.playback == Playback::Ensemble ? bundle.signature.chunk_length : 1;
  return sizeof(RingHeader) + description_bytes(model) + (chunks + spare) * each +
         record_bytes(sizeof(std::uint32_t) + Status::kMessageCapacity);
}

Status Recorder::check(const Model& model, std::span<const std::byte> memory, bool overwrite) {
  if (reinterpret_cast<std::uintptr_t>(memory.data()) % kRecordAlignment != 0) {
    return invalid_argument("memory: expected an address that is a multiple of %zu, got %p",
                            kRecordAlignment, static_cast<const void*>(memory.data()));
  }
  ACTUON_ASSIGN(const std::size_t least, bytes_for(model, 1));
  if (memory.size() < least) {
    return {Code::OutOfMemory, "a recording of one chunk needs %zu bytes, but the memory has %zu",
            least, memory.size()};
  }
  if (!overwrite && starts_with_recording_magic(memory)) {
    return {Code::InvalidState,
            "the memory holds a recording; keep it elsewhere, or pass ACTUON_RECORD_OVERWRITE"};
  }
  return ok();
}

Recorder::Recorder(const Model& model, const Guard& guard, std::span<std::byte> memory)
    : guard_(guard), ring_(memory, description_bytes(model)) {
  std::byte* next = ring_.description().data();
  const auto append = [&next](std::span<const std::byte> bytes) {
    next = std::copy(bytes.begin(), bytes.end(), next);
  };
  append(bytes_in(description_of(model)));
  for (const JointGuard& joint : model.control().joints) {
    append(bytes_in(StoredGuard{static_cast<std::uint32_t>(joint.kind), joint.pose_index,
                                joint.minimum, joint.maximum, joint.max_change}));
  }
  ring_.publish();
}

void Recorder::on_reset(std::uint64_t seed) {
  write(RecordKind::Reset, {bytes_in(seed)});
}

void Recorder::on_chunk_start(const ChunkStart& start) {
  const auto& [supplied, task, guidance, hints] = start.conditions;  // Tests are not recorded.
  const StoredChunkStart stored{.seed = start.seed,
                                .number = start.number,
                                .guard_tick = guard_.fresh_tick().value_or(0),
                                .guard_values = guard_.action().size(),
                                .draw_values = supplied.size(),
                                .carried_bytes = start.carried.size(),
                                .task_bytes = task.size()};
  const StoredGuidance stored_guidance{
      .previous_values = guidance.previous.size(),
      .delay = guidance.delay,
      .schedule = static_cast<std::uint32_t>(guidance.settings.schedule),
      .horizon = guidance.settings.horizon,
      .max_weight = guidance.settings.max_weight};
  const bool guided = !guidance.previous.empty();
  write(guided ? RecordKind::GuidedChunkStart : RecordKind::ChunkStart,
        {guided ? bytes_in(stored_guidance) : std::span<const std::byte>(),
         std::as_bytes(guidance.previous), bytes_in(stored), std::as_bytes(guard_.action()),
         std::as_bytes(supplied), start.carried},
        start.windows, task);
}

void Recorder::on_chunk_end(std::span<const float> chunk) {
  write(RecordKind::ChunkEnd, {std::as_bytes(chunk)});
}

void Recorder::on_tick(const TickReport& report) {
  const StoredTick stored{.tick = report.instant.tick,
                          .now_ns = report.instant.now_ns,
                          .freshness = static_cast<std::uint8_t>(report.outcome.freshness),
                          .started_chunk = report.outcome.started_chunk,
                          .handed_over = report.outcome.handed_over,
                          .lapse = static_cast<std::uint8_t>(report.lapse),
                          .clamped_joints = report.outcome.clamped_joints};
  write(RecordKind::Tick, {bytes_in(stored), std::as_bytes(report.raw),
                           std::as_bytes(report.action), std::as_bytes(report.pose)});
}

void Recorder::on_prediction() {
  write(RecordKind::Prediction, {});
}

void Recorder::on_fault(const Status& fault) {
  const auto code = static_cast<std::uint32_t>(fault.code());
  const std::span message(fault.message(), std::strlen(fault.message()));
  write(RecordKind::Fault, {bytes_in(code), std::as_bytes(message)});
}

void Recorder::write(RecordKind kind, std::initializer_list<std::span<const std::byte>> pieces,
                     std::span<const InputRows> windows, std::string_view task) {
  std::size_t bytes = task.size();
  for (const std::span<const std::byte> piece : pieces) {
    bytes += piece.size();
  }
  for (const InputRows& window : windows) {
    bytes += window.bytes();
  }
  ring_.start(static_cast<std::uint64_t>(kind), bytes);
  for (const std::span<const std::byte> piece : pieces) {
    ring_.add(piece);
  }
  for (const InputRows& window : windows) {
    for (const InputPlane& plane : window.planes()) {
      for (std::size_t row = 0; row < plane.rows; ++row) {
        ring_.add({plane.data + row * plane.pitch, window.row_bytes});
      }
    }
  }
  ring_.add(std::as_bytes(std::span(task)));
  ring_.commit();
}

}  // namespace actuon
