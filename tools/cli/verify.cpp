// `actuon verify`: checks the file, and replays its test cases on a backend.
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/real_time.h"
#include "tools/cli/session.h"

namespace actuon::cli {
namespace {

void print_text(const Session& session, const actuon_test_report& report, bool passed) {
  print_row("content id", "%s", session.info().content_id);
  print_backend(session);
  print_row("test cases", "%zu", report.cases);
  print_row("calls", "%zu", report.calls);
  print_row("largest error", "%.3g in normalised units; the limit is %.3g", report.max_error,
            report.tolerance);
  print_row("result", "%s", passed ? "passed" : "failed");
}

void print_json(const Session& session, const actuon_test_report& report, bool passed) {
  Json json;
  json.set("content_id", session.info().content_id);
  add_backend(json, session);
  json.set("cases", report.cases);
  json.set("calls", report.calls);
  json.set("max_error", report.max_error);
  json.set("tolerance", report.tolerance);
  json.set("passed", passed);
  json.print();
}

}  // namespace

Status verify(const Invocation& invocation) {
  // Opening verifies the sections that it reads; this covers the others too.
  const actuon_source source = source_of(invocation.bundle);
  ACTUON_TRY(call(actuon_check, &source, nullptr, 0));
  ACTUON_ASSIGN(const Session session,
                Session::open(invocation, {.test_cases = true,
                                           .control = invocation.settings.control,
                                           .real_time = true}));
  if (invocation.settings.realtime) {
    // The program has no motor thread, but firmware that starts after this check has.
    const RealtimeView realtime(*invocation.settings.realtime);
    ACTUON_TRY(try_thread(realtime.motor).within("[realtime.motor]"));
  }
  ACTUON_TRY(enter_real_time(session, invocation.settings));

  actuon_test_report report = ACTUON_INIT(actuon_test_report);
  const Status outcome = call(actuon_self_test, session.policy(), &report);
  if (outcome.ok() || outcome.code() == Code::CheckFailed) {
    (invocation.json ? print_json : print_text)(session, report, outcome.ok());
  }
  return outcome;
}

}  // namespace actuon::cli
