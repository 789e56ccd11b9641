// `actuon bench`: times the path from a raw observation in host memory to a chunk in host memory.
#include <algorithm>
#include <cinttypes>

#include "platform/clock.h"
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/origins.h"
#include "tools/cli/output_file.h"
#include "tools/cli/profile.h"
#include "tools/cli/real_time.h"
#include "tools/cli/session.h"
#include "tools/cli/trace.h"
#include "tools/cli/workload.h"

namespace actuon::cli {
namespace {

constexpr std::uint64_t kMaxProfiledChunks = 1000;

Result<Profile> take_profile(const Session& session, const compiler::BundleContents& bundle,
                             const Invocation& invocation, const BenchOptions& options,
                             Workload& workload) {
  const std::uint64_t chunks = std::min(options.iterations, kMaxProfiledChunks);
  const std::uint64_t traced =
      options.trace.empty() ? 0 : std::min(chunks, most_traced_chunks(bundle));
  return Profile::take(
      session, bundle, invocation.settings.cuda.tf32, options.profile ? chunks : traced,
      [&] { return workload.predict(); }, traced);
}

}  // namespace

Status bench(const Invocation& invocation, const BenchOptions& options) {
  const bool traces = !options.trace.empty();
  if (traces) {
    ACTUON_TRY(check_output("--trace", options.trace, invocation));
  }
  const std::int64_t start_ns = monotonic_ns();
  ACTUON_ASSIGN(
      const Session session,
      Session::open(invocation, {.real_time = true, .without_task = WithoutTask::TakeTestTask}));
  const double open_ms = static_cast<double>(monotonic_ns() - start_ns) / 1e6;

  Workload workload(session);
  ACTUON_TRY(workload.prefer_test_observation(invocation.bundle));
  ACTUON_TRY(enter_real_time(session, invocation.settings));
  ACTUON_ASSIGN(const Latency latency, workload.time_chunks(options.iterations));

  std::optional<compiler::BundleFile> file;
  std::optional<Profile> profile;
  if (options.profile || traces) {
    ACTUON_ASSIGN(file, compiler::read_bundle(invocation.bundle));
    if (file->content_id != session.info().content_id) {
      return {Code::Io, "%s was replaced while it ran", invocation.bundle.c_str()};
    }
    ACTUON_TRY(read_provenance(invocation, *file));
    ACTUON_ASSIGN(profile, take_profile(session, file->contents, invocation, options, workload));
  }
  if (traces) {
    ACTUON_TRY(replace_file(options.trace, trace_of(session, *profile)));
  }

  if (invocation.json) {
    Json json;
    add_backend(json, session);
    json.set("iterations", options.iterations);
    add_latency(json, latency);
    json.set("open_ms", open_ms);
    add_memory_use(json, session);
    if (traces) {
      json.set("trace", options.trace);
      json.set("traced_chunks", profile->kept_chunks().size());
    }
    if (options.profile) {
      json.set("profile", profile->json());
    }
    json.print();
  } else {
    print_backend(session);
    print_row("iterations", "%" PRIu64, options.iterations);
    print_latency(latency);
    print_row("opening", "%.1f ms", open_ms);
    print_memory_use(session);
    if (traces) {
      print_row("trace", "%s, of %zu more chunks", options.trace.c_str(),
                profile->kept_chunks().size());
    }
    if (options.profile) {
      profile->print();
    }
  }
  return ok();
}

}  // namespace actuon::cli
