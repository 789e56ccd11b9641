#pragma once

#include <map>
#include <vector>

#include "tests/vgpu/machine/shared_memory.h"

namespace actuon::vgpu {

/// The work in a block's shared memory that goes on beside its threads: the copy engine's, which
/// an `mbarrier` counts, and the reads of `wgmma`.
///
/// Warps run one after another, and a copy's bytes move at once. So a warp may wait only for copies
/// that it, an earlier warp, or any warp before a barrier has started; anything else is a fault.
class AsyncProxy {
 public:
  void barrier();
  /// At the end of a block.
  void check_idle(const Warp& warp) const;

  void initialise(const Warp& warp, int lane, std::uint32_t address, std::uint32_t count);
  /// Shows the copy engine the barriers that this thread has initialised.
  void fence(const Warp& warp, LaneMask lanes);
  void arrive(const Warp& warp, int lane, std::uint32_t address, std::uint32_t expected_bytes);
  void begin_copy(const Warp& warp, int lane, std::uint32_t destination, std::uint32_t bytes,
                  std::uint32_t barrier_address);
  void wait(const Warp& warp, int lane, std::uint32_t address, std::uint32_t parity);

  // A warp's products. `read` needs an `open_products` since the last wait, and counts as a read
  // both now and at the wait for its group.
  void open_products(const Warp& warp);
  void read(Warp& warp, SharedAccess access);
  void commit_products(const Warp& warp);
  void finish_products(Warp& warp, std::uint32_t spared);

 private:
  struct Range {
    std::uint32_t begin;
    std::uint32_t end;
  };
  struct Barrier {
    std::uint32_t count = 0;
    std::uint32_t pending = 0;
    std::int64_t awaited_bytes = 0;
    std::uint32_t phase = 0;
    int thread = 0;          ///< That initialised it.
    bool is_public = false;  ///< Whether a barrier of the block has followed that.
    bool is_fenced = false;
    std::vector<Range> arriving;  ///< In this phase.
    std::vector<Range> arrived;   ///< In the last, until they are known to all warps.
    std::uint32_t informed_warps = 0;
  };
  struct Products {
    bool is_open = false;
    std::vector<std::vector<SharedAccess>> groups{1};  ///< The last is not yet committed.
  };

  Barrier& find(const Warp& warp, int lane, std::uint32_t address);
  static void advance(const Warp& warp, int lane, Barrier& barrier);

  std::map<std::uint32_t, Barrier> barriers_;
  std::map<int, Products> products_;  ///< By warp.
};

}  // namespace actuon::vgpu
