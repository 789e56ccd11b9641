// How a stand-in for a vendor library runs work on the virtual GPU: as a kernel that the host
// computes, and whose accesses are declared. Link against the target actuon_vgpu.

#pragma once

#pragma GCC visibility push(default)

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace actuon::vgpu {

enum class Use {
  Read,     ///< Every byte must be defined.
  Write,    ///< Every byte becomes defined.
  Update,   ///< Both.
  Scratch,  ///< A workspace: counts as written, and is left undefined.
};

/// `rows` runs of `bytes` bytes, which begin `pitch` bytes apart and lie in one allocation. What
/// lies between the runs is not touched. A range without bytes is not checked.
struct DeviceRange {
  const char* name;  ///< A string literal, for faults: "A", "workspace".
  Use use;
  CUdeviceptr address;
  std::uint64_t bytes;
  std::uint64_t rows = 1;
  std::uint64_t pitch = 0;
  std::uint64_t alignment = 1;  ///< Of `address`.
};

struct HostKernel {
  std::string name;  ///< In faults, and among the kernels that have run.
  std::vector<DeviceRange> ranges;
  /// Receives the host address of each range's first byte, in order, or null for a range without
  /// bytes. Runs when the host waits, and again for each launch of a graph, so it must own what it
  /// captures. Must not call the driver. The library that holds its code must stay loaded.
  std::function<void(const std::vector<std::byte*>& data)> compute;
};

}  // namespace actuon::vgpu

/// Queues the kernel on a stream of the current context, or adds a kernel node to the stream's
/// capture. A range that is out of bounds, misaligned or undefined faults when the kernel runs, and
/// a graph's race check sees every range.
extern "C" CUresult actuon_vgpu_launch_host_kernel(CUstream stream,
                                                   const actuon::vgpu::HostKernel* kernel);

#pragma GCC visibility pop
