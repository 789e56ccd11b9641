#include "tools/cli/workload.h"

#include <algorithm>
#include <random>

#include "core/memory/scratch.h"
#include "core/runtime/model.h"
#include "platform/clock.h"

namespace actuon::cli {
namespace {

constexpr std::uint64_t kMaxWarmUpChunks = 10;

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

}  // namespace

Workload::Workload(const Session& session)
    : session_(session),
      observation_(session.inputs()),
      chunk_(session.info().chunk_length * session.info().joint_count) {
  fill_images_with_noise(session.inputs(), observation_);
}

Status Workload::prefer_test_observation(const std::string& path) {
  const Bundle& open = session_.slot().model->bundle();
  if (!open.signature.checks.present() &&
      std::ranges::none_of(open.schedule.entries, &ScheduleEntry::repeats)) {
    return ok();
  }
  Container container;
  ACTUON_TRY(container.open(path.c_str()));
  Pages pages;
  return with_enough_pages(pages, [&](Arena arena) -> Status {
    ACTUON_ASSIGN(const Bundle bundle, Bundle::load(container, /*keep_tests=*/true, arena));
    if (bundle.content_id != open.content_id) {
      return {Code::Io, "%s was replaced while it ran", path.c_str()};
    }
    if (!bundle.tests.cases.empty()) {
      const TestCall& first = bundle.tests.cases.front().calls.front();
      for (std::size_t index = 0; index < first.inputs.size(); ++index) {
        std::ranges::copy(bundle.tests.blobs[first.inputs[index]],
                          observation_.bytes(index).begin());
      }
    }
    return ok();
  });
}

Status Workload::predict() {
  return call(actuon_predict_chunk, session_.policy(), observation_.view(), nullptr, chunk_.data(),
              chunk_.size());
}

Result<Latency> Workload::time_chunks(std::uint64_t iterations) {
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

}  // namespace actuon::cli
