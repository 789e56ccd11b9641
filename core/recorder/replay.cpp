#include "core/recorder/replay.h"

#include <algorithm>
#include <cinttypes>

#include "core/memory/scratch.h"
#include "core/recorder/imposing_executor.h"
#include "core/runtime/controller.h"

namespace actuon {
namespace {

/// Keeps the controller's report of its last tick, whose spans are the controller's own.
struct Listener final : Witness {
  void on_reset(std::uint64_t /*seed*/) override {}
  void on_chunk_start(const ChunkStart& /*start*/) override {}
  void on_chunk_end(std::span<const float> /*chunk*/) override {}
  void on_tick(const TickReport& report) override { last = report; }
  void on_prediction() override {}
  void on_fault(const Status& /*fault*/) override {}

  TickReport last;
};

/// Makes one call of the controller for each that was recorded.
class Replayer {
 public:
  Replayer(Controller& controller, ImposingExecutor& executor, const ControlSettings& control,
           std::span<float> action, Judge& judge, ReplayReport& report)
      : controller_(controller),
        bundle_(controller.policy().bundle()),
        executor_(executor),
        control_(control),
        action_(action),
        judge_(judge),
        report_(report) {
    controller_.set_witness(&listener_);
  }

  Status operator()(const RecordedReset& reset) {
    report_.last = {report_.last.episode + (seen_chunk_ ? 1 : 0), reset.seed};
    seen_chunk_ = false;
    return leave_episode();
  }

  Status operator()(const RecordedStart& start) {
    if (bundle_.prompt != nullptr) {
      ACTUON_TRY(damaged(controller_.set_task(start.task)));
    } else if (!start.task.empty()) {
      return damaged(invalid_argument("a chunk has a task, and this policy reads no text"));
    }
    report_.last.seed = start.seed;
    seen_chunk_ = true;
    start_ = start;
    if (stage_ == Stage::Waiting && start.number == 0) {
      stage_ = Stage::Comparing;
    }
    return ok();
  }

  Status operator()(const RecordedChunk& chunk) {
    chunk_ = chunk.values;
    return ok();
  }

  Status operator()(const TickReport& tick) {
    report_.last.tick = tick.instant.tick;
    report_.last.after_tick = false;
    if (stage_ == Stage::Waiting && start_) {
      join(*start_, tick.instant.tick);
    }
    return end_call(stage_ == Stage::Waiting ? ok() : step(tick));
  }

  Status operator()(const RecordedPrediction& /*prediction*/) {
    report_.last.after_tick = true;
    if (!start_) {
      return end_call(ok());
    }
    note_compared();
    executor_.impose(start_);
    const Status status = controller_.predict_chunk().status();
    if (status.ok()) {
      compare_chunk();
    }
    return end_call(status);
  }

  /// Only a non-finite action follows from the recorded inputs.
  Status operator()(const RecordedFault& fault) {
    report_.last.after_tick = true;
    const std::optional<RecordedStart>& cause = control_.asynchronous ? in_flight_ : start_;
    if (fault.status.code() == Code::NonFiniteAction && cause) {
      note_compared();
      executor_.impose(cause);
      const Status status =
          controller_.policy().predictor().predict({.task = cause->task}).status();
      ACTUON_TRY(status.code() == Code::NonFiniteAction ? ok() : status);
      judge_.compare_faults(fault.status, status);
      report_.reproduced_faults += status.ok() ? 0 : 1;
    }
    return leave_episode();
  }

  Status operator()(const SkippedRecord& /*record*/) const { return ok(); }

 private:
  /// Where the start of an episode is lost, ticks wait for a chunk to start. They are then played
  /// unchecked until their actions owe nothing to an older chunk.
  enum class Stage : std::uint8_t { Waiting, Settling, Comparing };

  Status leave_episode() {
    stage_ = Stage::Waiting;
    start_ = in_flight_ = std::nullopt;
    chunk_ = {};
    ACTUON_TRY(controller_.policy().predictor().reset(0));
    return controller_.reset(0);
  }

  void join(const RecordedStart& start, std::uint64_t tick) {
    stage_ = Stage::Settling;
    joined_tick_ = tick;
    fresh_tick_ = start.guard_tick;
    impose_guard(start.guard_action);
  }

  bool has_settled(const TickReport& tick) const {
    if (control_.asynchronous) {
      return tick.outcome.handed_over && in_flight_;
    }
    return bundle_.schedule.playback == Playback::Queue ||
           tick.instant.tick - joined_tick_ >= bundle_.signature.chunk_length - 1;
  }

  void impose_guard(std::span<const float> action) {
    if (action.empty()) {
      controller_.guard().release();
    } else {
      controller_.guard().restore(action, fresh_tick_);
    }
  }

  Status step(const TickReport& expected) {
    if (stage_ == Stage::Settling && has_settled(expected)) {
      stage_ = Stage::Comparing;
    }
    if (control_.pose_input) {
      controller_.policy().inputs()[*control_.pose_input] =
          dense_rows(std::as_bytes(expected.pose));
    }
    executor_.impose(control_.asynchronous ? in_flight_ : start_);
    if (control_.asynchronous && expected.outcome.handed_over) {
      controller_.compute_pending();
    }
    in_flight_ = start_ ? start_ : in_flight_;
    controller_.sampler().note(expected.lapse);
    ACTUON_ASSIGN(const StepOutcome outcome, controller_.step(expected.instant, action_.data()));

    if (stage_ == Stage::Comparing) {
      note_compared();
      ++report_.ticks;
      judge_.compare_ticks(expected, listener_.last);
    } else {
      fresh_tick_ = expected.raw.empty() ? fresh_tick_ : expected.instant.tick;
      impose_guard(expected.action);
    }
    if (outcome.handed_over) {
      compare_chunk();
    }
    return ok();
  }

