#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <thread>

#include "tests/vgpu/self_test/gpu.h"

using namespace actuon::vgpu;

namespace {

bool allocated_inside_driver = false;

int* pinned_zero() {
  int* pinned = nullptr;
  REQUIRE_OK(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), 4, CU_MEMHOSTALLOC_DEVICEMAP));
  *pinned = 0;
  return pinned;
}

}  // namespace

[[gnu::visibility("default")]] void* operator new(std::size_t bytes) {
  allocated_inside_driver = actuon_vgpu_inside_driver() != 0;
  return std::malloc(bytes);
}

void operator delete(void* memory) noexcept {
  std::free(memory);
}

void operator delete(void* memory, std::size_t /*bytes*/) noexcept {
  std::free(memory);
}

// CTest runs this suite alone, with ACTUON_VGPU_DEVICE=none.
TEST_CASE("without a device, initialisation fails" * doctest::test_suite("no device") *
          doctest::skip()) {
  int value = 0;
  CHECK(cuDriverGetVersion(&value) == CUDA_SUCCESS);
  CHECK(cuInit(0) == CUDA_ERROR_NO_DEVICE);
  CHECK(cuDeviceGetCount(&value) == CUDA_ERROR_NOT_INITIALIZED);
}

TEST_CASE_FIXTURE(Gpu, "the device says that it is virtual, and errors have names") {
  char name[32];
  REQUIRE_OK(cuDeviceGetName(name, sizeof name, 0));
  CHECK(std::string(name).starts_with("Virtual "));
  CHECK(cuDeviceGetName(name, sizeof name, 1) == CUDA_ERROR_INVALID_DEVICE);
  const char* text = nullptr;
  REQUIRE_OK(cuGetErrorName(CUDA_ERROR_ILLEGAL_ADDRESS, &text));
  CHECK(std::string(text) == "CUDA_ERROR_ILLEGAL_ADDRESS");
}

TEST_CASE_FIXTURE(Gpu, "a context is current for one thread, on a stack") {
  CUdeviceptr address = 0;
  CUresult elsewhere = CUDA_SUCCESS;
  std::thread([&] { elsewhere = cuMemAlloc(&address, 4); }).join();
  CHECK_FAULT(elsewhere, CUDA_ERROR_INVALID_CONTEXT, "no current context");

  CUcontext primary = nullptr;
  CUcontext seen = nullptr;
  REQUIRE_OK(cuDevicePrimaryCtxRetain(&primary, 0));
  REQUIRE_OK(cuCtxPushCurrent(primary));
  CHECK_FAULT(cuStreamSynchronize(stream), CUDA_ERROR_INVALID_HANDLE, "another context");
  REQUIRE_OK(cuDevicePrimaryCtxRelease(0));
  CHECK(cuMemAlloc(&address, 4) == CUDA_ERROR_CONTEXT_IS_DESTROYED);
  REQUIRE_OK(cuCtxPopCurrent(&seen));
  CHECK(seen == primary);
  REQUIRE_OK(cuCtxGetCurrent(&seen));
  CHECK(seen == context);
}

TEST_CASE_FIXTURE(Gpu, "a forked child cannot use the driver") {
  const pid_t child = fork();
  if (child == 0) {
    _exit(cuCtxSynchronize());
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == CUDA_ERROR_NOT_INITIALIZED);
}

