// Where everything lies in a model's one device allocation and its one pinned allocation.
//
//     device: | weights | policy 0: inputs, outputs, state, activations | policy 1 ... |
//     pinned: | policy 0: inputs, outputs | policy 1 ... |
//
// Until the first policy starts, the weights pass through the pinned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/memory/planner.h"

namespace actuon::cuda {

struct Layout {
  /// The tables take `table_bytes` from `arena`; `scratch` needs `planner_scratch_bytes`.
  static Result<Layout> plan(const Program& program, int policies, Arena& arena, Arena scratch);
  static std::size_t table_bytes(const Program& program);

  /// By buffer: a constant's within the weights, and any other's within its policy's blocks.
  std::span<const std::size_t> offsets;
  MemoryPlan::Stretch state;
  std::size_t weight_bytes = 0;
  std::size_t policy_device_bytes = 0;
  std::size_t policy_pinned_bytes = 0;
  std::size_t device_bytes = 0;
  std::size_t pinned_bytes = 0;
};

/// One policy's buffers.
class PolicyMemory {
 public:
  PolicyMemory(const Program& program, const Layout& layout, std::uint64_t device,
               std::byte* pinned, int slot)
      : buffers_(program.buffers()),
        offsets_(layout.offsets),
        weights_(device),
        block_(device + layout.weight_bytes + slot * layout.policy_device_bytes),
        pinned_(pinned + slot * layout.policy_pinned_bytes, layout.policy_pinned_bytes) {}

  std::uint64_t device_block() const { return block_; }
  std::span<std::byte> pinned_block() const { return pinned_; }

  std::uint64_t address_of(BufferId buffer) const {
    return (buffers_[buffer].kind == BufferKind::Constant ? weights_ : block_) + offsets_[buffer];
  }

  /// The host's copy of an input or an output.
  std::span<std::byte> pinned(BufferId buffer) const {
    return pinned_.subspan(offsets_[buffer], buffers_[buffer].bytes());
  }

 private:
  std::span<const Buffer> buffers_;
  std::span<const std::size_t> offsets_;
  std::uint64_t weights_;
  std::uint64_t block_;
  std::span<std::byte> pinned_;
};

}  // namespace actuon::cuda
