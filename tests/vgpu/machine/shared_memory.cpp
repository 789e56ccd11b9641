#include "tests/vgpu/machine/shared_memory.h"

#include <algorithm>

#include "tests/vgpu/machine/block.h"

namespace actuon::vgpu {
namespace {

constexpr std::size_t kMaxPendingReads = 8192;

}  // namespace

SharedMemory::SharedMemory(const Kernel& kernel, std::uint32_t dynamic_bytes, int warp_count)
    : layout_(kernel.shared_layout),
      dynamic_address_(layout_.place(dynamic_bytes, kernel.dynamic_shared_alignment)),
      cell_shift_(std::countr_zero(kernel.smallest_shared_access)),
      data_(layout_.extent()),
      writers_(layout_.extent() >> cell_shift_),
      readers_(writers_.size()),
      unwritten_(writers_.size()),
      unsettled_(writers_.size()),
      in_flight_(writers_.size()),
      copies_(warp_count),
      warp_clocks_(warp_count) {}

void SharedMemory::start() {
  std::fill(unwritten_.begin(), unwritten_.end(), 1);
  std::fill(in_flight_.begin(), in_flight_.end(), 0);
  for (WarpCopies& copies : copies_) {
    copies.pending.clear();
  }
  barrier();
}

void SharedMemory::barrier() {
  last_barrier_ = ++clock_;
  for (WarpClock& clock : warp_clocks_) {
    clock.now = clock_;
  }
  unsettled_ = unwritten_;
  pending_reads_.clear();
  pending_ranges_.clear();
}

void SharedMemory::synchronize(int warp, LaneMask members) {
  WarpClock& clock = warp_clocks_[warp];
  clock.now = ++clock_;
  Lanes<Time> joined{};
  for (const int member : EachLane{members}) {
    for (int other = 0; other < kWarpSize; ++other) {
      joined[other] = std::max(joined[other], clock.known[member][other]);
    }
    joined[member] = clock.now;
  }
  for (const int member : EachLane{members}) {
    clock.known[member] = joined;
  }
}

SharedMemory::Visit SharedMemory::visit_by(const Warp& warp, LaneMask lanes) const {
  return {warp_clocks_[warp.index()].now, warp.current().line, lanes, warp.index()};
}

bool SharedMemory::is_settled(const SharedAccess& access) const {
  const std::uint64_t end = (std::uint64_t{access.highest} + access.bytes) >> cell_shift_;
  const std::uint32_t begin = access.lowest >> cell_shift_;
  if (end > unsettled_.size()) {
    return false;
  }
  if (std::memchr(&unsettled_[begin], 1, end - begin) == nullptr) {
    return true;
  }
  std::uint8_t unsettled = 0;
  for (std::uint32_t part = 0; part < access.bytes >> cell_shift_; ++part) {
    for (const std::uint32_t address : access.addresses) {
      unsettled |= unsettled_[(address >> cell_shift_) + part];
    }
  }
  return unsettled == 0;
}

void SharedMemory::check_bounds(const Warp& warp, const SharedAccess& access,
                                const char* verb) const {
  if (layout_.contains(access.lowest,
                       std::uint64_t{access.highest} - access.lowest + access.bytes)) {
    return;
  }
  for (const int lane : EachLane{access.lanes}) {
    if (!layout_.contains(access.addresses[lane], access.bytes)) {
      warp.fault(lane, CUDA_ERROR_ILLEGAL_ADDRESS,
                 format("out-of-bounds %s of %u bytes at shared address 0x%x", verb, access.bytes,
                        access.addresses[lane]));
    }
  }
}

void SharedMemory::check_order(const Warp& warp, int lane, const Visit& earlier,
                               std::uint32_t address, const char* conflict) const {
  if (earlier.time < last_barrier_) {
    return;
  }
  const Lanes<Time>& known = warp_clocks_[warp.index()].known[lane];
  for (const int other : EachLane{earlier.lanes}) {
    if (earlier.warp != warp.index() || (other != lane && earlier.time >= known[other])) {
      warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
                 format("shared-memory race at address 0x%x: %s by %s at PTX line %u, with no "
                        "barrier between",
                        address, conflict,
                        warp.block().describe_thread(earlier.warp * kWarpSize + other).c_str(),
                        earlier.line));
    }
  }
}

