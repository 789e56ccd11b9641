#include "tests/vgpu/machine/block.h"

#include <cfenv>

namespace actuon::vgpu {
namespace {

/// Keeps the calling thread's rounding and flush modes from reaching the kernel.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;

 private:
  std::fenv_t saved_{};
};

/// Runs each warp as far as it can go. Returns whether they all wait at one barrier.
bool run_to_barrier(Block& block, std::vector<Warp>& warps) {
  const Instruction* barrier = nullptr;
  for (Warp& warp : warps) {
    warp.run();
    const Instruction* reached = warp.barrier();
    if (warp.index() == 0) {
      barrier = reached;
    } else if (reached != barrier && reached != nullptr) {
      block.fault_divergent_barrier(warp, 0, 0, barrier);
    } else if (reached != barrier) {
      block.fault_divergent_barrier(warps[0], 0, warp.index() * kWarpSize, nullptr);
    }
  }
  return barrier != nullptr;
}

void run_block(Block& block, std::vector<Warp>& warps) {
  block.shared.start();
  block.proxy = {};
  block.waited.fill(0);
  block.released_early = false;
  for (Warp& warp : warps) {
    warp.start();
  }
  while (run_to_barrier(block, warps)) {
    block.shared.barrier();
    block.proxy.barrier();
    block.waited.fill(block.has_waited() ? kAllLanes : 0);
    for (Warp& warp : warps) {
      warp.leave_barrier();
    }
    block.votes = 0;
  }
  block.proxy.check_idle(warps[0]);
}

}  // namespace

Dimensions Block::thread_index(std::uint32_t thread) const {
  const Dimensions& size = launch.block;
  return {thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1]};
}

std::string Block::describe_thread(std::uint32_t thread) const {
  const Dimensions place = thread_index(thread);
  return format("thread (%u, %u, %u)", place[0], place[1], place[2]);
}

void Block::fault_divergent_barrier(const Warp& warp, int lane, std::uint32_t other_thread,
                                    const Instruction* elsewhere) const {
  const std::string where =
      elsewhere != nullptr ? format("waits at PTX line %u", elsewhere->line) : "has exited";
  warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
             "divergent barrier: " + describe_thread(other_thread) + " " + where);
}

Outcome run_kernel(const Launch& launch, GlobalMemory& global, const Predecessors* predecessors) {
  const DefaultFloatEnvironment environment;
  const int warp_count = static_cast<int>((volume(launch.block) + kWarpSize - 1) / kWarpSize);
  Block block{launch, global, SharedMemory(*launch.kernel, launch.dynamic_shared_bytes, warp_count),
              predecessors};
  Outcome outcome;
  std::vector<Warp> warps;
  warps.reserve(warp_count);
  for (int index = 0; index < warp_count; ++index) {
    warps.emplace_back(block, index);
  }
  for (std::uint32_t z = 0; z < launch.grid[2]; ++z) {
    for (std::uint32_t y = 0; y < launch.grid[1]; ++y) {
      for (std::uint32_t x = 0; x < launch.grid[0]; ++x) {
        block.index = {x, y, z};
        run_block(block, warps);
        outcome.waited |= block.has_waited();
        outcome.held_dependents |= block.has_waited() && !block.released_early;
      }
    }
  }
  outcome.instructions = block.instructions;
  return outcome;
}

}  // namespace actuon::vgpu
