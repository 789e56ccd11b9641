// The reference operators as a backend: weights as the bundle has them, and one step at a time.
#include "core/runtime/backend.h"

#include <algorithm>

#include "actuon.h"
#include "backends/reference/evaluate.h"
#include "core/memory/planner.h"

namespace actuon::reference {
namespace {

constexpr int kMaxSlots =
    std::max<int>({Pointwise::kMaxInputs, Matmul::kScales + 1, Attention::kSlotCount});

/// What all executors of a loaded program share.
struct Layout {
  Program program;
  MemoryPlan plan;
  std::span<std::byte*> constants;  ///< By buffer; null for other kinds.
};

class ReferenceExecutor final : public Executor {
 public:
  ReferenceExecutor(const Layout& layout, std::byte* block) : layout_(layout), block_(block) {
    zero(layout.plan.inputs);
    zero(layout.plan.outputs);
    zero(layout.plan.state);
  }

  Status write(BufferId input, const InputRows& rows) override {
    if (rows.on_device) {
      return invalid_argument("the reference backend expected host memory, got CUDA memory");
    }
    copy_host_rows(rows, start_of(input));
    return ok();
  }

  Status run(MethodId method) override {
    for (const Step& step : layout_.program.methods()[method].steps) {
      compute(step);
    }
    return ok();
  }

  Status run_step(MethodId method, std::size_t index) override {
    compute(layout_.program.methods()[method].steps[index]);
    return ok();
  }

  std::byte* host_buffer(BufferId buffer) override {
    return layout_.constants[buffer] == nullptr ? start_of(buffer) : nullptr;
  }

  std::span<const std::byte> read(BufferId output) const override {
    return {start_of(output), layout_.program.buffers()[output].bytes()};
  }

  Status reset() override {
    zero(layout_.plan.state);
    return ok();
  }

  void close() override {}

 private:
  void compute(const Step& step) {
    std::array<const void*, kMaxSlots> inputs{};
    for (std::size_t slot = 0; slot < step.inputs.size(); ++slot) {
      if (step.inputs[slot].present()) {
        inputs[slot] = start_of(step.inputs[slot].buffer);
      }
    }
    evaluate(step, inputs, start_of(step.output.buffer));
  }

  std::byte* start_of(BufferId buffer) const {
    std::byte* constant = layout_.constants[buffer];
    return constant != nullptr ? constant : block_ + layout_.plan.buffer_offsets[buffer];
  }

  void zero(MemoryPlan::Stretch stretch) {
    std::fill_n(block_ + stretch.offset, stretch.bytes, std::byte{0});
  }

  const Layout& layout_;
  std::byte* block_;
};

class ReferenceProgram final : public LoadedProgram {
 public:
  explicit ReferenceProgram(const Layout& layout) : layout_(layout) {}

  Result<Executor*> start(int /*slot*/, Arena& arena) const override {
    ACTUON_ASSIGN(const std::span<std::byte> block, arena.allocate_bytes(layout_.plan.bytes));
    ACTUON_ASSIGN(Executor * executor, arena.create<ReferenceExecutor>(layout_, block.data()));
    return executor;
  }

  DeviceReport report() const override { return {.name = "CPU, plain loops in double precision"}; }

  void close() override {}

 private:
  Layout layout_;
};

class ReferenceBackend final : public Backend {
 public:
  const char* name() const override { return "reference"; }

  Status probe(const BackendSettings& /*settings*/) const override { return ok(); }

  std::size_t scratch_bytes(const Program& program) const override {
    return Arena::bytes_for(plan_bytes(program)) + planner_scratch_bytes(program);
  }

  Result<Footprint> measure(const Program& program, const BackendSettings& /*settings*/,
                            Arena scratch) const override {
    ACTUON_ASSIGN(Arena tables, scratch.split(plan_bytes(program)));
    ACTUON_ASSIGN(const MemoryPlan plan, plan_memory(program, {}, tables, scratch));
    Footprint footprint;
    footprint.model_host = tables.used() + Arena::bytes_for<std::byte*>(program.buffers().size()) +
                           Arena::bytes_for<ReferenceProgram>();
    for (const Buffer& buffer : program.buffers()) {
      if (buffer.kind == BufferKind::Constant) {
        footprint.model_host += Arena::bytes_for(buffer.bytes());
      }
    }
    footprint.policy_host = Arena::bytes_for(plan.bytes) + Arena::bytes_for<ReferenceExecutor>();
    return footprint;
  }

  Result<LoadedProgram*> load(const Program& program, const BackendSettings& /*settings*/,
                              WeightSource& weights, Arena& arena, Arena scratch) const override {
    const std::span<const Buffer> buffers = program.buffers();
    ACTUON_ASSIGN(const MemoryPlan plan, plan_memory(program, {}, arena, scratch));
    ACTUON_ASSIGN(const std::span<std::byte*> constants,
                  arena.allocate<std::byte*>(buffers.size()));
    for (BufferId id = 0; id < buffers.size(); ++id) {
      if (buffers[id].kind == BufferKind::Constant) {
        ACTUON_ASSIGN(const std::span<std::byte> bytes, arena.allocate_bytes(buffers[id].bytes()));
        ACTUON_TRY(weights.read(id, bytes));
        constants[id] = bytes.data();
      }
    }
    ACTUON_ASSIGN(LoadedProgram * loaded,
                  arena.create<ReferenceProgram>(Layout{program, plan, constants}));
    return loaded;
  }
};

constexpr ReferenceBackend kBackend;

}  // namespace
}  // namespace actuon::reference

const actuon_backend* actuon_backend_reference() {
  return &actuon::reference::kBackend;
}
