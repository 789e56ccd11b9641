// Copies and memsets. Each returns as early as CUDA allows: a "synchronous" memset, a copy within
// the device, and a copy from pageable memory may all still be pending on the legacy stream.

#include <cinttypes>

#include "tests/vgpu/driver/queue.h"

using namespace actuon::vgpu;

namespace {

enum class Mode { Synchronous, Asynchronous };

std::uint64_t address_of(const void* pointer) {
  return reinterpret_cast<std::uint64_t>(pointer);
}

Rows check_rows(const char* side, CUmemorytype type, std::uint64_t address, std::uint64_t pitch,
                std::uint64_t width, std::uint64_t height) {
  if (width == 0 || height == 0) {
    return {};
  }
  if (type != CU_MEMORYTYPE_HOST && type != CU_MEMORYTYPE_DEVICE && type != CU_MEMORYTYPE_UNIFIED) {
    fail(CUDA_ERROR_INVALID_VALUE, "the %s has the unknown memory type %d", side, type);
  }
  if (height > 1 && (pitch < width || pitch > INT32_MAX)) {
    fail(CUDA_ERROR_INVALID_VALUE,
         "the %s has a pitch of %" PRIu64 " for rows of %" PRIu64 " bytes", side, pitch, width);
  }
  const Allocation* allocation = driver().memory.find(address);
  if (allocation == nullptr && type != CU_MEMORYTYPE_DEVICE && address != 0 &&
      !GlobalMemory::is_device_address(address)) {
    return {address, pitch, true};
  }
  const std::uint64_t bytes = (height - 1) * pitch + width;
  if (allocation == nullptr || !allocation->contains(address, bytes)) {
    fail(CUDA_ERROR_INVALID_VALUE, "the %s, %" PRIu64 " bytes at %s, is out of bounds", side, bytes,
         driver().memory.describe(address).c_str());
  }
  if (type == CU_MEMORYTYPE_HOST && !allocation->on_host()) {
    fail(CUDA_ERROR_INVALID_VALUE, "the %s should be host memory, but is device memory", side);
  }
  return {address, pitch, false};
}

bool on_device(const Rows& rows) {
  return GlobalMemory::is_device_address(rows.address);
}

/// Moves the source into a buffer of the task's own, so that the caller may reuse its memory.
void stage(Task& task, Copy& copy) {
  task.staging = std::make_shared<std::vector<std::byte>>(copy.width * copy.height);
  const Rows staged{address_of(task.staging->data()), copy.width, true};
  driver().memory.run(Copy{staged, copy.source, copy.width, copy.height});
  copy.source = staged;
}

void submit_copy(Copy copy, CUstream handle, Mode mode) {
  const std::shared_ptr<Stream> stream = find_stream(handle);
  if (stream->capture != nullptr) {
    submit(stream, {copy});
    return;
  }
  if (mode == Mode::Synchronous) {
    check_safe_during_capture("a synchronous copy");
  }
  const bool to_host = !on_device(copy.destination);
  const bool from_host = !on_device(copy.source);
  const bool waits =
      copy.destination.pageable || (to_host && from_host) ||
      (mode == Mode::Synchronous && (to_host || (from_host && !copy.source.pageable)));
  Task task;
  if (copy.source.pageable && !waits) {
    if (mode == Mode::Synchronous) {
      wait_for(end_of(stream));
    }
    stage(task, copy);
  }
  task.work = copy;
  submit(stream, std::move(task));
  if (waits) {
    wait_for(end_of(stream));
  }
}

CUresult copy_bytes(const char* name, CUmemorytype destination_type, std::uint64_t destination,
                    CUmemorytype source_type, std::uint64_t source, std::size_t bytes,
                    CUstream stream, Mode mode) {
  return call(name, [&] {
    current_context();
    submit_copy({check_rows("destination", destination_type, destination, 0, bytes, 1),
                 check_rows("source", source_type, source, 0, bytes, 1), bytes},
                stream, mode);
  });
}

/// For CUDA_MEMCPY2D and CUDA_MEMCPY3D, which name these fields alike.
template <typename Description>
Copy check_plane(const Description& plane) {
  const std::uint64_t destination =
      plane.dstMemoryType == CU_MEMORYTYPE_HOST ? address_of(plane.dstHost) : plane.dstDevice;
  const std::uint64_t source =
      plane.srcMemoryType == CU_MEMORYTYPE_HOST ? address_of(plane.srcHost) : plane.srcDevice;
  return {check_rows("destination", plane.dstMemoryType,
                     destination + plane.dstY * plane.dstPitch + plane.dstXInBytes, plane.dstPitch,
                     plane.WidthInBytes, plane.Height),
          check_rows("source", plane.srcMemoryType,
                     source + plane.srcY * plane.srcPitch + plane.srcXInBytes, plane.srcPitch,
                     plane.WidthInBytes, plane.Height),
          plane.WidthInBytes, plane.Height};
}

CUresult copy_plane(const char* name, const CUDA_MEMCPY2D* plane, CUstream stream, Mode mode) {
  return call(name, [&] {
    current_context();
    submit_copy(check_plane(required(plane)), stream, mode);
  });
}

CUresult fill(const char* name, const CUDA_MEMSET_NODE_PARAMS& description, CUstream handle,
              Mode mode) {
  return call(name, [&] {
    const std::shared_ptr<Stream> stream = find_stream(handle);
    const Fill work = prepare_fill(description);
    submit(stream, {work});
    if (mode == Mode::Synchronous && !on_device(work.destination)) {
      wait_for(end_of(stream));
    }
  });
}

constexpr CUmemorytype kHost = CU_MEMORYTYPE_HOST;
constexpr CUmemorytype kDevice = CU_MEMORYTYPE_DEVICE;
constexpr CUmemorytype kEither = CU_MEMORYTYPE_UNIFIED;
constexpr Mode kSynchronous = Mode::Synchronous;
constexpr Mode kAsynchronous = Mode::Asynchronous;

}  // namespace

