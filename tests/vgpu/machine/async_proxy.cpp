#include "tests/vgpu/machine/async_proxy.h"

#include "tests/vgpu/machine/access.h"

namespace actuon::vgpu {
namespace {

constexpr std::uint32_t kBarrierBytes = 8;

int thread_of(const Warp& warp, int lane) {
  return warp.index() * kWarpSize + lane;
}

}  // namespace

void AsyncProxy::barrier() {
  for (auto& [address, barrier] : barriers_) {
    barrier.is_public = true;
    if (barrier.informed_warps != 0) {
      barrier.arrived.clear();
    }
  }
}

void AsyncProxy::check_idle(const Warp& warp) const {
  for (const auto& [address, barrier] : barriers_) {
    if (!barrier.arriving.empty() || (!barrier.arrived.empty() && barrier.informed_warps == 0)) {
      fail(CUDA_ERROR_LAUNCH_FAILED,
           "a block of %s ends, but no thread has waited for the copies of the mbarrier at 0x%x",
           warp.block().launch.kernel->name.c_str(), address);
    }
  }
}

void AsyncProxy::initialise(const Warp& warp, int lane, std::uint32_t address,
                            std::uint32_t count) {
  if (address % kBarrierBytes != 0) {
    warp.fault(lane, CUDA_ERROR_MISALIGNED_ADDRESS, format("misaligned mbarrier at 0x%x", address));
  }
  // It stays in flight, so that nothing else may touch its bytes.
  warp.block().shared.begin_bulk_copy(warp, lane, address, kBarrierBytes);
  barriers_[address] = {.count = count, .pending = count, .thread = thread_of(warp, lane)};
}

void AsyncProxy::fence(const Warp& warp, LaneMask lanes) {
  for (auto& [address, barrier] : barriers_) {
    barrier.is_fenced |= barrier.thread / kWarpSize == warp.index() &&
                         (lanes & kLaneBits[barrier.thread % kWarpSize]) != 0;
  }
}

AsyncProxy::Barrier& AsyncProxy::find(const Warp& warp, int lane, std::uint32_t address) {
  const auto found = barriers_.find(address);
  if (found == barriers_.end() ||
      (!found->second.is_public && found->second.thread != thread_of(warp, lane))) {
    warp.fault(
        lane, CUDA_ERROR_LAUNCH_FAILED,
        format("no mbarrier at 0x%x was initialised by this thread, or before a barrier", address));
  }
  return found->second;
}

void AsyncProxy::advance(const Warp& warp, int lane, Barrier& barrier) {
  if (barrier.pending != 0 || barrier.awaited_bytes != 0) {
    return;
  }
  if (!barrier.arrived.empty()) {
    warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
               "an mbarrier's phase ends while a thread may still wait for the one before");
  }
  ++barrier.phase;
  barrier.pending = barrier.count;
  barrier.arrived.swap(barrier.arriving);
  barrier.informed_warps = 0;
}

void AsyncProxy::arrive(const Warp& warp, int lane, std::uint32_t address,
                        std::uint32_t expected_bytes) {
  Barrier& barrier = find(warp, lane, address);
  if (barrier.pending == 0) {
    warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED, "more arrivals than the mbarrier counts");
  }
  barrier.awaited_bytes += expected_bytes;
  --barrier.pending;
  advance(warp, lane, barrier);
}

void AsyncProxy::begin_copy(const Warp& warp, int lane, std::uint32_t destination,
                            std::uint32_t bytes, std::uint32_t barrier_address) {
  Barrier& barrier = find(warp, lane, barrier_address);
  if (!barrier.is_fenced) {
    warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
               "no fence.proxy.async lies between this copy and its mbarrier's initialisation");
  }
  for (const auto& [index, products] : products_) {
    for (const std::vector<SharedAccess>& group : products.groups) {
      for (const SharedAccess& access : group) {
        if (access.lowest < destination + bytes && destination <= access.highest) {
          warp.fault(lane, CUDA_ERROR_LAUNCH_FAILED,
                     format("a copy replaces what a wgmma of warp %d may still read", index));
        }
      }
    }
  }
  warp.block().shared.begin_bulk_copy(warp, lane, destination, bytes);
  barrier.arriving.push_back({destination, destination + bytes});
  barrier.awaited_bytes -= bytes;
  advance(warp, lane, barrier);
}

void AsyncProxy::wait(const Warp& warp, int lane, std::uint32_t address, std::uint32_t parity) {
  Barrier& barrier = find(warp, lane, address);
  if (barrier.phase % 2 == parity) {
    warp.fault(
        lane, CUDA_ERROR_LAUNCH_FAILED,
        format("the mbarrier at 0x%x would never let this wait end: it lacks %u arrivals and "
               "%d bytes",
               address, barrier.pending, static_cast<int>(barrier.awaited_bytes)));
  }
  if (barrier.informed_warps == 0) {
    for (const Range& range : barrier.arrived) {
      warp.block().shared.land(range.begin, range.end - range.begin);
    }
  }
  barrier.informed_warps |= 1U << warp.index();
}

void AsyncProxy::open_products(const Warp& warp) {
  products_[warp.index()].is_open = true;
}

void AsyncProxy::read(Warp& warp, SharedAccess access) {
  Products& products = products_[warp.index()];
  if (!products.is_open) {
    warp.fault(0, CUDA_ERROR_LAUNCH_FAILED, "no wgmma.fence precedes this wgmma");
  }
  check_shared(warp, access, false);
  for (const auto& [address, barrier] : barriers_) {
    for (const Range& range : barrier.arrived) {
      if ((barrier.informed_warps >> warp.index() & 1) == 0 && access.lowest < range.end &&
          range.begin <= access.highest) {
        warp.fault(
            0, CUDA_ERROR_LAUNCH_FAILED,
            format("this warp has not waited for the copies of the mbarrier at 0x%x", address));
      }
    }
  }
  products.groups.back().push_back(access);
}

void AsyncProxy::commit_products(const Warp& warp) {
  products_[warp.index()].groups.emplace_back();
}

void AsyncProxy::finish_products(Warp& warp, std::uint32_t spared) {
  Products& products = products_[warp.index()];
  products.is_open = false;
  while (products.groups.size() > spared + 1) {
    for (const SharedAccess& access : products.groups.front()) {
      warp.block().shared.check_read(warp, access);
    }
    products.groups.erase(products.groups.begin());
  }
}

}  // namespace actuon::vgpu
