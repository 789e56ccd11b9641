#include "tools/cli/forecast.h"

#include <algorithm>
#include <cstdio>

#include "core/runtime/backend.h"
#include "tools/cli/figures.h"

namespace actuon::cli {
namespace {

Result<std::vector<cuda::Candidate>> own_candidates(const cuda::Problem& problem) {
  std::vector<cuda::Candidate> candidates;
  for (const cuda::Provider* provider : cuda::own_providers()) {
    cuda::CandidateList list(*provider);
    ACTUON_TRY(provider->list(problem, cuda::Listing::All, list));
    candidates.insert(candidates.end(), list.begin(), list.end());
  }
  return candidates;
}

}  // namespace

Result<Forecast> Forecast::make(const Gpu& gpu, const compiler::BundleContents& bundle,
                                const CudaOptions& options, const actuon_memory& memory,
                                std::span<ListedStep> steps) {
  const Roofline roofline(gpu, bundle, options.tf32);
  Forecast forecast(gpu);
  forecast.needed_bytes_ =
      memory.device + (gpu.shares_host_memory ? memory.host + memory.pinned : 0);
  ACTUON_ASSIGN(forecast.floor_, roofline.of_chunk());

  const std::size_t limit = options.workspace_bytes.value_or(CudaSettings().workspace_bytes);
  double flops = 0;
  double tensor_core_flops = 0;
  for (ListedStep& listed : steps) {
    const Step& step = listed.step;
    ACTUON_ASSIGN(const auto candidates,
                  own_candidates({step, bundle.buffers, gpu.target,
                                  cuda::workspace_for(step, limit), options.tf32}));
    const auto chosen = std::ranges::find_if(candidates, &cuda::Candidate::preferred);
    if (chosen == candidates.end()) {
      return unsupported("%s, step %zu: no kernel computes it", listed.method, listed.index);
    }
    listed.served_by = chosen->name;
    const double step_flops =
        listed.in_chunk ? static_cast<double>(cost_of(step).flops) * listed.most_runs : 0;
    flops += step_flops;
    tensor_core_flops += chosen->tensor_cores ? step_flops : 0;
    forecast.steps_.push_back({roofline.of(step), candidates});
  }
  forecast.tensor_core_share_ = flops > 0 ? tensor_core_flops / flops : 0;
  return forecast;
}

void Forecast::print() const {
  print_row("on", "%s: it %s, with %s of %s %s", gpu_.model,
            needed_bytes_ <= gpu_.memory_bytes ? "fits" : "does not fit",
            with_prefix(needed_bytes_, "B").c_str(), with_prefix(gpu_.memory_bytes, "B").c_str(),
            gpu_.shares_host_memory ? "shared with the system, before the driver's own"
                                    : "before the driver's own");
  print_row("tensor cores", "%.1f%% of the FLOPs", 100 * tensor_core_share_);
  print_row("floor", "%.3g ms a chunk: a roofline floor, not a measurement", floor_.total_us / 1e3);
  print_row("", "%.3g ms of work at peak rates, and launches at an estimated %g us a step",
            floor_.work_us / 1e3, Roofline::kLaunchUs);
}

void Forecast::print_step(std::size_t number) const {
  const StepFloor& floor = steps_[number].floor;
  std::printf("    floor %.3g us, bound by %s\n", floor.work_us(), floor.bound());
}

void Forecast::add_to(Json& json) const {
  Json target;
  target.set("name", gpu_.name);
  target.set("model", gpu_.model);
  target.set("multiprocessors", static_cast<unsigned>(gpu_.target.multiprocessors));
  target.set("memory_bytes", gpu_.memory_bytes);
  target.set("needed_bytes", needed_bytes_);
  target.set("fits", needed_bytes_ <= gpu_.memory_bytes);
  json.set("target", target);
  json.set("tensor_core_share", tensor_core_share_);
  json.set("floor_ms", floor_.total_us / 1e3);
  json.set("floor_without_launches_ms", floor_.work_us / 1e3);
}

void Forecast::add_step_to(Json& json, std::size_t number) const {
  const StepForecast& step = steps_[number];
  std::vector<Json> candidates;
  for (const cuda::Candidate& candidate : step.candidates) {
    Json& entry = candidates.emplace_back();
    entry.set("name", candidate.name);
    entry.set("tensor_cores", candidate.tensor_cores);
    if (candidate.blocks > 0) {
      entry.set("blocks", static_cast<std::uint64_t>(candidate.blocks));
    }
  }
  json.set("floor_us", step.floor.work_us());
  json.set("bound", step.floor.bound());
  json.set("candidates", candidates);
}

}  // namespace actuon::cli