void SharedMemory::check_landed(const Warp& warp, int lane, std::uint32_t cell,
                                const char* verb) const {
  if (in_flight_[cell] != 0) [[unlikely]] {
    const Visit& copy = writers_[cell];
    const int thread = copy.warp * kWarpSize + first_lane(copy.lanes);
    warp.fault(
        lane, CUDA_ERROR_LAUNCH_FAILED,
        format("%s of shared address 0x%x while a copy is in flight: %s has not waited for "
               "its cp.async at PTX line %u",
               verb, cell << cell_shift_, warp.block().describe_thread(thread).c_str(), copy.line));
  }
}

void SharedMemory::check_read(const Warp& warp, const SharedAccess& access) {
  if (!is_settled(access)) {
    check_bounds(warp, access, "read");
    for (const int lane : EachLane{access.lanes}) {
      const std::uint32_t address = access.addresses[lane];
      for (std::uint32_t cell = address >> cell_shift_;
           cell < (address + access.bytes) >> cell_shift_; ++cell) {
        if (unwritten_[cell] != 0) {
          check_landed(warp, lane, cell, "read");
          warp.fault(
              lane, CUDA_ERROR_LAUNCH_FAILED,
              format("read of undefined shared memory at address 0x%x", cell << cell_shift_));
        }
        check_order(warp, lane, writers_[cell], address, "a read follows a write");
      }
    }
  }
  if (pending_reads_.size() == kMaxPendingReads) {
    record_reads({0, UINT32_MAX});
  }
  pending_reads_.emplace_back(access, visit_by(warp, access.lanes));
  pending_ranges_.push_back({access.lowest, access.highest + access.bytes});
}

void SharedMemory::check_write(const Warp& warp, const SharedAccess& access) {
  check_bounds(warp, access, "write");
  record_reads({access.lowest, access.highest + access.bytes});
  const bool has_readers = last_recorded_read_ >= last_barrier_;
  const Time last_barrier = last_barrier_;
  const int shift = cell_shift_;
  const std::uint32_t cells_per_lane = access.bytes >> shift;
  Visit* writers = writers_.data();
  std::uint8_t* unwritten = unwritten_.data();
  std::uint8_t* unsettled = unsettled_.data();
  const Visit visit = visit_by(warp, 0);
  for (std::uint32_t part = 0; part < cells_per_lane; ++part) {
    for (const int lane : EachLane{access.lanes}) {
      const std::uint32_t cell = (access.addresses[lane] >> shift) + part;
      check_landed(warp, lane, cell, "write");
      if (has_readers || writers[cell].time >= last_barrier) {
        check_order(warp, lane, writers[cell], cell << shift, "a write follows a write");
        check_order(warp, lane, readers_[cell].read, cell << shift, "a write follows a read");
        check_order(warp, lane, readers_[cell].other_read, cell << shift, "a write follows a read");
      }
      writers[cell] = visit;
      writers[cell].lanes = kLaneBits[lane];
      unwritten[cell] = 0;
      unsettled[cell] = 1;
    }
  }
}

void SharedMemory::begin_copies(const Warp& warp, const Lanes<std::byte*>& destinations,
                                std::uint32_t bytes, LaneMask lanes) {
  WarpCopies& copies = copies_[warp.index()];
  PendingCopy copy{{}, copies.open_groups, bytes >> cell_shift_, lanes};
  for (const int lane : EachLane{lanes}) {
    copy.cells[lane] = (destinations[lane] - data_.data()) >> cell_shift_;
    std::fill_n(&in_flight_[copy.cells[lane]], copy.cell_count, 1);
    std::fill_n(&unwritten_[copy.cells[lane]], copy.cell_count, 1);
  }
  copies.pending.push_back(copy);
}

