#include "backends/cuda/executor.h"

#include <algorithm>

namespace actuon::cuda {
namespace {

/// The driver's limit for a copy.
constexpr std::size_t kMaxPitch = INT32_MAX;

/// Of a repeated method. The device idles at each wait, and runs past the flag are wasted.
constexpr std::uint32_t kRunsPerWait = 16;

std::size_t pitch_of(const InputPlane& plane, std::size_t row_bytes) {
  return plane.rows > 1 ? plane.pitch : row_bytes;
}

/// Checks that the rows lie within one allocation that `device` can read.
Status check_device_plane(const Device& device, const InputPlane& plane, std::size_t row_bytes) {
  if (plane.rows == 0) {
    return ok();
  }
  const std::size_t pitch = pitch_of(plane, row_bytes);
  if (pitch < row_bytes || pitch > kMaxPitch) {
    return invalid_argument("expected a pitch of %zu to %zu bytes, got %zu", row_bytes, kMaxPitch,
                            pitch);
  }

  unsigned type = 0;
  int ordinal = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
  CUpointer_attribute attributes[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* values[] = {&type, &ordinal, &start, &size};
  const auto address = reinterpret_cast<CUdeviceptr>(plane.data);
  ACTUON_TRY(
      device.driver().get_pointer_attributes(std::size(values), attributes, values, address));
  if (type == 0) {
    return invalid_argument("expected a pointer to CUDA memory, got %p, which CUDA does not know",
                            static_cast<const void*>(plane.data));
  }
  if (type == CU_MEMORYTYPE_DEVICE && ordinal != device.handle()) {
    return invalid_argument("expected memory of CUDA device %d, got memory of device %d",
                            device.handle(), ordinal);
  }
  const std::size_t needed = (plane.rows - 1) * pitch + row_bytes;
  const std::size_t available = start + size - address;
  if (needed > available) {
    return invalid_argument("expected %zu bytes of CUDA memory, but its allocation ends after %zu",
                            needed, available);
  }
  return ok();
}

Status copy_plane(const Driver& driver, const InputPlane& plane, std::size_t row_bytes,
                  CUdeviceptr destination, CUstream stream) {
  if (plane.rows == 0) {
    return ok();
  }
  // The 2-D copy may refuse a pitch that did not come from cuMemAllocPitch; the 3-D one takes any.
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = reinterpret_cast<CUdeviceptr>(plane.data),
                           .srcPitch = pitch_of(plane, row_bytes),
                           .srcHeight = plane.rows,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = destination,
                           .dstPitch = row_bytes,
                           .dstHeight = plane.rows,
                           .WidthInBytes = row_bytes,
                           .Height = plane.rows,
                           .Depth = 1};
  return driver.copy_rows(&copy, stream);
}

}  // namespace

Status CudaExecutor::open(const Program& program, const Choices& choices, Arena& arena) {
  const std::span<std::byte> pinned = memory_.pinned_block();
  std::fill(pinned.begin(), pinned.end(), std::byte{0});
  ACTUON_TRY(zero({0, pinned.size()}));
  ACTUON_TRY(zero(state_));

  ACTUON_ASSIGN(graphs_, arena.allocate<MethodGraph>(program.methods().size()));
  ACTUON_ASSIGN(const Arena scratch, arena.split(MethodGraph::scratch_bytes(program)));
  const GraphSource source{device_, choices, program, memory_};
  for (MethodId method = 0; method < graphs_.size(); ++method) {
    ACTUON_TRY(graphs_[method]
                   .build(source, method, queue_.stream(), arena, scratch)
                   .within("method %s", program.methods()[method].name));
  }
  return queue_.wait();
}

std::size_t CudaExecutor::table_bytes(const Program& program) {
  std::size_t bytes = Arena::bytes_for<MethodGraph>(program.methods().size()) +
                      Arena::bytes_for(MethodGraph::scratch_bytes(program));
  for (MethodId method = 0; method < program.methods().size(); ++method) {
    bytes += MethodGraph::table_bytes(program, method);
  }
  return bytes;
}

Status CudaExecutor::write(BufferId input, const InputRows& rows) {
  if (rows.on_device) {
    return device_.with_context([&] { return copy_device_rows(input, rows); });
  }
  copy_host_rows(rows, memory_.pinned(input).data());
  if (has_read_device_memory_) {
    return device_.with_context([&] { return set_upload(input, true); });
  }
  return ok();
}

Status CudaExecutor::copy_device_rows(BufferId input, const InputRows& rows) {
  const auto [first, second] = rows.planes();
  ACTUON_TRY(check_device_plane(device_, first, rows.row_bytes));
  ACTUON_TRY(check_device_plane(device_, second, rows.row_bytes).within("planes[1]"));
  if (rows.ready_event != nullptr) {
    const CUresult result = driver_.make_stream_wait.unchecked(
        queue_.stream(), static_cast<CUevent>(rows.ready_event), 0);
    const Status status = driver_.make_stream_wait.status_of(result).within("the ready event");
    ACTUON_TRY(result == CUDA_ERROR_INVALID_HANDLE ? status.as(Code::InvalidArgument) : status);
  }
  const CUdeviceptr start = memory_.address_of(input);
  ACTUON_TRY(copy_plane(driver_, first, rows.row_bytes, start, queue_.stream()));
  ACTUON_TRY(copy_plane(driver_, second, rows.row_bytes, start + first.rows * rows.row_bytes,
                        queue_.stream()));
  has_read_device_memory_ = true;
  return set_upload(input, false);
}

Status CudaExecutor::set_upload(BufferId input, bool enabled) {
  for (MethodGraph& graph : graphs_) {
    ACTUON_TRY(graph.set_upload(driver_, input, enabled));
  }
  return ok();
}

Status CudaExecutor::run(MethodId method) {
  return run_ahead(method, 1).status();
}

Result<std::uint32_t> CudaExecutor::run_ahead(MethodId method, std::uint32_t most) {
  const std::uint32_t runs = std::min(most, kRunsPerWait);
  const Status status = device_.with_context([&] {
    for (std::uint32_t launch = 0; launch < runs; ++launch) {
      ACTUON_TRY(graphs_[method].launch(driver_, queue_.stream()));
    }
    return queue_.wait();
  });
  ACTUON_TRY(status);
  return runs;
}

Status CudaExecutor::reset() {
  return device_.with_context([&] { return zero(state_); });
}

Status CudaExecutor::zero(const MemoryPlan::Stretch& stretch) {
  if (stretch.bytes == 0) {
    return ok();
  }
  return driver_.fill(memory_.device_block() + stretch.offset, 0, stretch.bytes, queue_.stream());
}

void CudaExecutor::close() {
  // A queue that is still busy stays open, for the model to find.
  static_cast<void>(device_.with_context([&] {
    const Status drained = queue_.close();
    for (MethodGraph& graph : graphs_) {
      graph.close(driver_);
    }
    return drained;
  }));
}

}  // namespace actuon::cuda
