// `actuon bench`: times the path from a raw observation in host memory to a chunk in host memory.
#include <algorithm>
#include <cinttypes>
#include <random>

#include "platform/clock.h"
#include "tools/cli/commands.h"
#include "tools/cli/figures.h"
#include "tools/cli/observation.h"
#include "tools/cli/profile.h"
#include "tools/cli/real_time.h"
#include "tools/cli/session.h"

namespace actuon::cli {
namespace {

constexpr std::uint64_t kMaxWarmUpChunks = 10;
constexpr std::uint64_t kMaxProfiledChunks = 1000;

/// A processor draws less power on blank frames, and so may run them faster than real ones.
void fill_images_with_noise(std::span<const actuon_feature> inputs, Observation& observation) {
  std::minstd_rand random;
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].kind == ACTUON_IMAGE) {
      for (std::byte& value : observation.bytes(index)) {
        value = static_cast<std::byte>(random() >> 8);
      }
    }
  }
}

Result<Latency> time_chunks(const std::function<Status()>& predict, std::uint64_t iterations) {
  for (std::uint64_t left = std::min(iterations, kMaxWarmUpChunks); left > 0; --left) {
    ACTUON_TRY(predict());
  }
  std::vector<std::int64_t> durations_ns(iterations);
  for (std::int64_t& duration_ns : durations_ns) {
    const std::int64_t start_ns = monotonic_ns();
    ACTUON_TRY(predict());
    duration_ns = monotonic_ns() - start_ns;
  }
  return summarise(std::move(durations_ns));
}

}  // namespace

Status bench(const Invocation& invocation, const BenchOptions& options) {
  const std::int64_t start_ns = monotonic_ns();
  ACTUON_ASSIGN(
      const Session session,
      Session::open(invocation, {.real_time = true, .without_task = WithoutTask::TakeTestTask}));
  const double open_ms = static_cast<double>(monotonic_ns() - start_ns) / 1e6;

  Observation observation(session.inputs());
  fill_images_with_noise(session.inputs(), observation);
  std::vector<float> chunk(session.info().chunk_length * session.info().joint_count);
  const auto predict = [&] {
    return call(actuon_predict_chunk, session.policy(), observation.view(), nullptr, chunk.data(),
                chunk.size());
  };
  ACTUON_TRY(enter_real_time(session, invocation.settings));
  ACTUON_ASSIGN(const Latency latency, time_chunks(predict, options.iterations));

  std::optional<compiler::BundleFile> file;
  std::optional<Profile> profile;
  if (options.profile) {
    ACTUON_ASSIGN(file, compiler::read_bundle(invocation.bundle));
    if (file->content_id != session.info().content_id) {
      return {Code::Io, "%s was replaced while it ran", invocation.bundle.c_str()};
    }
    ACTUON_ASSIGN(profile,
                  Profile::take(session, file->contents, invocation.settings.cuda.tf32,
                                std::min(options.iterations, kMaxProfiledChunks), predict));
  }

  if (invocation.json) {
    Json json;
    add_backend(json, session);
    json.set("iterations", options.iterations);
    add_latency(json, latency);
    json.set("open_ms", open_ms);
    add_memory_use(json, session);
    if (profile) {
      json.set("profile", profile->json());
    }
    json.print();
  } else {
    print_backend(session);
    print_row("iterations", "%" PRIu64, options.iterations);
    print_latency(latency);
    print_row("opening", "%.1f ms", open_ms);
    print_memory_use(session);
    if (profile) {
      profile->print();
    }
  }
  return ok();
}

}  // namespace actuon::cli
