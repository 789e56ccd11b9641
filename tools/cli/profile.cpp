#include "tools/cli/profile.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "core/program/schema.h"
#include "core/runtime/model.h"
#include "platform/clock.h"
#include "tools/cli/figures.h"
#include "tools/tuning/statistics.h"

namespace actuon::cli {
namespace {

/// For a backend whose steps run one by one on the host.
Result<tuning::StepTimes> time_on_host(const Session& session, std::span<const ListedStep> steps,
                                       std::size_t chunks, std::size_t kept,
                                       const std::function<Status()>& predict) {
  Executor& executor = *session.slot().executor;
  std::vector<TimeSpan> spans(steps.size());
  if (!executor.time_steps(spans)) {
    return unsupported("timing steps: expected the cuda or cpu backend, got %s", session.backend());
  }
  tuning::StepTimes times;
  for (std::size_t number = 0; number < steps.size(); ++number) {
    if (steps[number].in_chunk) {
      times.steps.push_back({number});
    }
  }
  std::vector<tuning::Samples> samples(steps.size());
  Status status;
  for (std::size_t chunk = 0; chunk < chunks && status.ok(); ++chunk) {
    const std::int64_t start_ns = monotonic_ns();
    status = predict();
    tuning::TimedChunk timed{{start_ns, monotonic_ns()}};
    for (const tuning::StepTime& time : times.steps) {
      const TimeSpan& span = timed.steps.emplace_back(spans[time.step]);
      samples[time.step].push_back(static_cast<double>(span.end_ns - span.start_ns) / 1e3);
    }
    if (chunk < kept) {
      times.chunks.push_back(std::move(timed));
    }
  }
  executor.time_steps({});
  ACTUON_TRY(status);

  for (tuning::StepTime& time : times.steps) {
    time.microseconds = tuning::typical(samples[time.step]);
  }
  return times;
}

}  // namespace

bool Profile::is_possible(const Session& session) {
  return std::string_view(session.backend()) != "reference";
}

Result<Profile> Profile::take(const Session& session, const compiler::BundleContents& bundle,
                              bool tf32, std::size_t chunks, const std::function<Status()>& predict,
                              std::size_t kept) {
  ACTUON_ASSIGN(std::vector<ListedStep> steps, list_steps(bundle));
  ACTUON_TRY(add_servers(session, steps));
  const bool on_gpu = std::string_view(session.backend()) == "cuda";
  ACTUON_ASSIGN(tuning::StepTimes times, on_gpu
                                             ? tuning::time_steps(session.model(), chunks, kept)
                                             : time_on_host(session, steps, chunks, kept, predict));
  Profile profile;
  profile.kept_chunks_ = std::move(times.chunks);
  profile.event_us_ = times.event_microseconds;
  profile.roofline_gpu_ = on_gpu ? gpu_like(times.target) : nullptr;
  for (const tuning::StepTime& time : times.steps) {
    profile.rows_.push_back({steps[time.step], time.step, time.microseconds});
  }
  if (profile.roofline_gpu_ != nullptr) {
    const Roofline roofline(*profile.roofline_gpu_, bundle, tf32);
    for (Row& row : profile.rows_) {
      row.floor = roofline.of(row.listed.step);
    }
  }
  return profile;
}

double Profile::total_us() const {
  double total = 0;
  for (const Row& row : rows_) {
    total += row.microseconds;
  }
  return total;
}

void Profile::print() const {
  const double total = total_us();
  print_row("steps", "%.3f ms, run one at a time", total / 1e3);
  if (std::ranges::any_of(rows_, [](const Row& row) { return row.listed.most_runs > 1; })) {
    print_row("", "a step of a repeated method counts once, here and below");
  }
  if (event_us_ > 0) {
    print_row("timing adds", "about %.1f us to each step", event_us_);
  }
  if (roofline_gpu_ != nullptr) {
    print_row("roofline", "from the data sheet of the %s", roofline_gpu_->model);
  }
  std::printf("\n%-12s %-11s %10s %6s %11s %9s %9s %7s %9s %8s  %s\n", "step", "operator", "us",
              "share", "FLOPs", "bytes", "GFLOP/s", "GB/s", "floor us", "of peak", "served by");
  for (const auto& [listed, number, microseconds, floor] : rows_) {
    const Cost cost = cost_of(listed.step);
    const std::string step = listed.method + (" " + std::to_string(listed.index));
    const double per_ns = microseconds > 0 ? 1e-3 / microseconds : 0;
    std::printf("%-12s %-11s %10.1f %5.1f%% %11s %9s %9.1f %7.1f", step.c_str(),
                name_of(listed.step.op), microseconds, 100 * microseconds / total,
                with_prefix(cost.flops, "FLOP").c_str(), with_prefix(cost.bytes, "B").c_str(),
                static_cast<double>(cost.flops) * per_ns, static_cast<double>(cost.bytes) * per_ns);
    if (floor) {
      std::printf(" %9.2f %7.1f%%", floor->work_us(), 1e5 * floor->work_us() * per_ns);
    } else {
      std::printf(" %9s %8s", "-", "-");
    }
    std::printf("  %s\n", listed.served_by.empty() ? "-" : listed.served_by.c_str());
  }
}

Json Profile::json() const {
  std::vector<Json> steps;
  for (const auto& [listed, number, microseconds, floor] : rows_) {
    Json& step = steps.emplace_back(json_of(listed));
    const double floor_us = floor ? floor->work_us() : std::nan("");
    step.set("time_us", microseconds);
    step.set("floor_us", floor_us);
    step.set_or_null("bound", floor ? floor->bound() : "");
    step.set("roofline_share", floor_us / microseconds);
  }
  Json json;
  json.set_or_null("roofline", roofline_gpu_ != nullptr ? roofline_gpu_->name : "");
  json.set("event_us", event_us_);
  json.set("steps", steps);
  return json;
}

}  // namespace actuon::cli