Copy actuon::vgpu::prepare_copy(const CUDA_MEMCPY3D& description) {
  if (description.Depth != 1 || description.srcZ != 0 || description.dstZ != 0) {
    fail(CUDA_ERROR_INVALID_VALUE, "expected a copy of depth 1, got %zu", description.Depth);
  }
  return check_plane(description);
}

Fill actuon::vgpu::prepare_fill(const CUDA_MEMSET_NODE_PARAMS& description) {
  const unsigned size = description.elementSize;
  if (size != 1 && size != 2 && size != 4) {
    fail(CUDA_ERROR_INVALID_VALUE, "expected elements of 1, 2 or 4 bytes, got %u", size);
  }
  if (description.dst % size != 0 || (description.height > 1 && description.pitch % size != 0)) {
    fail(CUDA_ERROR_INVALID_VALUE, "the destination is misaligned for elements of %u bytes", size);
  }
  return {check_rows("destination", kDevice, description.dst, description.pitch,
                     description.width * size, description.height),
          description.value, size, description.width, description.height};
}

extern "C" {

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return copy_bytes(__func__, kDevice, to, kHost, address_of(from), bytes, nullptr, kSynchronous);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy_bytes(__func__, kDevice, to, kHost, address_of(from), bytes, stream, kAsynchronous);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return copy_bytes(__func__, kHost, address_of(to), kDevice, from, bytes, nullptr, kSynchronous);
}

CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_bytes(__func__, kHost, address_of(to), kDevice, from, bytes, stream, kAsynchronous);
}

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy_bytes(__func__, kDevice, to, kDevice, from, bytes, nullptr, kSynchronous);
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_bytes(__func__, kDevice, to, kDevice, from, bytes, stream, kAsynchronous);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy_bytes(__func__, kEither, to, kEither, from, bytes, nullptr, kSynchronous);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_bytes(__func__, kEither, to, kEither, from, bytes, stream, kAsynchronous);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* plane) {
  return copy_plane(__func__, plane, nullptr, kSynchronous);
}

CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* plane) {
  return copy_plane(__func__, plane, nullptr, kSynchronous);
}

CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* description, CUstream stream) {
  return call(__func__, [&] {
    current_context();
    submit_copy(prepare_copy(required(description)), stream, Mode::Asynchronous);
  });
}

CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D* plane, CUstream stream) {
  return copy_plane(__func__, plane, stream, kAsynchronous);
}

CUresult cuMemsetD8_v2(CUdeviceptr to, unsigned char value, size_t count) {
  return fill(__func__, {to, 0, value, 1, count, 1}, nullptr, kSynchronous);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
  return fill(__func__, {to, 0, value, 1, count, 1}, stream, kAsynchronous);
}

CUresult cuMemsetD2D8_v2(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                         size_t height) {
  return fill(__func__, {to, pitch, value, 1, width, height}, nullptr, kSynchronous);
}

CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                           size_t height, CUstream stream) {
  return fill(__func__, {to, pitch, value, 1, width, height}, stream, kAsynchronous);
}

CUresult cuMemsetD16_v2(CUdeviceptr to, unsigned short value, size_t count) {
  return fill(__func__, {to, 0, value, 2, count, 1}, nullptr, kSynchronous);
}

CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t count, CUstream stream) {
  return fill(__func__, {to, 0, value, 2, count, 1}, stream, kAsynchronous);
}

CUresult cuMemsetD2D16_v2(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                          size_t height) {
  return fill(__func__, {to, pitch, value, 2, width, height}, nullptr, kSynchronous);
}

CUresult cuMemsetD2D16Async(CUdeviceptr to, size_t pitch, unsigned short value, size_t width,
                            size_t height, CUstream stream) {
  return fill(__func__, {to, pitch, value, 2, width, height}, stream, kAsynchronous);
}

CUresult cuMemsetD32_v2(CUdeviceptr to, unsigned value, size_t count) {
  return fill(__func__, {to, 0, value, 4, count, 1}, nullptr, kSynchronous);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return fill(__func__, {to, 0, value, 4, count, 1}, stream, kAsynchronous);
}

CUresult cuMemsetD2D32_v2(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                          size_t height) {
  return fill(__func__, {to, pitch, value, 4, width, height}, nullptr, kSynchronous);
}

CUresult cuMemsetD2D32Async(CUdeviceptr to, size_t pitch, unsigned value, size_t width,
                            size_t height, CUstream stream) {
  return fill(__func__, {to, pitch, value, 4, width, height}, stream, kAsynchronous);
}

}  // extern "C"
