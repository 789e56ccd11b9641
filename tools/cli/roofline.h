// The least time that a GPU could take, from its data sheet. Nothing here is a measurement.
#pragma once

#include <span>
#include <string_view>

#include "backends/cuda/problem.h"
#include "tools/compiler/bundle_file.h"

namespace actuon::cli {

struct Gpu {
  const char* name;
  const char* model;
  cuda::Target target;
  std::uint64_t memory_bytes;
  bool shares_host_memory;
  double bytes_per_second;
  double float32_flops;  ///< A second, without tensor cores.
  double half_flops;     ///< A second, dense, in 16 bits. TF32 has half as many.
};

std::span<const Gpu> known_gpus();
/// Null if there is none.
const Gpu* gpu_named(std::string_view name);
/// Of those with this architecture, the nearest in size; or null.
const Gpu* gpu_like(const cuda::Target& target);

/// What one step takes at least.
struct StepFloor {
  double compute_us = 0;
  double memory_us = 0;

  double work_us() const { return compute_us > memory_us ? compute_us : memory_us; }
  const char* bound() const { return compute_us > memory_us ? "compute" : "memory"; }
};

struct ChunkFloor {
  double work_us = 0;   ///< The sum of the steps' floors.
  double total_us = 0;  ///< That, or if it is more, the longest chain of steps with their launches.
};

class Roofline {
 public:
  /// An estimate of what each step of a chain costs, whatever its work.
  static constexpr double kLaunchUs = 2;

  Roofline(const Gpu& gpu, const compiler::BundleContents& bundle, bool tf32);

  const Gpu& gpu() const { return gpu_; }
  /// A second, for this operator and type.
  double peak_flops(const Step& step) const;
  StepFloor of(const Step& step) const;
  Result<ChunkFloor> of_chunk() const;

 private:
  const Gpu& gpu_;
  const compiler::BundleContents& bundle_;
  bool tf32_;
  double uncached_weight_share_ = 0;
};

}  // namespace actuon::cli
