#include "backends/reference/functions.h"
#include "backends/reference/operators.h"

namespace actuon::reference {
namespace {

double mean_of(Line line, std::int64_t count) {
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    sum += line[index];
  }
  return sum / static_cast<double>(count);
}

double mean_square_about(double centre, Line line, std::int64_t count) {
  double sum = 0;
  for (std::int64_t index = 0; index < count; ++index) {
    sum += (line[index] - centre) * (line[index] - centre);
  }
  return sum / static_cast<double>(count);
}

}  // namespace

void compute(const Norm& norm, const Call& call) {
  const Tensor input = call.input(Norm::kInput);
  const Tensor scale = call.input(Norm::kScale);
  const std::int64_t channels = input.size(2);
  for_each_index({input.size(0), input.size(1)}, [&](const Dims& row) {
    const Line line = input.line_from(row[0], row[1], 0);
    const double centre = norm.kind == NormKind::Layer ? mean_of(line, channels) : 0;
    const double spread = std::sqrt(mean_square_about(centre, line, channels) + norm.epsilon);
    for (std::int64_t channel = 0; channel < channels; ++channel) {
      const double factor = scale.present() ? scale[{channel}] : 1;
      const double normalised = (line[channel] - centre) / spread;
      finish(norm.epilogue, call, {row[0], row[1], channel}, normalised * factor);
    }
  });
}

}  // namespace actuon::reference
