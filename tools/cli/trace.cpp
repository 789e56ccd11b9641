#include "tools/cli/trace.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>

#include "core/program/schema.h"
#include "tools/cli/charge.h"
#include "tools/cli/origins.h"

namespace actuon::cli {
namespace {

constexpr std::uint64_t kMostSlices = 100'000;
constexpr unsigned kProcess = 1;
constexpr unsigned kHostTrack = 1;
constexpr unsigned kDeviceTrack = 2;

Json event_on(unsigned track, const char* phase, const std::string& name) {
  Json event;
  event.set("name", name);
  event.set("ph", phase);
  event.set("pid", kProcess);
  event.set("tid", track);
  return event;
}

std::string naming(const char* what, unsigned track, const std::string& name) {
  Json arguments;
  arguments.set("name", name);
  Json event = event_on(track, "M", what);
  event.set("args", arguments);
  return event.text();
}

/// A slice without its times.
std::string slice(unsigned track, const std::string& name, const char* category,
                  const Json& arguments) {
  Json event = event_on(track, "X", name);
  event.set("cat", category);
  event.set("args", arguments);
  return event.text();
}

std::string slice_of_step(unsigned track, const Profile::Row& row) {
  const Step& step = row.listed.step;
  std::string name = name_of(step.op);
  Json arguments;
  arguments.set("step", row.number);
  arguments.set("method", row.listed.method);
  arguments.set("operator", name);
  arguments.set("output", name_of(step.output.type) +
                              (" " + std::string(text_of(step.output.shape).c_str())));
  arguments.set("flops", cost_of(step).flops);
  arguments.set("bytes", cost_of(step).bytes);
  if (!row.listed.served_by.empty()) {
    arguments.set("served_by", row.listed.served_by);
  }
  const Charge charge = charge_of(row.listed);
  if (!charge.module.empty()) {
    arguments.set("module", charge.module);
    name += " " + charge.module;
  }
  if (charge.source && !row.listed.sources[*charge.source].file.empty()) {
    arguments.set("source", place_of(row.listed.sources[*charge.source]));
  }
  return slice(track, name, "step", arguments);
}

/// The format counts microseconds; three decimals keep every nanosecond.
void append_timed(std::string& trace, std::string_view untimed, TimeSpan span,
                  std::int64_t origin_ns) {
  const std::int64_t start_ns = span.start_ns - origin_ns;
  const std::int64_t duration_ns = span.end_ns - span.start_ns;
  char times[96];
  std::snprintf(times, sizeof times,
                ",\n{\"ts\":%" PRId64 ".%03" PRId64 ",\"dur\":%" PRId64 ".%03" PRId64 ",",
                start_ns / 1000, start_ns % 1000, duration_ns / 1000, duration_ns % 1000);
  trace.append(times).append(untimed.substr(1));
}

}  // namespace

std::uint64_t most_traced_chunks(const compiler::BundleContents& bundle) {
  return std::max<std::uint64_t>(kMostSlices / (cost_of_chunk(bundle).steps + 1), 1);
}

std::string trace_of(const Session& session, const Profile& profile) {
  const actuon_model_info& info = session.info();
  const bool on_gpu = std::string_view(session.backend()) == "cuda";
  const std::int64_t origin_ns = profile.kept_chunks().front().whole.start_ns;
  Json about;
  about.set("content_id", info.content_id);
  about.set("backend", session.backend());
  about.set("device", info.device);
  about.set("monotonic_origin_ns", static_cast<std::uint64_t>(origin_ns));

  std::string trace =
      R"({"displayTimeUnit":"ns","otherData":)" + about.text() + ",\"traceEvents\":[\n";
  trace += naming("process_name", kHostTrack, std::string("actuon bench: ") + info.policy);
  trace += ",\n" + naming("thread_name", kHostTrack, on_gpu ? "host" : info.device);
  if (on_gpu) {
    trace += ",\n" + naming("thread_name", kDeviceTrack, info.device);
  }

  std::vector<std::string> steps;
  for (const Profile::Row& row : profile.rows()) {
    steps.push_back(slice_of_step(on_gpu ? kDeviceTrack : kHostTrack, row));
  }
  std::size_t number = 0;
  for (const tuning::TimedChunk& chunk : profile.kept_chunks()) {
    Json arguments;
    arguments.set("chunk", number++);
    append_timed(trace, slice(kHostTrack, "chunk", "chunk", arguments), chunk.whole, origin_ns);
    for (std::size_t index = 0; index < steps.size(); ++index) {
      append_timed(trace, steps[index], chunk.steps[index], origin_ns);
    }
  }
  return trace + "\n]}\n";
}

}  // namespace actuon::cli
