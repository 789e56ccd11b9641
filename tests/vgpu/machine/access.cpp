#include "tests/vgpu/machine/access.h"

#include <cinttypes>

namespace actuon::vgpu {
namespace {

using Addresses = Lanes<std::uint64_t>;

[[noreturn, gnu::noinline]] void fault_at(const Warp& warp, int lane, CUresult code,
                                          const char* problem, const Request& request,
                                          std::uint64_t address) {
  static constexpr const char* kNames[] = {"global", "shared", "local", "parameter", "generic"};
  const std::string place = request.space == Space::Global ? warp.block().global.describe(address)
                                                           : format("address 0x%" PRIx64, address);
  warp.fault(lane, code,
             format("%s %s of %u bytes at %s %s", problem, request.writes ? "write" : "read",
                    request.bytes, kNames[static_cast<int>(request.space)], place.c_str()));
}

void check_alignment(const Warp& warp, const Request& request, int lane, std::uint64_t address) {
  if ((address & (request.bytes - 1)) != 0) [[unlikely]] {
    fault_at(warp, lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned", request, address);
  }
}

Allocation& find_allocation(const Warp& warp, const Request& request, int lane,
                            std::uint64_t address) {
  Allocation* allocation = warp.block().global.find(address);
  if (allocation == nullptr || !allocation->contains(address, request.bytes)) {
    fault_at(warp, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds", request, address);
  }
  if (!allocation->on_host() && allocation->owner != warp.block().launch.owner) {
    fault_at(warp, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "cross-context", request, address);
  }
  return *allocation;
}

/// The usual access: aligned, defined, and inside one device allocation. Returns false otherwise,
/// and may be followed by the full check.
template <bool writes, bool collecting>
bool locate_usual(Allocation& allocation, std::uint32_t bytes, const Addresses& addresses,
                  LaneMask lanes, Access& access) {
  const std::uint64_t begin = allocation.address;
  const std::uint64_t last = allocation.bytes - bytes;
  const std::uint32_t first_bits = ByteSet::bits(0, bytes);
  std::byte* data = allocation.data;
  std::uint32_t* defined = &allocation.defined.word(0);
  std::uint32_t* touched = &(writes ? allocation.written : allocation.read).word(0);
  std::uint8_t* touched_pages = allocation.touched_pages.data();
  for (const int lane : EachLane{lanes}) {
    const std::uint64_t offset = addresses[lane] - begin;
    const std::uint32_t bits = first_bits << offset % 32;
    if (offset > last || (offset & (bytes - 1)) != 0 ||
        (!writes && (~defined[offset / 32] & bits) != 0)) {
      return false;
    }
    access.pointers[lane] = data + offset;
    if (writes) {
      defined[offset / 32] |= bits;
    }
    if (collecting && (~touched[offset / 32] & bits) != 0) {
      touched[offset / 32] |= bits;
      touched_pages[offset / kPageBytes] = 1;
    }
  }
  return true;
}

/// Faults if a lane that has not waited touches bytes of a kernel that may still be running.
void check_against_predecessors(const Warp& warp, const Request& request,
                                const Addresses& addresses, LaneMask lanes) {
  const Block& block = warp.block();
  for (const int lane : EachLane{lanes & ~block.waited[warp.index()]}) {
    const std::uint64_t address = addresses[lane];
    check_alignment(warp, request, lane, address);
    const Allocation& allocation = find_allocation(warp, request, lane, address);
    if (const auto conflict = block.predecessors->find_conflict(
            allocation, address - allocation.address, request.bytes, request.writes)) {
      warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
                 format("graph race: %s %s, which this thread %s before griddepcontrol.wait",
                        conflict->c_str(), block.global.describe(address).c_str(),
                        request.writes ? "writes" : "reads"));
    }
  }
}

void locate_global(Warp& warp, const Request& request, const Addresses& addresses, LaneMask lanes,
                   Access& access) {
  if (warp.block().predecessors != nullptr) {
    check_against_predecessors(warp, request, addresses, lanes);
  }
  const bool collecting = warp.block().global.collecting();
  const int first = first_lane(lanes);
  check_alignment(warp, request, first, addresses[first]);
  Allocation* allocation = &find_allocation(warp, request, first, addresses[first]);
  const auto usual = request.writes
                         ? (collecting ? locate_usual<true, true> : locate_usual<true, false>)
                         : (collecting ? locate_usual<false, true> : locate_usual<false, false>);
  if (!allocation->on_host() && usual(*allocation, request.bytes, addresses, lanes, access)) {
    return;
  }

  for (const int lane : EachLane{lanes}) {
    const std::uint64_t address = addresses[lane];
    check_alignment(warp, request, lane, address);
    if (!allocation->contains(address, request.bytes)) {
      allocation = &find_allocation(warp, request, lane, address);
    }
    const std::uint64_t offset = address - allocation->address;
    access.pointers[lane] = allocation->data + offset;
    if (request.writes) {
      allocation->defined.assign(offset, request.bytes, true);
    } else if (!allocation->is_defined(offset, request.bytes)) {
      warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
                 "read of undefined global memory at " + warp.block().global.describe(address));
    }
    if (collecting) {
      allocation->touch(offset, request.bytes, request.writes);
    }
  }
}

void locate_in_shared(Warp& warp, const Request& request, const Addresses& addresses,
                      LaneMask lanes, Access& access) {
  SharedAccess shared{.bytes = request.bytes, .lanes = lanes};
  std::copy(addresses.begin(), addresses.end(), shared.addresses.begin());
  check_shared(warp, shared, request.writes);
  for (const int lane : EachLane{lanes}) {
    access.pointers[lane] = warp.block().shared.data() + shared.addresses[lane];
  }
}

/// Local memory and parameters.
void locate_in_layout(Warp& warp, const Request& request, const Addresses& addresses,
                      LaneMask lanes, Access& access) {
  const Launch& launch = warp.block().launch;
  const bool local = request.space == Space::Local;
  const Layout& layout = local ? launch.kernel->local_layout : launch.kernel->parameter_layout;
  if (!local && request.writes) {
    fault_at(warp, first_lane(lanes), CUDA_ERROR_INVALID_ADDRESS_SPACE, "forbidden", request,
             addresses[first_lane(lanes)]);
  }
  auto* parameters = const_cast<std::byte*>(launch.parameters.data());
  std::optional<std::uint64_t> checked;
  for (const int lane : EachLane{lanes}) {
    const std::uint64_t address = addresses[lane];
    if (address != checked) {
      check_alignment(warp, request, lane, address);
      if (!layout.contains(address, request.bytes)) {
        fault_at(warp, lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds", request, address);
      }
      checked = address;
    }
    access.pointers[lane] = (local ? warp.local_memory(lane) : parameters) + address;
  }
  access.local |= local ? lanes : 0;
}

void locate_in_space(Warp& warp, const Request& request, const Addresses& addresses, LaneMask lanes,
                     Access& access) {
  if (request.space == Space::Global) {
    locate_global(warp, request, addresses, lanes, access);
  } else if (request.space == Space::Shared) {
    locate_in_shared(warp, request, addresses, lanes, access);
  } else {
    locate_in_layout(warp, request, addresses, lanes, access);
  }
}

void locate_generic(Warp& warp, Request request, Addresses& addresses, LaneMask lanes,
                    Access& access) {
  for (const Space space : {Space::Shared, Space::Local, Space::Parameter}) {
    LaneMask inside = 0;
    for (const int lane : EachLane{lanes}) {
      if (addresses[lane] - window_of(space) <= UINT32_MAX) {
        addresses[lane] -= window_of(space);
        inside |= kLaneBits[lane];
      }
    }
    if (inside != 0) {
      request.space = space;
      locate_in_space(warp, request, addresses, inside, access);
      lanes &= ~inside;
    }
  }
  if (lanes != 0) {
    request.space = Space::Global;
    locate_global(warp, request, addresses, lanes, access);
  }
}

}  // namespace

void fault_misaligned(const Warp& warp, const SharedAccess& access) {
  int lane = first_lane(access.lanes);
  while (access.addresses[lane] % access.bytes == 0) {
    ++lane;
  }
  warp.fault(lane, CUDA_ERROR_MISALIGNED_ADDRESS,
             format("misaligned access of %u bytes at shared address 0x%x", access.bytes,
                    access.addresses[lane]));
}

const std::byte* locate_read(Warp& warp, int lane, Space space, std::uint64_t address,
                             std::uint32_t bytes) {
  const Request request{space, {}, 0, bytes, false};
  Addresses addresses;
  addresses[lane] = address;
  Access access;
  access.local = 0;
  if (space == Space::Generic) {
    locate_generic(warp, request, addresses, kLaneBits[lane], access);
  } else {
    locate_in_space(warp, request, addresses, kLaneBits[lane], access);
  }
  return access.pointers[lane];
}

void locate(Warp& warp, const Request& request, LaneMask lanes, Access& access) {
  static std::array<std::byte, 32> unused_bytes;
  warp.require_defined(request.base, lanes, "the address");
  Addresses addresses;
  const std::int64_t offset = request.offset;
  if (request.base.bytes == 8) {
    const std::uint64_t* base = warp.values<std::uint64_t>(request.base);
    std::transform(base, base + kWarpSize, addresses.begin(),
                   [offset](std::uint64_t value) { return value + offset; });
  } else {
    const std::uint32_t* base = warp.values<std::uint32_t>(request.base);
    std::transform(base, base + kWarpSize, addresses.begin(),
                   [offset](std::uint32_t value) -> std::uint32_t { return value + offset; });
  }
  if (lanes != kAllLanes) {
    access.pointers.fill(unused_bytes.data());
  }
  access.local = 0;
  if (request.space == Space::Generic) {
    locate_generic(warp, request, addresses, lanes, access);
  } else {
    locate_in_space(warp, request, addresses, lanes, access);
  }
}

}  // namespace actuon::vgpu
