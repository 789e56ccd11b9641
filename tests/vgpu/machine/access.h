// From a warp's addresses to the bytes behind them, with every check on the way.

#pragma once

#include <algorithm>

#include "tests/vgpu/machine/block.h"

namespace actuon::vgpu {

/// A generic address is an address of one space, with that space's number in its top byte.
inline constexpr int kWindowShift = 56;

inline std::uint64_t window_of(Space space) {
  return static_cast<std::uint64_t>(space) << kWindowShift;
}

struct Request {
  Space space;
  Operand base;
  std::int64_t offset;
  std::uint32_t bytes;  ///< For each lane: a power of two up to 32.
  bool writes;
};

struct Access {
  /// Lanes that take no part point to bytes that are safe to read.
  Lanes<std::byte*> pointers;
  /// The lanes that reach local memory, whose definedness the caller must carry itself.
  LaneMask local;
};

/// Faults unless `lanes` may make the access, and records it in the shadow memory.
void locate(Warp& warp, const Request& request, LaneMask lanes, Access& access);

/// The same for one lane's read at an address that no register holds.
const std::byte* locate_read(Warp& warp, int lane, Space space, std::uint64_t address,
                             std::uint32_t bytes);

[[noreturn]] void fault_misaligned(const Warp& warp, const SharedAccess& access);

/// Completes `access`, whose `addresses`, `bytes` and `lanes` are set, and checks it.
inline void check_shared(Warp& warp, SharedAccess& access, bool writes) {
  if (access.lanes != kAllLanes) {
    const std::uint32_t first = access.addresses[first_lane(access.lanes)];
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const bool takes_part = (access.lanes & kLaneBits[lane]) != 0;
      access.addresses[lane] = takes_part ? access.addresses[lane] : first;
    }
  }
  std::uint32_t lowest = UINT32_MAX;
  std::uint32_t highest = 0;
  std::uint32_t all_bits = 0;
  for (const std::uint32_t address : access.addresses) {
    lowest = std::min(lowest, address);
    highest = std::max(highest, address);
    all_bits |= address;
  }
  access.lowest = lowest;
  access.highest = highest;
  if ((all_bits & (access.bytes - 1)) != 0) {
    fault_misaligned(warp, access);
  }
  if (writes) {
    warp.block().shared.check_write(warp, access);
  } else {
    warp.block().shared.check_read(warp, access);
  }
}

/// `locate` for shared memory through a 32-bit register, inline because tiled kernels live on it.
inline void locate_shared(Warp& warp, const Request& request, LaneMask lanes,
                          SharedAccess& access) {
  warp.require_defined(request.base, lanes, "the address");
  const std::uint32_t* base = warp.values<std::uint32_t>(request.base);
  const auto offset = static_cast<std::uint32_t>(request.offset);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    access.addresses[lane] = base[lane] + offset;
  }
  access.bytes = request.bytes;
  access.lanes = lanes;
  check_shared(warp, access, request.writes);
}

}  // namespace actuon::vgpu
