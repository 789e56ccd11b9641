#include "backends/cpu/executor.h"

#include <algorithm>

#include "backends/cpu/float_mode.h"
#include "backends/cpu/operators/operators.h"
#include "platform/clock.h"

namespace actuon::cpu {
namespace {

class CpuExecutor final : public Executor {
 public:
  explicit CpuExecutor(const Model& model) : model_(model) {}

  Status start(Arena& arena) {
    ACTUON_ASSIGN(block_, arena.allocate_bytes(model_.memory.bytes));
    std::fill(block_.begin(), block_.end(), std::byte{0});
    ACTUON_ASSIGN(buffers_, arena.allocate<std::byte*>(model_.program.buffers().size()));
    for (BufferId buffer = 0; buffer < buffers_.size(); ++buffer) {
      const bool constant = model_.program.buffers()[buffer].kind == BufferKind::Constant;
      buffers_[buffer] = constant ? model_.constants[buffer]
                                  : block_.data() + model_.memory.buffer_offsets[buffer];
    }
    return pool_.start(model_.settings, model_.thread_scratch_floats, arena);
  }

  Status write(BufferId input, const InputRows& rows) override {
    if (rows.on_device) {
      return invalid_argument("the cpu backend: expected host memory, got CUDA memory");
    }
    copy_host_rows(rows, buffers_[input]);
    return ok();
  }

  Status run(MethodId method) override {
    return run_steps(method, 0, model_.program.methods()[method].steps.size());
  }

  Status run_step(MethodId method, std::size_t index) override {
    return run_steps(method, index, 1);
  }

  std::byte* host_buffer(BufferId buffer) override {
    const bool constant = model_.program.buffers()[buffer].kind == BufferKind::Constant;
    return constant ? nullptr : buffers_[buffer];
  }

  bool time_steps(std::span<std::int64_t> durations_ns) override {
    durations_ns_ = durations_ns;
    return true;
  }

  std::span<const std::byte> read(BufferId output) const override {
    return {buffers_[output], model_.program.buffers()[output].bytes()};
  }

  Status reset() override {
    const MemoryPlan::Stretch state = model_.memory.state;
    std::fill_n(block_.data() + state.offset, state.bytes, std::byte{0});
    return ok();
  }

  void close() override { pool_.stop(); }

 private:
  Status run_steps(MethodId method, std::size_t first, std::size_t count) {
    const StandardFloatMode mode;
    const std::span<const Method> methods = model_.program.methods();
    std::size_t step_index = first;
    for (const Method& earlier : methods.first(method)) {
      step_index += earlier.steps.size();
    }
    for (const Step& step : methods[method].steps.subspan(first, count)) {
      std::byte* scratch = block_.data() + model_.memory.scratch_offsets[step_index];
      const std::int64_t start_ns = durations_ns_.empty() ? 0 : monotonic_ns();
      const Context context{model_.machine, pool_, buffers_, reinterpret_cast<float*>(scratch)};
      ACTUON_TRY(std::visit([&](const auto& op) { return cpu::run(op, step, context); }, step.op));
      if (!durations_ns_.empty()) {
        durations_ns_[step_index] = monotonic_ns() - start_ns;
      }
      ++step_index;
    }
    return ok();
  }

  const Model& model_;
  std::span<std::byte> block_;
  std::span<std::byte*> buffers_;
  std::span<std::int64_t> durations_ns_;
  ThreadPool pool_;
};

}  // namespace

std::size_t executor_bytes(const Model& model) {
  return Arena::bytes_for<CpuExecutor>() + Arena::bytes_for(model.memory.bytes) +
         Arena::bytes_for<std::byte*>(model.program.buffers().size()) +
         ThreadPool::bytes_for(model.settings.threads, model.thread_scratch_floats);
}

Result<Executor*> start_executor(const Model& model, Arena& arena) {
  ACTUON_ASSIGN(CpuExecutor* const executor, arena.create<CpuExecutor>(model));
  ACTUON_TRY(executor->start(arena));
  return executor;
}

}  // namespace actuon::cpu
