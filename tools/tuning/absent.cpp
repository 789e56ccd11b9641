// For a build without nvcc, in which no model can be open on the CUDA backend.
#include "tools/tuning/timing.h"
#include "tools/tuning/tuner.h"

namespace actuon::tuning {
namespace {

Status refusal() {
  return unsupported("timing steps needs the cuda backend, and Actuon was built without it");
}

}  // namespace

Result<StepTimes> time_steps(const actuon_model*, std::size_t, std::size_t) {
  return refusal();
}

Result<double> time_chunk(const actuon_model*, std::size_t) {
  return refusal();
}

Result<Tuning> tune(const actuon_model*, std::size_t, const Progress&, std::string_view) {
  return refusal();
}

}  // namespace actuon::tuning