void SharedMemory::commit_copies(const Warp& warp, LaneMask lanes) {
  for (const int lane : EachLane{lanes}) {
    ++copies_[warp.index()].open_groups[lane];
  }
}

void SharedMemory::finish_copies(const Warp& warp, LaneMask lanes, std::uint32_t spared) {
  WarpCopies& copies = copies_[warp.index()];
  for (PendingCopy& copy : copies.pending) {
    for (const int lane : EachLane{copy.lanes & lanes}) {
      if (copies.open_groups[lane] - copy.groups[lane] > spared) {
        const std::uint32_t cell = copy.cells[lane];
        std::fill_n(&writers_[cell], copy.cell_count, visit_by(warp, kLaneBits[lane]));
        std::fill_n(&in_flight_[cell], copy.cell_count, 0);
        std::fill_n(&unwritten_[cell], copy.cell_count, 0);
        copy.lanes &= ~kLaneBits[lane];
      }
    }
  }
  std::erase_if(copies.pending, [](const PendingCopy& copy) { return copy.lanes == 0; });
}

void SharedMemory::begin_bulk_copy(const Warp& warp, int lane, std::uint32_t address,
                                   std::uint32_t bytes) {
  SharedAccess access{
      .lowest = address, .highest = address, .bytes = bytes, .lanes = kLaneBits[lane]};
  access.addresses.fill(address);
  check_write(warp, access);
  std::fill_n(&in_flight_[address >> cell_shift_], bytes >> cell_shift_, 1);
  std::fill_n(&unwritten_[address >> cell_shift_], bytes >> cell_shift_, 1);
}

void SharedMemory::land(std::uint32_t address, std::uint32_t bytes) {
  const std::uint32_t cell = address >> cell_shift_;
  const std::uint32_t count = bytes >> cell_shift_;
  std::fill_n(&writers_[cell], count, Visit{});
  for (std::vector<std::uint8_t>* flags : {&in_flight_, &unwritten_, &unsettled_}) {
    std::fill_n(&(*flags)[cell], count, 0);
  }
}

/// Moves the pending reads that may overlap `range` into the cells.
void SharedMemory::record_reads(Range range) {
  const auto overlaps = [range](Range other) {
    return static_cast<int>(other.begin < range.end) & static_cast<int>(range.begin < other.end);
  };
  int any = 0;
  for (const Range pending : pending_ranges_) {
    any |= overlaps(pending);
  }
  for (std::size_t index = any != 0 ? pending_ranges_.size() : 0; index-- > 0;) {
    if (overlaps(pending_ranges_[index]) != 0) {
      record(pending_reads_[index]);
      pending_reads_[index] = pending_reads_.back();
      pending_ranges_[index] = pending_ranges_.back();
      pending_reads_.pop_back();
      pending_ranges_.pop_back();
    }
  }
}

/// Reads arrive here in any order. Of one warp's reads, a cell keeps the latest.
void SharedMemory::record(const PendingRead& read) {
  last_recorded_read_ = clock_;
  Visit visit = read.visit;
  for (const int lane : EachLane{read.access.lanes}) {
    const std::uint32_t address = read.access.addresses[lane];
    visit.lanes = kLaneBits[lane];
    for (std::uint32_t index = address >> cell_shift_;
         index < (address + read.access.bytes) >> cell_shift_; ++index) {
      Readers& cell = readers_[index];
      if (cell.read.time >= last_barrier_ && cell.read.warp != visit.warp) {
        cell.other_read = visit;
      } else if (cell.read.time == visit.time) {
        cell.read.lanes |= visit.lanes;
      } else if (cell.read.time < visit.time) {
        cell.read = visit;
      }
    }
  }
}

}  // namespace actuon::vgpu
