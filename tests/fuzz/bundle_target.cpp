// Opens a bundle and runs it, on the reference and on the CPU, and lays it out for CUDA.
#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes) (static_cast<void>(start), static_cast<void>(bytes))
#endif

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/layout.h"
#include "backends/cuda/steps.h"
#include "core/program/schema.h"
#include "core/runtime/model.h"
#include "tests/fuzz/bundle/mutation.h"
#include "tests/fuzz/bundle/seeds.h"
#include "tests/fuzz/robot.h"

namespace actuon::fuzz {
namespace {

// A valid program may run for days, so each backend runs only those of so many operations.
constexpr double kMostReferenceWork = 2e4;
constexpr double kMostNarrowWork = 1e5;
constexpr double kMostCpuWork = 4e6;
constexpr std::size_t kMostTestCalls = 4;

double work_of(const Bundle& bundle) {
  // Moving an element costs as much as this many operations of a product.
  constexpr double kElementCost = 16;
  double work = 0;
  for (const ScheduleEntry& entry : bundle.schedule.entries) {
    double run = 0;
    for (const Step& step : bundle.program.methods()[entry.method].steps) {
      run += static_cast<double>(count_flops(step.op, step.inputs, step.output));
      run += kElementCost * static_cast<double>(element_count(step.output.shape));
      for (const View& input : step.inputs) {
        run += kElementCost * static_cast<double>(element_count(input.shape));
      }
    }
    // An empty run still takes a call.
    work += (run + kElementCost) * entry.most_runs;
  }
  return work;
}

/// To a sanitizer a block is one allocation. Poisoning the buffers that nothing uses lets it see a
/// kernel that strays from its neighbour.
void poison_unused_buffers(const Bundle& bundle, const Executor& executor) {
  const std::span<const Buffer> buffers = bundle.program.buffers();
  std::vector<bool> used(buffers.size());
  for (const Method& method : bundle.program.methods()) {
    for (const Step& step : method.steps) {
      used[step.output.buffer] = true;
      for (const View& input : step.inputs) {
        if (input.present()) {
          used[input.buffer] = true;
        }
      }
    }
  }
  for (BufferId id = 0; id < buffers.size(); ++id) {
    const BufferKind kind = buffers[id].kind;
    if (!used[id] && (kind == BufferKind::Constant || kind == BufferKind::Output)) {
      ASAN_POISON_MEMORY_REGION(executor.read(id).data(), buffers[id].bytes());
    }
  }
}

bool run_on(const actuon_backend* backend, std::span<const std::byte> file, bool may_run) {
  actuon_options options = ACTUON_INIT(actuon_options);
  options.backend = backend;
  options.flags = ACTUON_KEEP_TEST_CASES;
  Robot robot;
  if (!robot.open(file, options) || !may_run) {
    return false;
  }
  const auto& slot = *reinterpret_cast<const PolicySlot*>(robot.policy());
  const Bundle& bundle = slot.model->bundle();
  poison_unused_buffers(bundle, *slot.executor);
  const bool moved = robot.play();

  std::size_t calls = 0;
  for (const TestCase& test : bundle.tests.cases) {
    calls += test.calls.size();
  }
  if (calls <= kMostTestCalls) {
    actuon_error error{};
    accepted(actuon_self_test(robot.policy(), nullptr, &error), error);
  }
  return moved;
}

/// All of CUDA's opening that needs neither a device nor the toolkit.
void plan_for_cuda(const Program& program) {
  Bytes tables = garbage(Arena::kAlignment + cuda::Layout::table_bytes(program) +
                         cuda::Steps::table_bytes(program));
  Bytes scratch = garbage(Arena::kAlignment + std::max(cuda::Layout::scratch_bytes(program),
                                                       cuda::Steps::scratch_bytes(program)));
  Arena arena(tables);
  const Status laid_out = cuda::Layout::plan(program, {}, arena, Arena(scratch)).status();
  require(laid_out.ok(), "a verified program has a layout", laid_out.message());
  const Status grouped = cuda::Steps::find(program, arena, Arena(scratch)).status();
  require(grouped.ok(), "a verified program's steps can be grouped", grouped.message());
}

/// Gives the work of a bundle that is valid.
Result<double> check(std::span<const std::byte> file) {
  Container container;
  ACTUON_TRY(container.open(file));
  Arena arena(measuring_memory());
  ACTUON_ASSIGN(const Bundle bundle, Bundle::load(container, /*keep_tests=*/true, arena));
  ACTUON_TRY(BundleWeights(container, bundle).finish());
  plan_for_cuda(bundle.program);
  return work_of(bundle);
}

bool run(std::span<const std::byte> input) {
  const Bytes file = seal(unpack(input));
  const Result<double> checked = check(file);
  if (!accepted(checked.status())) {
    return false;
  }
  const double work = checked.value();
  if (work <= kMostReferenceWork) {
    run_on(actuon_backend_reference(), file, true);
  }
  for (const auto set : {cpu::InstructionSet::Portable, cpu::InstructionSet::Avx2}) {
    const actuon_backend* narrower = cpu::backend_for(set);
    if (work <= kMostNarrowWork && narrower != nullptr && narrower != actuon_backend_cpu()) {
      run_on(narrower, file, true);
    }
  }
  return run_on(actuon_backend_cpu(), file, work <= kMostCpuWork);
}

}  // namespace

const Target bundle_target{"bundle", run, bundle_seeds, mutate_bundle};

}  // namespace actuon::fuzz
