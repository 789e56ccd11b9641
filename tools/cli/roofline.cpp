#include "tools/cli/roofline.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <vector>

#include "core/memory/scratch.h"
#include "core/program/dependencies.h"
#include "core/program/schema.h"
#include "tools/cli/steps.h"

namespace actuon::cli {
namespace {

constexpr std::size_t kKiB = 1 << 10;
constexpr std::size_t kMiB = 1 << 20;
constexpr std::uint64_t kGiB = 1 << 30;

// Jetsons are in their fastest power mode.
// clang-format off
constexpr Gpu kGpus[] = {
    {"h100", "H100 SXM", {90, 132, 227 * kKiB, 228 * kKiB, 50 * kMiB},
     80 * kGiB, false, 3350e9, 67e12, 989e12},
    {"a100", "A100 SXM 80 GB", {80, 108, 163 * kKiB, 164 * kKiB, 40 * kMiB},
     80 * kGiB, false, 2039e9, 19.5e12, 312e12},
    {"orin-nano", "Jetson Orin Nano Super 8 GB", {87, 8, 163 * kKiB, 164 * kKiB, 2 * kMiB},
     8 * kGiB, true, 102e9, 2.1e12, 17e12},
    {"orin-agx", "Jetson AGX Orin 64 GB", {87, 16, 163 * kKiB, 164 * kKiB, 4 * kMiB},
     64 * kGiB, true, 205e9, 5.3e12, 43e12},
    {"thor", "Jetson AGX Thor", {110, 20, 227 * kKiB, 228 * kKiB, 32 * kMiB},
     128 * kGiB, true, 273e9, 8.1e12, 258e12},
};
// clang-format on

bool is_constant(const compiler::BundleContents& bundle, const View& view) {
  return view.present() && bundle.buffers[view.buffer].kind == BufferKind::Constant;
}

std::uint64_t weight_bytes_of_chunk(const compiler::BundleContents& bundle) {
  std::set<BufferId> seen;
  std::uint64_t bytes = 0;
  for (const MethodId method : methods_of_chunk(bundle.schedule)) {
    for (const Step& step : bundle.methods[method].steps) {
      for (const View& input : step.inputs) {
        if (is_constant(bundle, input) && seen.insert(input.buffer).second) {
          bytes += bundle.buffers[input.buffer].bytes();
        }
      }
    }
  }
  return bytes;
}

}  // namespace

std::span<const Gpu> known_gpus() {
  return kGpus;
}

const Gpu* gpu_named(std::string_view name) {
  const Gpu* found = std::ranges::find(kGpus, name, &Gpu::name);
  return found != std::end(kGpus) ? found : nullptr;
}

const Gpu* gpu_like(const cuda::Target& target) {
  const auto distance = [&](const Gpu& gpu) {
    return std::pair(gpu.target.architecture != target.architecture,
                     std::abs(gpu.target.multiprocessors - target.multiprocessors));
  };
  const Gpu* nearest = std::ranges::min_element(kGpus, {}, distance);
  return nearest->target.architecture == target.architecture ? nearest : nullptr;
}

Roofline::Roofline(const Gpu& gpu, const compiler::BundleContents& bundle, bool tf32)
    : gpu_(gpu), bundle_(bundle), tf32_(tf32) {
  // At best, the L2 cache keeps as many weights as it can hold from one use to the next.
  const auto weights = static_cast<double>(weight_bytes_of_chunk(bundle));
  const auto cache = static_cast<double>(gpu.target.l2_bytes);
  uncached_weight_share_ = weights > cache ? 1 - cache / weights : 0;
}

double Roofline::peak_flops(const Step& step) const {
  if (!cuda::is_product(step.op)) {
    return gpu_.float32_flops;
  }
  if (step.inputs[0].type != DType::F32) {
    return gpu_.half_flops;
  }
  // Split precision takes three TF32 products for one of float32.
  return std::max(gpu_.float32_flops, gpu_.half_flops / 2 / (tf32_ ? 1 : 3));
}

StepFloor Roofline::of(const Step& step) const {
  const Cost cost = cost_of(step);
  double weights = 0;
  for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
    const bool is_weight = is_constant(bundle_, step.inputs[slot]);
    weights += is_weight ? static_cast<double>(bytes_read(step, slot)) : 0;
  }
  const double activations = static_cast<double>(cost.bytes) - weights;
  const double traffic = weights * uncached_weight_share_ +
                         std::max(activations - static_cast<double>(gpu_.target.l2_bytes), 0.0);
  return {1e6 * static_cast<double>(cost.flops) / peak_flops(step),
          1e6 * traffic / gpu_.bytes_per_second};
}

Result<ChunkFloor> Roofline::of_chunk() const {
  ChunkFloor floor;
  Pages pages;
  ACTUON_TRY(with_enough_pages(pages, [&](Arena scratch) -> Status {
    floor = {};
    ACTUON_ASSIGN(const Program program,
                  Program::verify(bundle_.buffers, bundle_.methods, scratch));
    for (const MethodId method : methods_of_chunk(bundle_.schedule)) {
      Arena arena = scratch;
      ACTUON_ASSIGN(const Dependencies dependencies, Dependencies::find(program, method, arena));
      std::vector<double> ends;
      double work_us = 0;
      double chain_us = 0;
      for (const Step& step : bundle_.methods[method].steps) {
        double start = 0;
        for (const std::uint32_t earlier : dependencies.of(ends.size())) {
          start = std::max(start, ends[earlier]);
        }
        work_us += of(step).work_us();
        ends.push_back(start + kLaunchUs + of(step).work_us());
        chain_us = std::max(chain_us, ends.back());
      }
      const std::uint32_t runs = most_runs_of(bundle_.schedule, method);
      floor = {floor.work_us + runs * work_us, floor.total_us + runs * std::max(work_us, chain_us)};
    }
    return ok();
  }));
  return floor;
}

}  // namespace actuon::cli
