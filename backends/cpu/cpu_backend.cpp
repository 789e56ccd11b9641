#include "backends/cpu/cpu_backend.h"

#include <algorithm>

#include "actuon.h"
#include "backends/cpu/constants.h"
#include "backends/cpu/executor.h"
#include "backends/cpu/operators/operators.h"
#include "platform/cpu_features.h"

namespace actuon::cpu {
namespace {

class CpuProgram final : public LoadedProgram {
 public:
  explicit CpuProgram(const Model& model) : model_(model) {}

  Result<Executor*> start(int /*slot*/, Arena& arena) const override {
    return start_executor(model_, arena);
  }
  DeviceReport report() const override { return {.name = model_.machine.kernels.name}; }
  void close() override {}

 private:
  Model model_;
};

/// Fills `step_bytes`, and returns the floats that each thread needs.
std::size_t count_scratch(const Program& program, const Machine& machine,
                          std::span<std::size_t> step_bytes) {
  std::size_t thread_floats = 0;
  std::size_t step_index = 0;
  for (const Method& method : program.methods()) {
    for (const Step& step : method.steps) {
      const ScratchNeeds needs =
          std::visit([&](const auto& op) { return scratch_needs(op, step, machine); }, step.op);
      step_bytes[step_index++] = needs.step * sizeof(float);
      thread_floats = std::max<std::size_t>(thread_floats, needs.thread);
    }
  }
  return thread_floats;
}

/// The model without its constants. The memory plan's tables come from `arena`.
Result<Model> plan_model(const Program& program, const BackendSettings& settings,
                         const Machine& machine, Arena& arena, Arena scratch) {
  ACTUON_ASSIGN(const std::span<std::size_t> step_bytes,
                scratch.allocate<std::size_t>(program.step_count()));
  const std::size_t thread_floats = count_scratch(program, machine, step_bytes);
  ACTUON_ASSIGN(const MemoryPlan memory,
                plan_memory(program, {.step_scratch = step_bytes}, arena, scratch));
  return Model{program, settings, machine, memory, thread_floats};
}

class CpuBackend final : public Backend {
 public:
  explicit constexpr CpuBackend(const Kernels& kernels) : kernels_(kernels) {}

  const Kernels& kernels() const { return kernels_; }

  const char* name() const override { return "cpu"; }
  Status probe(const BackendSettings& /*settings*/) const override { return ok(); }

  std::size_t scratch_bytes(const Program& program) const override {
    return ConstantPlan::scratch_bytes(program) + plan_bytes(program) +
           Arena::bytes_for<std::size_t>(program.step_count()) + planner_scratch_bytes(program);
  }

  Result<Footprint> measure(const Program& program, const BackendSettings& settings,
                            Arena scratch) const override {
    ACTUON_ASSIGN(const ConstantPlan constants, ConstantPlan::make(program, kernels_, scratch));
    ACTUON_ASSIGN(Arena tables, scratch.split(plan_bytes(program)));
    const Machine machine{kernels_, settings.threads, constants.packed()};
    ACTUON_ASSIGN(const Model model, plan_model(program, settings, machine, tables, scratch));
    const std::size_t buffers = program.buffers().size();
    return Footprint{.model_host = Arena::bytes_for<bool>(buffers) + plan_bytes(program) +
                                   Arena::bytes_for<std::byte*>(buffers) +
                                   constants.stored_bytes() + Arena::bytes_for<CpuProgram>(),
                     .policy_host = executor_bytes(model),
                     .load_scratch = constants.staging_bytes()};
  }

  Result<LoadedProgram*> load(const Program& program, const BackendSettings& settings,
                              WeightSource& weights, Arena& arena, Arena scratch) const override {
    ACTUON_ASSIGN(const ConstantPlan constants, ConstantPlan::make(program, kernels_, scratch));
    const std::size_t buffers = program.buffers().size();
    ACTUON_ASSIGN(const std::span<bool> packed, arena.allocate<bool>(buffers));
    std::copy_n(constants.packed().begin(), buffers, packed.begin());
    const Machine machine{kernels_, settings.threads, packed};
    ACTUON_ASSIGN(Model model, plan_model(program, settings, machine, arena, scratch));

    ACTUON_ASSIGN(const std::span<std::byte*> places, arena.allocate<std::byte*>(buffers));
    ACTUON_TRY(constants.read(weights, places, arena, scratch));
    model.constants = places;
    ACTUON_ASSIGN(CpuProgram* const loaded, arena.create<CpuProgram>(model));
    return loaded;
  }

 private:
  const Kernels& kernels_;
};

constinit const CpuBackend kPortableBackend(kPortableKernels);
#ifdef __x86_64__
constinit const CpuBackend kAvx2Backend(kAvx2Kernels);
constinit const CpuBackend kAvx512Backend(kAvx512Kernels);
#elif defined(__aarch64__)
constinit const CpuBackend kNeonBackend(kNeonKernels);
constinit const CpuBackend kNeonBf16Backend(kNeonBf16Kernels);
#endif

}  // namespace

const Backend* backend_for(InstructionSet set) {
#ifdef __x86_64__
  if (set == InstructionSet::Avx512 && detect_cpu_features().avx512) {
    return &kAvx512Backend;
  }
  if (set == InstructionSet::Avx2 && detect_cpu_features().avx2) {
    return &kAvx2Backend;
  }
#elif defined(__aarch64__)
  if (set == InstructionSet::NeonBf16 && detect_cpu_features().bf16) {
    return &kNeonBf16Backend;
  }
  if (set == InstructionSet::Neon) {
    return &kNeonBackend;
  }
#endif
  return set == InstructionSet::Portable ? &kPortableBackend : nullptr;
}

const char* kernels_name() {
  return static_cast<const CpuBackend*>(actuon_backend_cpu())->kernels().name;
}

Status find_step_scratch(const Program& program, int threads, std::span<std::size_t> bytes,
                         Arena scratch) {
  const Kernels& kernels = static_cast<const CpuBackend*>(actuon_backend_cpu())->kernels();
  ACTUON_ASSIGN(const ConstantPlan constants, ConstantPlan::make(program, kernels, scratch));
  count_scratch(program, {kernels, threads, constants.packed()}, bytes);
  return ok();
}

}  // namespace actuon::cpu

const actuon_backend* actuon_backend_cpu() {
  using actuon::cpu::InstructionSet;
  for (const InstructionSet set : {InstructionSet::Avx512, InstructionSet::Avx2,
                                   InstructionSet::NeonBf16, InstructionSet::Neon}) {
    if (const actuon::Backend* backend = actuon::cpu::backend_for(set)) {
      return backend;
    }
  }
  return actuon::cpu::backend_for(InstructionSet::Portable);
}
