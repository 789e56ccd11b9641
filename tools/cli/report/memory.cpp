#include "tools/cli/report/memory.h"

#include <array>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "backends/cuda/problem.h"
#include "core/memory/planner.h"
#include "core/memory/scratch.h"

namespace actuon::cli {
namespace {

/// What the backend asks of the planner. It refers to `step_scratch`, which starts as zeros.
Result<PlanRequest> request_of(const Program& program, const actuon_options& options,
                               std::size_t workspace_bytes, std::span<std::size_t> step_scratch,
                               Arena scratch) {
  if (options.backend == actuon_backend_cuda()) {
    auto bytes = step_scratch.begin();
    for (const Method& method : program.methods()) {
      for (const Step& step : method.steps) {
        *bytes++ = cuda::workspace_for(step, workspace_bytes);
      }
    }
    return PlanRequest{StepOrder::Concurrent, cuda::kAlignment, step_scratch};
  }
  if (options.backend == actuon_backend_cpu()) {
    ACTUON_TRY(
        cpu::find_step_scratch(program, static_cast<int>(options.threads), step_scratch, scratch));
  }
  return PlanRequest{.step_scratch = step_scratch};
}

/// By buffer; empty for those that the signature does not name.
std::vector<const char*> names_of_buffers(const compiler::BundleContents& bundle) {
  std::vector<const char*> names(bundle.buffers.size(), "");
  const Signature& signature = bundle.signature;
  for (const Input& input : signature.inputs) {
    names[input.buffer] = input.name;
  }
  for (const Carried& tensor : signature.carried) {
    names[tensor.input] = names[tensor.output] = tensor.name;
  }
  names[signature.chunk_buffer] = "action";
  return names;
}

void add_plan(Json& json, const compiler::BundleContents& bundle, const PlanRequest& request,
              const MemoryPlan& plan) {
  constexpr std::array<const char*, kBufferKindCount> kKinds{"activation", "weight", "input",
                                                             "output", "state"};
  const std::vector<const char*> names = names_of_buffers(bundle);
  std::vector<Json> buffers;
  for (BufferId id = 0; id < bundle.buffers.size(); ++id) {
    const Buffer& buffer = bundle.buffers[id];
    Json& entry = buffers.emplace_back();
    entry.set("kind", kKinds[static_cast<std::size_t>(buffer.kind)]);
    entry.set("name", names[id]);
    entry.set("bytes", buffer.bytes());
    entry.set("offset", plan.buffer_offsets[id]);
  }
  std::vector<Json> scratch;
  for (std::size_t step = 0; step < request.step_scratch.size(); ++step) {
    if (request.step_scratch[step] != 0) {
      Json& entry = scratch.emplace_back();
      entry.set("step", step);
      entry.set("bytes", request.step_scratch[step]);
      entry.set("offset", plan.scratch_offsets[step]);
    }
  }
  json.set("blockBytes", plan.bytes);
  json.set("concurrent", request.order == StepOrder::Concurrent);
  json.set("buffers", buffers);
  json.set("scratch", scratch);
}

}  // namespace

Result<Json> describe_memory(const compiler::BundleContents& bundle, const actuon_options& options,
                             const actuon_memory& memory, std::size_t workspace_bytes) {
  Json json;
  json.set("host", memory.host);
  json.set("pinned", memory.pinned);
  json.set("device", memory.device);
  Pages pages;
  ACTUON_TRY(with_enough_pages(pages, [&](Arena arena) -> Status {
    ACTUON_ASSIGN(const Program program, Program::verify(bundle.buffers, bundle.methods, arena));
    std::vector<std::size_t> step_scratch(program.step_count());
    ACTUON_ASSIGN(const PlanRequest request,
                  request_of(program, options, workspace_bytes, step_scratch, arena));
    ACTUON_ASSIGN(Arena tables, arena.split(plan_bytes(program)));
    ACTUON_ASSIGN(const MemoryPlan plan, plan_memory(program, request, tables, arena));
    add_plan(json, bundle, request, plan);
    return ok();
  }));
  return json;
}

}  // namespace actuon::cli
