#include "tools/cli/diff/stepper.h"

#include <algorithm>
#include <numeric>

#include "backends/reference/elements.h"
#include "tools/tuning/stepping.h"

namespace actuon::cli {
namespace {

class HostStepper final : public Stepper {
 public:
  explicit HostStepper(Executor& executor) : executor_(executor) {}

  Status run(MethodId method, std::size_t index) override {
    return executor_.run_step(method, index);
  }

  Status store(BufferId buffer, std::size_t first, std::span<const std::byte> bytes) override {
    std::ranges::copy(bytes, executor_.host_buffer(buffer) + first);
    return ok();
  }

 private:
  Status load(BufferId buffer, std::size_t first, std::span<std::byte> bytes) override {
    std::copy_n(executor_.host_buffer(buffer) + first, bytes.size(), bytes.begin());
    return ok();
  }

  Executor& executor_;
};

class GpuStepper final : public Stepper {
 public:
  GpuStepper(const actuon_model* model, const Program& program)
      : model_(model), methods_(program.methods()) {}

  Status run(MethodId method, std::size_t index) override {
    for (const Method& earlier : methods_.first(method)) {
      index += earlier.steps.size();
    }
    return tuning::run_step(model_, index);
  }

  Status store(BufferId buffer, std::size_t first, std::span<const std::byte> bytes) override {
    return bytes.empty() ? ok() : tuning::upload(model_, buffer, first, bytes);
  }

 private:
  Status load(BufferId buffer, std::size_t first, std::span<std::byte> bytes) override {
    return tuning::download(model_, buffer, first, bytes);
  }

  const actuon_model* model_;
  std::span<const Method> methods_;
};

}  // namespace

std::vector<float> Stretch::elements(std::int64_t spacing) const {
  const std::int64_t count = element_count(view.shape);
  const bool dense = view.dense();
  std::vector<float> values;
  values.reserve(divide_up(count, spacing));
  for (std::int64_t element = 0; element < count; element += spacing) {
    std::int64_t place = element;
    if (!dense) {
      const Dims indices = indices_of(element, view.shape);
      place =
          std::inner_product(indices.begin(), indices.end(), view.strides.begin(), std::int64_t{0});
    }
    values.push_back(reference::load_element(view.type, bytes.data(), place));
  }
  return values;
}

Dims indices_of(std::int64_t element, const Dims& shape) {
  Dims indices = shape;
  for (int axis = shape.rank - 1; axis >= 0; --axis) {
    indices[axis] = element % shape[axis];
    element /= shape[axis];
  }
  return indices;
}

Result<std::unique_ptr<Stepper>> Stepper::of(const Session& session) {
  const PolicySlot& slot = session.slot();
  if (&slot.model->backend() != actuon_backend_cuda()) {
    return std::unique_ptr<Stepper>(std::make_unique<HostStepper>(*slot.executor));
  }
  ACTUON_TRY(tuning::start_stepping(session.model()));
  return std::unique_ptr<Stepper>(
      std::make_unique<GpuStepper>(session.model(), slot.model->bundle().program));
}

Result<Stretch> Stepper::fetch(const View& view) {
  const std::size_t size = size_of(view.type);
  Stretch stretch{view, std::vector<std::byte>((view.end() - view.offset) * size)};
  ACTUON_TRY(load(view.buffer, view.offset * size, stretch.bytes));
  return stretch;
}

}  // namespace actuon::cli
