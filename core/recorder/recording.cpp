#include "core/recorder/recording.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#include "core/bundle/verify.h"

namespace actuon {
namespace {

/// These texts go to a terminal and into JSON.
void make_printable(std::span<char> text) {
  text.back() = '\0';
  for (char* letter = text.data(); *letter != '\0'; ++letter) {
    const auto code = static_cast<unsigned char>(*letter);
    *letter = code >= ' ' && code <= '~' ? *letter : '?';
  }
}

/// Takes a payload apart from the front. Floats come before any array of bytes, so are aligned.
class Fields {
 public:
  explicit Fields(std::span<const std::byte> payload) : rest_(payload) {}

  template <typename Element>
  Result<std::span<const Element>> array(const char* name, std::size_t count) {
    if (count > rest_.size() / sizeof(Element)) {
      return invalid_argument("%s: expected %zu bytes, got %zu", name, count * sizeof(Element),
                              rest_.size());
    }
    const std::span elements(reinterpret_cast<const Element*>(rest_.data()), count);
    rest_ = rest_.subspan(elements.size_bytes());
    return elements;
  }

  /// An array that is either absent or whole.
  template <typename Element>
  Result<std::span<const Element>> optional_array(const char* name, std::size_t count,
                                                  std::size_t whole) {
    if (count != 0 && count != whole) {
      return invalid_argument("%s: expected a count of 0 or %zu, got %zu", name, whole, count);
    }
    return array<Element>(name, count);
  }

  template <typename Struct>
  Result<Struct> value(const char* name) {
    ACTUON_ASSIGN(const auto bytes, array<std::byte>(name, sizeof(Struct)));
    Struct result{};
    std::memcpy(&result, bytes.data(), sizeof(result));
    return result;
  }

  std::size_t remaining() const { return rest_.size(); }