TEST_CASE_FIXTURE(Gpu, "an image without code for the device is refused") {
  CUmodule loaded = nullptr;
  CHECK(cuModuleLoadData(&loaded, "not a module") == CUDA_ERROR_INVALID_IMAGE);
  CHECK_FAULT(cuModuleLoadData(&loaded, ".version 9.0 .target sm_120 .address_size 64"),
              CUDA_ERROR_INVALID_PTX, "'sm_120' does not run on");

  // Claims a future architecture in each entry of the fatbin.
  std::string image = kernels_image();
  for (std::size_t entry = 16; entry < image.size();) {
    std::uint32_t sizes[2];
    std::memcpy(sizes, &image[entry + 4], sizeof sizes);
    image[entry + 28] = 120;
    entry += sizes[0] + sizes[1];
  }
  CHECK(cuModuleLoadData(&loaded, image.data()) == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

TEST_CASE_FIXTURE(Gpu, "output is stale until the host has waited, or a query has succeeded") {
  int* value = pinned_zero();
  REQUIRE_OK(launch(stream, "increment", {}, value, value));
  CHECK(*value == 0);
  CHECK(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  CHECK(*value == 0);
  CHECK(cuStreamQuery(stream) == CUDA_SUCCESS);
  CHECK(*value == 1);
}

TEST_CASE_FIXTURE(Gpu, "waiting runs only what it depends on") {
  int* value = pinned_zero();
  CUstream other = nullptr;
  CUevent event = nullptr;
  REQUIRE_OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
  REQUIRE_OK(cuEventCreate(&event, 0));
  REQUIRE_OK(launch(other, "increment", {}, value, value));
  REQUIRE_OK(cuEventRecord(event, other));
  REQUIRE_OK(launch(other, "increment", {}, value, value));
  REQUIRE_OK(cuStreamDestroy(other));
  REQUIRE_OK(cuStreamSynchronize(stream));
  CHECK(*value == 0);
  REQUIRE_OK(cuStreamWaitEvent(stream, event, 0));
  REQUIRE_OK(cuStreamSynchronize(stream));
  CHECK(*value == 1);
  REQUIRE_OK(cuCtxSynchronize());
  CHECK(*value == 2);
}

TEST_CASE_FIXTURE(Gpu, "only a blocking stream follows a copy from pageable memory") {
  const CUdeviceptr memory = allocate(4);
  int value = 6;
  REQUIRE_OK(cuMemcpyHtoD(memory, &value, 4));
  value = 0;
  SUBCASE("blocking") {
    CUstream blocking = nullptr;
    REQUIRE_OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    REQUIRE_OK(launch(blocking, "increment", {}, memory, memory));
    CHECK(download<int>(memory, 1)[0] == 7);
  }
  SUBCASE("non-blocking") {
    CHECK_FAULT(run("increment", {}, memory, memory), CUDA_ERROR_LAUNCH_FAILED, "undefined");
  }
}

TEST_CASE_FIXTURE(Gpu, "two-dimensional copies and memsets follow their pitches and bounds") {
  const CUdeviceptr memory = zeros(12);
  REQUIRE_OK(cuMemsetD2D16(memory, 4, 0x0909, 1, 3));
  const char source[] = {1, 2, 3, 4, 5, 6};
  CUDA_MEMCPY2D copy{.srcXInBytes = 1,
                     .srcMemoryType = CU_MEMORYTYPE_HOST,
                     .srcHost = source,
                     .srcPitch = 3,
                     .dstXInBytes = 2,
                     .dstY = 1,
                     .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                     .dstDevice = memory,
                     .dstPitch = 4,
                     .WidthInBytes = 2,
                     .Height = 2};
  REQUIRE_OK(cuMemcpy2D(&copy));
  CHECK(download<char>(memory, 12) == std::vector<char>{9, 9, 0, 0, 9, 9, 2, 3, 9, 9, 5, 6});
  copy.dstXInBytes = 3;
  CHECK_FAULT(cuMemcpy2D(&copy), CUDA_ERROR_INVALID_VALUE, "out of bounds");
  CHECK_FAULT(cuMemsetD32(memory + 2, 0, 1), CUDA_ERROR_INVALID_VALUE, "misaligned");
}

TEST_CASE_FIXTURE(Gpu, "a 3-D copy gathers rows when its stream gets to it") {
  const CUdeviceptr memory = zeros(4);
  const CUDA_MEMCPY3D copy{.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = upload(std::vector<char>{1, 2, 3, 4, 5}),
                           .srcPitch = 3,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = memory,
                           .dstPitch = 2,
                           .WidthInBytes = 2,
                           .Height = 2,
                           .Depth = 1};
  REQUIRE_OK(cuMemcpy3DAsync(&copy, stream));
  CHECK(download<char>(memory, 4) == std::vector<char>(4));
  REQUIRE_OK(cuStreamSynchronize(stream));
  CHECK(download<char>(memory, 4) == std::vector<char>{1, 2, 4, 5});
}

TEST_CASE_FIXTURE(Gpu, "pointer attributes tell device, pinned, registered and pageable apart") {
  const auto type_of = [](auto pointer) {
    unsigned type = 0;
    cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)pointer);
    return type;
  };
  int value = 1;
  CHECK(type_of(allocate(8) + 4) == CU_MEMORYTYPE_DEVICE);
  CHECK(type_of(pinned_zero()) == CU_MEMORYTYPE_HOST);
  CHECK(type_of(&value) == 0);
  REQUIRE_OK(cuMemHostRegister(&value, sizeof value, 0));
  CHECK(type_of(&value) == CU_MEMORYTYPE_HOST);
  REQUIRE_OK(run("increment", {}, &value, &value));
  CHECK(value == 2);
}

TEST_CASE("the counters follow allocations, and tell a release from a leak") {
  const std::int64_t objects = actuon_vgpu_counter("live_objects");
  const std::int64_t reclaimed = actuon_vgpu_counter("reclaimed_objects");
  {
    Gpu gpu;
    const CUdeviceptr memory = Gpu::allocate(100);
    pinned_zero();
    CHECK(actuon_vgpu_counter("live_device_bytes") == 100);
    CHECK(actuon_vgpu_counter("live_pinned_bytes") == 4);
    CHECK(actuon_vgpu_counter("live_objects") == objects + 4);
    REQUIRE_OK(cuMemFree(memory));
    CHECK(cuMemFree(memory) == CUDA_ERROR_INVALID_VALUE);
    REQUIRE_OK(cuStreamDestroy(gpu.stream));
    CHECK(cuStreamDestroy(gpu.stream) == CUDA_ERROR_INVALID_HANDLE);
  }
  CHECK(actuon_vgpu_counter("live_objects") == objects);
  CHECK(actuon_vgpu_counter("reclaimed_objects") == reclaimed + 1);
  CHECK(actuon_vgpu_counter("no such counter") == -1);
}

TEST_CASE_FIXTURE(Gpu, "an injected failure hits one call, or all later ones if it is sticky") {
  actuon_vgpu_fail_call(2, CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuCtxSynchronize() == CUDA_SUCCESS);
  CHECK(cuCtxSynchronize() == CUDA_ERROR_OUT_OF_MEMORY);
  CHECK(cuCtxSynchronize() == CUDA_SUCCESS);
  actuon_vgpu_fail_call(1, CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
  CHECK(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST_CASE_FIXTURE(Gpu, "a hung launch stays unfinished") {
  int* value = pinned_zero();
  actuon_vgpu_hang_next_launch();
  REQUIRE_OK(launch(stream, "increment", {}, value, value));
  for (int attempt = 0; attempt < 5; ++attempt) {
    CHECK(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  }
  SUBCASE("until the test ends the hang") {
    actuon_vgpu_end_hang();
    REQUIRE_OK(cuStreamSynchronize(stream));
    CHECK(*value == 1);
  }
  SUBCASE("and a wait without a timeout is a fault") {
    CHECK_FAULT(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_TIMEOUT, "for ever");
  }
}

TEST_CASE_FIXTURE(Gpu, "an allocator can tell the driver's heap calls from the program's") {
  CUevent event = nullptr;
  cuEventCreate(&event, 0);
  const bool in_driver = allocated_inside_driver;
  const std::vector<int> ours(1);
  const bool in_program = allocated_inside_driver;
  CHECK(in_driver);
  CHECK_FALSE(in_program);
}
