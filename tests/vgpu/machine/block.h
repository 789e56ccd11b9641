#pragma once

#include <vector>

#include "tests/vgpu/machine/async_proxy.h"
#include "tests/vgpu/machine/global_memory.h"
#include "tests/vgpu/machine/predecessors.h"
#include "tests/vgpu/machine/shared_memory.h"
#include "tests/vgpu/machine/warp.h"

namespace actuon::vgpu {

struct Launch {
  std::shared_ptr<const Kernel> kernel;
  Dimensions grid{};
  Dimensions block{};
  std::uint32_t dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;  ///< Laid out by the kernel's `parameter_layout`.
  const void* owner = nullptr;        ///< Whose device memory the kernel may use.
};

/// What the warps of the running block share.
struct Block {
  const Launch& launch;
  GlobalMemory& global;
  SharedMemory shared;
  const Predecessors* predecessors;  ///< Null unless the kernel began over a programmatic edge.
  AsyncProxy proxy{};
  Dimensions index{};
  std::uint32_t votes = 0;  ///< The threads that brought a true predicate to this barrier.
  /// For each warp, the lanes that are ordered after a `griddepcontrol.wait`.
  std::array<LaneMask, 32> waited{};
  /// Whether another lane has executed `griddepcontrol.launch_dependents`.
  bool released_early = false;
  std::uint64_t instructions = 0;  ///< In all blocks so far, counted once for a warp.

  bool has_waited() const { return waited != decltype(waited){}; }
  Dimensions thread_index(std::uint32_t thread) const;
  std::string describe_thread(std::uint32_t thread) const;

  /// `lane` waits at a barrier, while `other_thread` is at `elsewhere` (null if it has exited).
  [[noreturn]] void fault_divergent_barrier(const Warp& warp, int lane, std::uint32_t other_thread,
                                            const Instruction* elsewhere) const;
};

struct Outcome {
  std::uint64_t instructions = 0;
  bool waited = false;  ///< Whether any thread executed `griddepcontrol.wait`.
  /// Whether a block waited before it let dependents begin, which then find this kernel's
  /// predecessors finished.
  bool held_dependents = false;
};

/// Runs the blocks one after another. Throws an `Error` at the first fault.
Outcome run_kernel(const Launch& launch, GlobalMemory& global, const Predecessors* predecessors);

}  // namespace actuon::vgpu