  void compare_chunk() {
    const std::span<const std::byte> bytes = executor_.read(bundle_.signature.chunk_buffer);
    judge_.compare_values("chunk", chunk_,
                          {reinterpret_cast<const float*>(bytes.data()), chunk_.size()});
    report_.chunks += chunk_.empty() ? 0 : 1;
  }

  void note_compared() { report_.first = report_.first.value_or(report_.last); }

  Status end_call(const Status& status) {
    start_.reset();
    chunk_ = {};
    if (status.code() == Code::NonFiniteAction) {
      judge_.compare_faults(ok(), status);
      return ok();
    }
    return status.code() == Code::InvalidArgument ? damaged(status) : status;
  }

  Controller& controller_;
  const Bundle& bundle_;
  ImposingExecutor& executor_;
  const ControlSettings& control_;
  std::span<float> action_;
  Judge& judge_;
  ReplayReport& report_;
  Listener listener_;

  Stage stage_ = Stage::Waiting;
  bool seen_chunk_ = false;  ///< In this episode.
  std::uint64_t joined_tick_ = 0;
  std::uint64_t fresh_tick_ = 0;            ///< As recorded, while settling.
  std::optional<RecordedStart> in_flight_;  ///< The last that a tick started.
  // Of the call that has not yet ended.
  std::optional<RecordedStart> start_;
  std::span<const float> chunk_;
};

/// Runs `work`, a `Status(const Event&)`, on each event until `done()`.
template <typename Work, typename Done>
Status for_each_event(const RingReader& ring, const Extents& extents, Work work, Done done) {
  for (std::uint64_t position = ring.begin(); position != ring.end() && !done();) {
    const Record record = ring.at(position);
    ACTUON_ASSIGN(const Event event, decode(record, extents));
    ACTUON_TRY(work(event));
    position = RingReader::after(record);
  }
  return ok();
}

/// Also refuses a damaged record before any work is spent.
Status survey(const RingReader& ring, const Extents& extents, ReplayReport& report) {
  const auto count = [&report](const Event& event) {
    report.recorded_ticks += std::holds_alternative<TickReport>(event) ? 1 : 0;
    if (const auto* fault = std::get_if<RecordedFault>(&event)) {
      ++report.faults;
      report.last_fault = fault->status;
    }
    return ok();
  };
  return for_each_event(ring, extents, count, [] { return false; });
}

Result<Controller*> open_controller(const Bundle& bundle, Executor& executor,
                                    const ControlSettings& control, Arena& arena) {
  ACTUON_ASSIGN(Policy* const policy, Policy::create(bundle, executor, arena));
  for (std::size_t index = 0; index < policy->inputs().size(); ++index) {
    const std::size_t bytes = bundle.signature.inputs[index].tick_bytes();
    ACTUON_ASSIGN(const auto blank, arena.allocate<std::byte>(bytes));
    policy->inputs()[index] = dense_rows(blank);
  }
  // It starts no thread, so it needs no closing.
  ACTUON_ASSIGN(Controller* const controller, arena.create<Controller>(*policy, control));
  ACTUON_TRY(controller->open({}, arena));
  return controller;
}

Status replay_in(Arena arena, const Recording& recording, const PolicySlot& slot, Judge& judge,
                 ReplayReport& report) {
  const Bundle& bundle = slot.model->bundle();
  ACTUON_ASSIGN(const ControlSettings control, recording.control_for(bundle, arena));
  ACTUON_ASSIGN(Predictor* const predictor, Predictor::create(bundle, *slot.executor, arena));
  ImposingExecutor executor(bundle, *slot.executor, *predictor);
  ACTUON_ASSIGN(Controller* const controller, open_controller(bundle, executor, control, arena));
  ACTUON_ASSIGN(const auto action, arena.allocate<float>(bundle.signature.joints.size()));

  const Extents extents = Extents::of(bundle, control);
  ACTUON_TRY(survey(recording.ring(), extents, report));
  Replayer replayer(*controller, executor, control, action, judge, report);
  return for_each_event(
      recording.ring(), extents, [&](const Event& event) { return std::visit(replayer, event); },
      [&] { return judge.difference().has_value(); });
}

}  // namespace

Result<ReplayReport> replay(const Recording& recording, const PolicySlot& slot,
                            std::optional<double> tolerance) {
  ReplayReport report;
  Pages pages;
  ACTUON_TRY(with_enough_pages(pages, [&](Arena arena) {
    Judge judge(slot.model->bundle().signature.joints, tolerance);
    report = {};
    const Status status = replay_in(arena, recording, slot, judge, report);
    report.max_error = judge.max_error();
    report.difference = judge.difference();
    return status;
  }));
  if (!report.first && !report.difference) {
    const Status nothing(Code::CheckFailed,
                         "there is nothing to replay: none of its %" PRIu64
                         " ticks follows from the chunks that it holds",
                         report.recorded_ticks);
    return report.faults == 0 ? nothing
                              : Status(Code::CheckFailed, "%s; its last fault was: %s",
                                       nothing.message(), report.last_fault.message());
  }
  return report;
}

}  // namespace actuon
