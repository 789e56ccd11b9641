// `actuon replay`: computes a flight recording again, and names the first tick that differs.
#include "core/recorder/replay.h"

#include <cinttypes>
#include <cmath>
#include <cstring>

#include "core/recorder/recorder.h"
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/session.h"

namespace actuon::cli {
namespace {

/// `auto` prefers the recorded backend, as it does CUDA anyway.
Invocation for_replay(Invocation invocation, const StoredDescription& recorded) {
  Settings& settings = invocation.settings;
  const auto choice = backend_choice_named(recorded.backend.data());
  if (settings.backend == BackendChoice::Auto && choice && choice != BackendChoice::Cuda) {
    settings.backend = *choice;
  }
  return invocation;
}

std::string plan_text(const char* id) {
  return *id != '\0' ? std::string("the plan ") + id : "no plan";
}

Status check_plan(const StoredDescription& recorded, const Session& session) {
  if (std::strcmp(recorded.plan_id.data(), session.info().plan_id) == 0) {
    return ok();
  }
  return {Code::CheckFailed,
          "it was recorded with %s, and this replay has %s; use the same plan, or --tolerance",
          plan_text(recorded.plan_id.data()).c_str(), plan_text(session.info().plan_id).c_str()};
}

/// What may explain bits that differ, or null.
const char* other_circumstance(const StoredDescription& recorded, const StoredDescription& ours) {
  if (recorded.backend != ours.backend || recorded.device != ours.device) {
    return "another backend or device";
  }
  if (recorded.kernels_id != ours.kernels_id) {
    return "other kernels";
  }
  return recorded.runtime_version != ours.runtime_version ? "another version of Actuon" : nullptr;
}

std::string text_of(const Place& place) {
  const std::string tick = place.tick ? (place.after_tick ? "the call after tick " : "tick ") +
                                            std::to_string(*place.tick)
                                      : "a call before any tick";
  return tick + " of episode " + std::to_string(place.episode) + " (seed " +
         std::to_string(place.seed) + ")";
}

Json json_of(const Place& place) {
  Json json;
  json.set("episode", place.episode);
  json.set("seed", place.seed);
  if (place.tick) {
    json.set("tick", *place.tick);
  } else {
    json.set_or_null("tick", "");
  }
  json.set("after_tick", place.after_tick);
  return json;
}

Json json_of(const Difference& difference, const Place& place) {
  Json json = json_of(place);
  json.set("what", difference.what);
  if (const std::optional<DifferentValue>& value = difference.value) {
    json.set("action", value->action);
    json.set("joint", value->joint);
    json.set("expected", value->expected);
    json.set("got", value->got);
    json.set("error", value->error);
  }
  json.set("message", difference.account.message());
  return json;
}

Json json_of(const Recording& recording, const ReplayReport& report) {
  const StoredDescription& recorded = recording.description();
  Json json;
  json.set("backend", recorded.backend.data());
  json.set("device", recorded.device.data());
  json.set_or_null("plan_id", recorded.plan_id.data());
  json.set("version", recorded.runtime_version.data());
  json.set("asynchronous", recorded.asynchronous != 0);
  json.set("ticks", report.recorded_ticks);
  json.set("wrapped", recording.ring().begin() != 0);
  json.set("torn_record", recording.ring().dropped_torn_record());
  json.set("faults", report.faults);
  json.set_or_null("last_fault", report.last_fault.message());
  return json;
}

void print_json(const Session& session, const Recording& recording, const ReplayOptions& options,
                const ReplayReport& report) {
  Json json;
  json.set("content_id", session.info().content_id);
  add_backend(json, session);
  json.set("recording", json_of(recording, report));
  json.set("first", json_of(report.first.value_or(report.last)));
  json.set("last", json_of(report.last));
  json.set("ticks", report.ticks);
  json.set("chunks", report.chunks);
  json.set("reproduced_faults", report.reproduced_faults);
  json.set("max_error", report.max_error);
  json.set("tolerance", options.tolerance.value_or(NAN));
  if (report.difference) {
    json.set("difference", json_of(*report.difference, report.last));
  } else {
    json.set_or_null("difference", "");
  }
  json.set("passed", !report.difference);
  json.print();
}

void print_text(const Session& session, const Recording& recording, const ReplayOptions& options,
                const ReplayReport& report) {
  const StoredDescription& recorded = recording.description();
  print_row("content id", "%s", session.info().content_id);
  print_row("recorded on", "%s: %s, with %s", recorded.backend.data(), recorded.device.data(),
            plan_text(recorded.plan_id.data()).c_str());
  print_row("recorded", "%" PRIu64 " ticks, %s%s", report.recorded_ticks,
            recorded.asynchronous != 0 ? "asynchronous" : "synchronous",
            recording.ring().dropped_torn_record() ? "; a half-written record is dropped" : "");
  if (report.faults != 0) {
    print_row("faults", "%" PRIu64 ", of which %" PRIu64 " reproduced; the last: %s", report.faults,
              report.reproduced_faults, report.last_fault.message());
  }
  print_backend(session);
  print_row("replayed", "%" PRIu64 " ticks and %" PRIu64 " chunks", report.ticks, report.chunks);
  print_row("from", "%s", text_of(report.first.value_or(report.last)).c_str());
  print_row("to", "%s", text_of(report.last).c_str());
  if (options.tolerance) {
    print_row("largest error", "%.3g in normalised units; the limit is %.3g", report.max_error,
              *options.tolerance);
  }
  const char* agreement = options.tolerance ? "within the tolerance" : "the same bits";
  print_row("result", "%s", report.difference ? "differs" : agreement);
}

Status verdict_of(const Session& session, const Recording& recording, const ReplayOptions& options,
                  const ReplayReport& report) {
  if (!report.difference) {
    return ok();
  }
  const Status verdict =
      report.difference->account.within("%s differs", text_of(report.last).c_str());
  const char* other =
      other_circumstance(recording.description(), description_of(*session.slot().model));
  if (options.tolerance || other == nullptr) {
    return verdict;
  }
  return {verdict.code(), "%s; it was recorded with %s, so try --tolerance", verdict.message(),
          other};
}

Status replay_and_report(const Invocation& invocation, const ReplayOptions& options,
                         const Session& session, const Recording& recording) {
  ACTUON_TRY(recording.check_bundle(session.info().content_id));
  if (!options.tolerance) {
    ACTUON_TRY(check_plan(recording.description(), session));
  }
  ACTUON_ASSIGN(const ReplayReport report,
                actuon::replay(recording, session.slot(), options.tolerance));
  (invocation.json ? print_json : print_text)(session, recording, options, report);
  return verdict_of(session, recording, options, report);
}

}  // namespace

Status replay(const Invocation& invocation, const ReplayOptions& options) {
  Recording recording;
  ACTUON_TRY(recording.open(options.recording.c_str()));
  ACTUON_ASSIGN(const Session session,
                Session::open(for_replay(invocation, recording.description())));
  return replay_and_report(invocation, options, session, recording)
      .within("%s", options.recording.c_str());
}

}  // namespace actuon::cli
