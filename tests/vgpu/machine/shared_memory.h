#pragma once

#include <vector>

#include "tests/vgpu/machine/warp.h"

namespace actuon::vgpu {

/// One warp's access to shared memory, already known to be aligned.
struct SharedAccess {
  /// Lanes outside `lanes` repeat the address of a lane inside.
  Lanes<std::uint32_t> addresses;
  std::uint32_t lowest;
  std::uint32_t highest;
  std::uint32_t bytes;  ///< For each lane.
  LaneMask lanes;
};

/// A block's shared memory, which faults on accesses that are out of bounds, undefined or racing.
///
/// Two threads race if they touch the same bytes, one writes, and no barrier that both took part in
/// lies between. The order in which the warps happen to run here plays no part in that.
class SharedMemory {
 public:
  SharedMemory(const Kernel& kernel, std::uint32_t dynamic_bytes, int warp_count);

  std::byte* data() { return data_.data(); }
  std::uint32_t dynamic_address() const { return dynamic_address_; }

  /// Begins a block: every byte is undefined.
  void start();
  void barrier();
  void synchronize(int warp, LaneMask members);

  void check_read(const Warp& warp, const SharedAccess& access);
  void check_write(const Warp& warp, const SharedAccess& access);

  /// Puts bytes that `check_write` has just passed in flight: any access to them is a fault.
  void begin_copies(const Warp& warp, const Lanes<std::byte*>& destinations, std::uint32_t bytes,
                    LaneMask lanes);
  /// Closes each lane's current group of copies.
  void commit_copies(const Warp& warp, LaneMask lanes);
  /// Lands each lane's closed groups, except the `spared` newest, as writes that it makes now.
  void finish_copies(const Warp& warp, LaneMask lanes, std::uint32_t spared);

  /// Faults unless `lane` may write these bytes, and puts them in flight until they `land`.
  void begin_bulk_copy(const Warp& warp, int lane, std::uint32_t address, std::uint32_t bytes);
  /// From now on any thread may read them.
  void land(std::uint32_t address, std::uint32_t bytes);

 private:
  /// Rises at every barrier of a block or a warp.
  using Time = std::uint32_t;

  struct Visit {
    Time time = 0;
    std::uint32_t line = 0;
    LaneMask lanes = 0;
    int warp = 0;
  };
  struct Readers {
    Visit read;
    Visit other_read;  ///< By another warp than `read`.
  };
  struct PendingRead {
    PendingRead(const SharedAccess& what, const Visit& who) : access(what), visit(who) {}
    SharedAccess access;
    Visit visit;
  };
  struct Range {
    std::uint32_t begin;
    std::uint32_t end;
  };
  struct WarpClock {
    Time now = 0;
    /// What lane b did before `known[a][b]` is ordered before what lane a does now.
    Lanes<Lanes<Time>> known{};
  };
  struct PendingCopy {
    Lanes<std::uint32_t> cells;  ///< The first of each lane.
    Lanes<std::uint32_t> groups;
    std::uint32_t cell_count;
    LaneMask lanes;
  };
  struct WarpCopies {
    std::vector<PendingCopy> pending;
    Lanes<std::uint32_t> open_groups{};
  };

  Visit visit_by(const Warp& warp, LaneMask lanes) const;
  bool is_settled(const SharedAccess& access) const;
  void check_bounds(const Warp& warp, const SharedAccess& access, const char* verb) const;
  void check_order(const Warp& warp, int lane, const Visit& earlier, std::uint32_t address,
                   const char* conflict) const;
  void check_landed(const Warp& warp, int lane, std::uint32_t cell, const char* verb) const;
  void record_reads(Range range);
  void record(const PendingRead& read);

  Layout layout_;
  std::uint32_t dynamic_address_;
  int cell_shift_;
  std::vector<std::byte> data_;

  // A cell is as many bytes as the kernel's smallest access has.
  std::vector<Visit> writers_;
  std::vector<Readers> readers_;
  Time last_recorded_read_ = 0;

  // One flag a cell. A settled cell was written, but not since the last barrier, so anyone may
  // read it. Cells outside every variable are never written.
  std::vector<std::uint8_t> unwritten_;
  std::vector<std::uint8_t> unsettled_;

  // Most reads meet no write before the next barrier, so they reach the cells only on demand.
  std::vector<PendingRead> pending_reads_;
  std::vector<Range> pending_ranges_;

  // A cell in flight also counts as unwritten, and its writer is the copy.
  std::vector<std::uint8_t> in_flight_;
  std::vector<WarpCopies> copies_;

  Time clock_ = 0;
  Time last_barrier_ = 0;
  std::vector<WarpClock> warp_clocks_;
};

}  // namespace actuon::vgpu