 private:
  std::span<const std::byte> rest_;
};

Result<Guidance> decode_guidance(Fields& fields, const Extents& extents) {
  ACTUON_ASSIGN(const auto stored, fields.value<StoredGuidance>("a chunk's guidance"));
  if (stored.previous_values > extents.previous_values ||
      stored.previous_values % extents.joints != 0) {
    return invalid_argument(
        "the previous chunk: expected whole actions, of up to %zu values in all; got %" PRIu64,
        extents.previous_values, stored.previous_values);
  }
  const GuidanceSettings settings{static_cast<GuidanceSchedule>(stored.schedule), stored.horizon,
                                  stored.max_weight};
  if (stored.schedule >= kGuidanceScheduleCount || !verify_guidance(settings).ok()) {
    return invalid_argument("no guidance has the schedule %u and the greatest weight %g",
                            stored.schedule, stored.max_weight);
  }
  ACTUON_ASSIGN(const auto previous,
                fields.array<float>("the previous chunk", stored.previous_values));
  return Guidance{previous, stored.delay, settings};
}

Result<Event> decode_start(Fields& fields, const Extents& extents, const Guidance& guidance) {
  ACTUON_ASSIGN(const auto stored, fields.value<StoredChunkStart>("a chunk's start"));
  RecordedStart start{stored.seed, stored.number, stored.guard_tick};
  ACTUON_ASSIGN(start.guard_action, fields.optional_array<float>(
                                        "the last action", stored.guard_values, extents.joints));
  ACTUON_ASSIGN(start.supplied,
                fields.optional_array<float>("the draws", stored.draw_values, extents.draw_values));
  ACTUON_ASSIGN(start.carried,
                fields.optional_array<std::byte>("the carried tensors", stored.carried_bytes,
                                                 extents.carried_bytes));
  ACTUON_ASSIGN(start.windows, fields.array<std::byte>("the inputs", extents.window_bytes));
  ACTUON_ASSIGN(const auto task, fields.array<char>("the task", stored.task_bytes));
  start.task = {task.data(), task.size()};
  start.guidance = guidance;
  return Event(start);
}

Result<Event> decode_tick(Fields& fields, const Extents& extents) {
  ACTUON_ASSIGN(const auto stored, fields.value<StoredTick>("a tick"));
  const auto freshness = static_cast<Freshness>(stored.freshness);
  if (freshness > Freshness::Held || stored.started_chunk > 1 || stored.handed_over > 1) {
    return invalid_argument("no tick has the freshness %u and the flags %u and %u",
                            stored.freshness, stored.started_chunk, stored.handed_over);
  }
  const auto lapse = static_cast<Lapse>(stored.lapse);
  if (lapse > Lapse::Stopped) {
    return invalid_argument("no tick has the lapse %u", stored.lapse);
  }
  TickReport report{.instant = {stored.tick, stored.now_ns},
                    .outcome = {freshness, stored.started_chunk != 0, stored.handed_over != 0,
                                stored.clamped_joints},
                    .lapse = lapse};
  const std::size_t raw_values = freshness == Freshness::Fresh ? extents.joints : 0;
  const std::size_t action_values = freshness != Freshness::None ? extents.joints : 0;
  ACTUON_ASSIGN(report.raw, fields.array<float>("the raw action", raw_values));
  ACTUON_ASSIGN(report.action, fields.array<float>("the guarded action", action_values));
  ACTUON_ASSIGN(report.pose, fields.array<float>("the pose", extents.pose_values));
  return Event(report);
}

Result<Event> decode_fault(Fields& fields) {
  ACTUON_ASSIGN(const auto code, fields.value<std::uint32_t>("a fault"));
  if (code == 0 || code > UINT8_MAX) {
    return invalid_argument("no fault has the status %u", code);
  }
  std::array<char, Status::kMessageCapacity> message{};
  ACTUON_ASSIGN(const auto text,
                fields.array<char>("a message", std::min(fields.remaining(), message.size())));
  std::copy(text.begin(), text.end(), message.begin());
  make_printable(message);
  return Event(RecordedFault{Status(static_cast<Code>(code), "%s", message.data())});
}

Result<Event> decode_fields(std::uint64_t kind, Fields& fields, const Extents& extents) {
  switch (static_cast<RecordKind>(kind)) {
    case RecordKind::Reset: {
      ACTUON_ASSIGN(const auto seed, fields.value<std::uint64_t>("a seed"));
      return Event(RecordedReset{seed});
    }
    case RecordKind::ChunkStart:
      return decode_start(fields, extents, {});
    case RecordKind::GuidedChunkStart: {
      ACTUON_ASSIGN(const Guidance guidance, decode_guidance(fields, extents));
      return decode_start(fields, extents, guidance);
    }
    case RecordKind::ChunkEnd: {
      ACTUON_ASSIGN(const auto values, fields.array<float>("a chunk", extents.chunk_values));
      return Event(RecordedChunk{values});
    }
    case RecordKind::Tick:
      return decode_tick(fields, extents);
    case RecordKind::Prediction:
      return Event(RecordedPrediction());
    case RecordKind::Fault:
      return decode_fault(fields);
  }
  return unsupported("it has a record of kind %" PRIu64 ", which needs a newer Actuon", kind);
}

Status check_mode(const StoredDescription& description, const Bundle& bundle) {
  const std::uint32_t length = bundle.signature.chunk_length;
  if (description.asynchronous > (bundle.schedule.playback == Playback::Queue ? 1 : 0)) {
    return invalid_argument("this policy has no mode %u", description.asynchronous);
  }
  if (description.asynchronous != 0 &&
      (description.lead_ticks == 0 || description.lead_ticks >= length)) {
    return invalid_argument("expected a lead of 1 to %u ticks, got %u", length - 1,
                            description.lead_ticks);
  }
  const std::span<const Input> inputs = bundle.signature.inputs;
  const std::uint32_t pose = description.pose_input;
  if (pose != StoredDescription::kNoPose &&
      (pose >= inputs.size() || inputs[pose].kind != InputKind::Vector)) {
    return invalid_argument("the pose is input %u, which is no vector of the bundle's", pose);
  }
  return ok();
}

Result<JointGuard> guard_of(const StoredGuard& stored, std::size_t pose_values) {
  if (stored.kind > static_cast<std::uint32_t>(JointKind::Velocity)) {
    return invalid_argument("no joint has the kind %u", stored.kind);
  }
  const JointGuard guard{static_cast<JointKind>(stored.kind), stored.minimum, stored.maximum,
                         stored.max_change, stored.pose_index};
  if (!(guard.minimum <= guard.maximum) || !(guard.max_change >= 0)) {
    return invalid_argument("no guard has the limits %g and %g, and a largest change of %g",
                            guard.minimum, guard.maximum, guard.max_change);
  }
  if (guard.kind == JointKind::Position && guard.max_change != kNoLimit &&
      guard.pose_index >= pose_values) {
    return invalid_argument("its pose is value %u of %zu", guard.pose_index, pose_values);
  }
  return guard;
}

}  // namespace

Result<Event> decode(const Record& record, const Extents& extents) {
  if (record.kind >= kFirstOptionalKind) {
    return Event(SkippedRecord());
  }
  Fields fields(record.payload);
  Result<Event> event = decode_fields(record.kind, fields, extents);
  if (event.ok() && fields.remaining() != 0) {
    event = invalid_argument("%zu bytes are left over", fields.remaining());
  }
  if (event.status().code() == Code::InvalidArgument) {
    return damaged(event.status().within("the record at position %" PRIu64, record.position));
  }
  return event;
}

Status Recording::open(const char* path) {
  ACTUON_TRY(ring_.open(path).within("%s", path));
  return damaged(read_description()).within("%s", path);
}

Status Recording::read_description() {
  ACTUON_ASSIGN(description_,
                Fields(ring_.description()).value<StoredDescription>("the description"));
  make_printable(description_.content_id);
  make_printable(description_.plan_id);
  make_printable(description_.backend);
  make_printable(description_.runtime_version);
  make_printable(description_.device);
  return ok();
}

Status Recording::check_bundle(const char* content_id) const {
  if (std::strcmp(description_.content_id.data(), content_id) != 0) {
    return {Code::CheckFailed, "it was recorded with the bundle %s, and this one is %s",
            description_.content_id.data(), content_id};
  }
  return ok();
}

Result<ControlSettings> Recording::control_for(const Bundle& bundle, Arena& arena) const {
  ACTUON_TRY(check_bundle(bundle.content_id.data()));
  ACTUON_TRY(check_recordable(bundle));
  ACTUON_TRY(damaged(check_mode(description_, bundle)));
  ControlSettings control{.asynchronous = description_.asynchronous != 0,
                          .threaded = false,
                          .lead_ticks = description_.lead_ticks,
                          .max_hold_ticks = description_.max_hold_ticks,
                          .timeout_ns = INT64_MAX};
  if (description_.pose_input != StoredDescription::kNoPose) {
    control.pose_input = description_.pose_input;
  }
  ACTUON_ASSIGN(const auto guards, arena.allocate<JointGuard>(bundle.signature.joints.size()));
  ACTUON_TRY(damaged(read_guards(Extents::of(bundle, control).pose_values, guards)));
  control.joints = guards;
  return control;
}

Status Recording::read_guards(std::size_t pose_values, std::span<JointGuard> guards) const {
  Fields fields(ring_.description().subspan(sizeof(description_)));
  for (std::size_t joint = 0; joint < guards.size(); ++joint) {
    ACTUON_ASSIGN(const auto stored, fields.value<StoredGuard>("a guard"));
    const Result<JointGuard> guard = guard_of(stored, pose_values);
    ACTUON_TRY(guard.status().within("joint %zu", joint));
    guards[joint] = guard.value();
  }
  return ok();
}

}  // namespace actuon
