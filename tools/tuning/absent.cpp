// For a build without nvcc, in which no model can be open on the CUDA backend.
#include "tools/tuning/stepping.h"
#include "tools/tuning/timing.h"
#include "tools/tuning/tuner.h"

namespace actuon::tuning {
namespace {

Status refusal() {
  return unsupported("timing steps needs the cuda backend, and Actuon was built without it");
}

}  // namespace

Result<StepTimes> time_steps(const actuon_model*, std::size_t) {
  return refusal();
}

Result<double> time_chunk(const actuon_model*, std::size_t) {
  return refusal();
}

Status start_stepping(const actuon_model*) {
  return refusal();
}

Status run_step(const actuon_model*, std::size_t) {
  return refusal();
}

Status download(const actuon_model*, BufferId, std::size_t, std::span<std::byte>) {
  return refusal();
}

Status upload(const actuon_model*, BufferId, std::size_t, std::span<const std::byte>) {
  return refusal();
}

Result<Tuning> tune(const actuon_model*, std::size_t, const Progress&, std::string_view) {
  return refusal();
}

}  // namespace actuon::tuning
