// One planted fault of each kind in a kernel, each beside a twin that passes.

#include "tests/vgpu/self_test/expressions.h"
#include "tests/vgpu/self_test/gpu.h"

using namespace actuon::vgpu;

namespace {

constexpr CUresult kIllegal = CUDA_ERROR_ILLEGAL_ADDRESS;
constexpr CUresult kMisaligned = CUDA_ERROR_MISALIGNED_ADDRESS;
constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;
constexpr Shape kWarp{1, 32};
constexpr Shape kTwoWarps{1, 64};

/// Runs a kernel whose first argument is 256 bytes of output, in a context of its own.
template <typename... Arguments>
CUresult run_alone(const char* name, Shape shape, Arguments... arguments) {
  return Gpu().run(name, shape, Gpu::allocate(256), arguments...);
}

CUresult run_body(const std::string& body, Shape shape = kWarp) {
  Gpu gpu;
  REQUIRE_OK(gpu.load_body(body));
  return gpu.run("test", shape, Gpu::allocate(8));
}

}  // namespace

TEST_CASE_FIXTURE(Gpu, "a fault names its kernel, place and address, and loses the context") {
  const CUdeviceptr in = zeros(4 * 64);
  REQUIRE_OK(run("increment", {2, 32}, in, allocate(4 * 64)));
  CHECK_FAULT(run("increment", {2, 32}, in, allocate(4 * 63)), kIllegal,
              "out-of-bounds write of 4 bytes at global address");
  CHECK_FAULT(cuCtxSynchronize(), kIllegal, "offset 252 of a device allocation of 252 bytes");
  CHECK_FAULT(cuStreamQuery(stream), kIllegal, "increment, block (1, 0, 0), thread (31, 0, 0)");
  CUdeviceptr more = 0;
  CHECK_FAULT(cuMemAlloc(&more, 4), kIllegal, "st.global");
}

TEST_CASE_FIXTURE(Gpu, "a kernel cannot reach memory that is not its context's") {
  const CUdeviceptr memory = zeros(16);
  REQUIRE_OK(run("increment", {}, memory, memory));
  SUBCASE("before the allocation") {
    CHECK_FAULT(run("increment", {}, memory - 4, memory), kIllegal, "offset -4");
  }
  SUBCASE("freed") {
    REQUIRE_OK(cuMemFree(memory));
    CHECK_FAULT(run("increment", {}, memory, zeros(16)), kIllegal, "near no allocation");
  }
  SUBCASE("pageable") {
    int value = 0;
    CHECK_FAULT(run("increment", {}, &value, memory), kIllegal, "out-of-bounds read");
  }
  SUBCASE("of another context") {
    CHECK_FAULT(Gpu().run("increment", {}, memory, memory), kIllegal, "cross-context read");
  }
}

TEST_CASE_FIXTURE(Gpu, "a vector in global memory must be aligned to its whole size") {
  const CUdeviceptr memory = zeros(64);
  REQUIRE_OK(run("copy_vector", {}, memory + 16, memory));
  CHECK_FAULT(run("copy_vector", {}, memory + 8, memory), kMisaligned, "misaligned read of 16");
}

TEST_CASE_FIXTURE(Gpu, "one undefined byte of global memory is a fault, even after a copy") {
  const CUdeviceptr memory = allocate(32);
  REQUIRE_OK(cuMemsetD8Async(memory, 0, 7, stream));
  REQUIRE_OK(cuMemcpyDtoDAsync(memory + 16, memory, 8, stream));
  REQUIRE_OK(run("increment", {}, memory + 16, memory + 8));
  REQUIRE_OK(run("increment", {}, memory + 8, memory + 8));
  CHECK_FAULT(run("increment", {}, memory + 20, memory + 8), kFailed, "undefined global memory");
}

TEST_CASE_FIXTURE(Gpu, "pinned memory that the host never wrote is undefined") {
  int* pinned = nullptr;
  REQUIRE_OK(cuMemAllocHost(reinterpret_cast<void**>(&pinned), 16));
  pinned[0] = 4;
  REQUIRE_OK(run("increment", {}, pinned, pinned + 1));
  CHECK(pinned[1] == 5);
  SUBCASE("read in place") {
    CHECK_FAULT(run("increment", {}, pinned + 2, pinned), kFailed, "offset 8 of a pinned");
  }
  SUBCASE("copied to the device") {
    const CUdeviceptr copy = zeros(16);
    REQUIRE_OK(cuMemcpyHtoD(copy, pinned, 16));
    CHECK_FAULT(run("increment", {1, 4}, copy, copy), kFailed, "offset 8 of a device");
  }
}

TEST_CASE("shared memory traps overruns into a neighbour, misalignment and undefined reads") {
  CHECK(run_alone("read_shared", kWarp, 4 * 30) == CUDA_SUCCESS);
  CHECK_FAULT(run_alone("read_shared", kWarp, 4 * 32), kIllegal, "read of 4 bytes at shared");
  CHECK_FAULT(run_alone("read_shared", kWarp, -4000), kIllegal, "read of 4 bytes at shared");
  CHECK_FAULT(run_alone("read_shared", kWarp, 2), kMisaligned, "at shared address");
  CHECK_FAULT(run_alone("read_shared", kWarp, 4 * 31), kFailed, "undefined shared memory");
  CHECK_FAULT(run_alone("read_shared", {2, 32}, 4 * 30), kFailed, "block (1, 0, 0)");
}

TEST_CASE("dynamic shared memory ends where the launch says") {
  CHECK(Gpu().run("write_dynamic_shared", {1, 1, 40}, 9) == CUDA_SUCCESS);
  CHECK_FAULT(Gpu().run("write_dynamic_shared", {1, 1, 40}, 10), kIllegal, "write of 4 bytes");
}

TEST_CASE("local memory traps overruns, misalignment and the use of what was never written") {
  CHECK(run_alone("read_local", {}, 16, 60) == CUDA_SUCCESS);
  CHECK_FAULT(run_alone("read_local", {}, 16, 64), kIllegal, "read of 4 bytes at local");
  CHECK_FAULT(run_alone("read_local", {}, 16, 6), kMisaligned, "read of 4 bytes at local");
  CHECK_FAULT(run_alone("read_local", {}, 15, 60), kFailed, "undefined");
}

TEST_CASE("a parameter traps overruns into the next one, and misalignment") {
  const auto read = [](int offset) {
    return Gpu().run("read_parameter", {}, Program{}, Gpu::allocate(4), offset);
  };
  CHECK(read(sizeof(Program) - 4) == CUDA_SUCCESS);
  CHECK_FAULT(read(sizeof(Program)), kIllegal, "read of 4 bytes at parameter");
  CHECK_FAULT(read(1), kMisaligned, "read of 4 bytes at parameter");
}

TEST_CASE("warps race in shared memory without a block barrier") {
  CHECK(run_alone("pass_around", kTwoWarps, 32, 3, false) == CUDA_SUCCESS);
  CHECK_FAULT(run_alone("pass_around", kTwoWarps, 32, 2, false), kFailed, "shared-memory race");
  CHECK_FAULT(run_alone("pass_around", kTwoWarps, 32, 1, false), kFailed,
              "a read follows a write by thread (0, 0, 0)");
  CHECK_FAULT(run_alone("pass_around", kTwoWarps, 32, 3, true), kFailed, "shared-memory race");
}

TEST_CASE("lanes race in shared memory without a warp barrier") {
  CHECK(run_alone("pass_around", kTwoWarps, 1, 3, true) == CUDA_SUCCESS);
  CHECK(run_alone("pass_around", kTwoWarps, 0, 0, true) == CUDA_SUCCESS);
  CHECK_FAULT(run_alone("pass_around", kTwoWarps, 1, 2, true), kFailed, "a read follows a write");
  CHECK_FAULT(run_alone("pass_around", kTwoWarps, 1, 1, true), kFailed, "a write follows a read");
}

TEST_CASE("a write races with another warp's read, however many reads came between") {
  const std::string reads =
      ".shared .b32 s[2]; mov.u32 %r0, %tid.x; setp.eq.u32 %p0, %r0, 32;"
      "@%p0 st.shared.b32 [s], 0; @%p0 st.shared.b32 [s+4], 0; bar.sync 0;"
      "setp.eq.u32 %p1, %r0, 0; or.pred %p1, %p1, %p0; @%p1 ld.shared.b32 %r1, [s];"
      "mov.b32 %r2, 0; more: ld.shared.b32 %r1, [s+4]; add.s32 %r2, %r2, 1;"
      "setp.lt.s32 %p2, %r2, 10000; @%p2 bra more;";
  CHECK(run_body(reads + "bar.sync 0; @%p0 st.shared.b32 [s], 1;", kTwoWarps) == CUDA_SUCCESS);
  CHECK_FAULT(run_body(reads + "@%p0 st.shared.b32 [s], 1;", kTwoWarps), kFailed,
              "a write follows a read by thread (0, 0, 0)");
}

TEST_CASE("a warp barrier orders only its members, wherever each of them reaches it") {
  CHECK(run_alone("synchronize_halves", kWarp, 1) == CUDA_SUCCESS);
  CHECK_FAULT(run_alone("synchronize_halves", kWarp, 16), kFailed, "shared-memory race");
}

TEST_CASE("threads may write neighbouring bytes of shared memory, but not the same byte") {
  CHECK(Gpu().run("write_shared_bytes", kWarp, 1) == CUDA_SUCCESS);
  CHECK_FAULT(Gpu().run("write_shared_bytes", kWarp, 2), kFailed, "a write follows a write");
}

TEST_CASE("an undefined register may be computed with and discarded") {
  CHECK(run_body("mov.b32 %r1, %r0; add.s32 %r2, %r1, 1; setp.eq.s32 %p0, %r2, 0;"
                 "and.pred %p1, %p0, 0; selp.b32 %r3, %r2, 5, %p1; st.global.b32 [%out], %r3;") ==
        CUDA_SUCCESS);
}

TEST_CASE("an undefined register faults as a stored value, an address or a condition") {
  CHECK_FAULT(run_body("add.ftz.f32 %r1, %r0, 1.0;\n mov.b32 %r2, %r1;\n st.b32 [%out], %r2;"),
              kFailed, "the stored value comes from a value that PTX line 7 reads");
  CHECK_FAULT(run_body("ld.global.b32 %r0, [%d0];"), kFailed, "undefined register: the address");
  CHECK_FAULT(run_body("setp.eq.s32 %p0, %r0, 0; @%p0 ret;"), kFailed, "the condition");
}

TEST_CASE("a register is undefined in just the lanes, blocks and loop turns that skip its write") {
  const std::string use = "@%p0 mov.b32 %r1, 1; st.global.b32 [%out], %r1;";
  CHECK(run_body("setp.ne.u32 %p0, %tid.x, 32;" + use) == CUDA_SUCCESS);
  CHECK_FAULT(run_body("setp.ne.u32 %p0, %tid.x, 9;" + use), kFailed, "thread (9, 0, 0)");
  CHECK_FAULT(run_body("setp.eq.u32 %p0, %ctaid.x, 0;" + use, {2, 1}), kFailed, "block (1, 0, 0)");
  CHECK_FAULT(run_body("mov.b32 %r0, 0; again: st.global.b32 [%out], %r1; mov.b32 %r1, 1;"
                       "setp.eq.u32 %p0, %r1, 0; @%p0 bra again;"),
              kFailed, "undefined register");
}

TEST_CASE("every thread of a block must reach the same barrier") {
  CHECK(Gpu().run("barrier_for_some", kTwoWarps, 64) == CUDA_SUCCESS);
  CHECK_FAULT(Gpu().run("barrier_for_some", kTwoWarps, 16), kFailed,
              "divergent barrier: thread (16, 0, 0) has exited");
  CHECK_FAULT(Gpu().run("barrier_for_some", kTwoWarps, 32), kFailed,
              "divergent barrier: thread (32, 0, 0) has exited");
  CHECK_FAULT(run_body("setp.lt.u32 %p0, %tid.x, 5; @%p0 bar.sync 0;\n@!%p0 bar.sync 0;"), kFailed,
              "thread (5, 0, 0) waits at PTX line 8");
}

TEST_CASE("a shuffle's member mask must match the lanes that take part") {
  CHECK(run_alone("shuffle_in_some", kWarp, 16, 0xFFFF) == CUDA_SUCCESS);
  CHECK_FAULT(run_alone("shuffle_in_some", kWarp, 16, ~0U), kFailed, "never come here");
  CHECK_FAULT(run_alone("shuffle_in_some", kWarp, 16, 0xFF), CUDA_ERROR_ILLEGAL_INSTRUCTION,
              "leaves out this lane");
  CHECK_FAULT(run_alone("shuffle_in_some", kWarp, 8, 0xFF), kFailed, "undefined register");
}

TEST_CASE("a trap and a branch index past its list are faults") {
  CHECK_FAULT(run_body("trap;"), kFailed, "executed a trap");
  CHECK_FAULT(run_body("list: .branchtargets a; brx.idx 1, list; a: ret;"), CUDA_ERROR_INVALID_PC,
              "expected a branch index below 1, got 1");
}

TEST_CASE_FIXTURE(Gpu, "a launch beyond a limit is refused, and the context lives on") {
  constexpr CUresult kInvalid = CUDA_ERROR_INVALID_VALUE;
  int index = 0;
  void* arguments[] = {&index};
  CUfunction kernel = function("barrier_for_some");
  CHECK_FAULT(run("barrier_for_some", {0, 1}, 0), kInvalid, "a grid of 1 to");
  CHECK_FAULT(cuLaunchKernel(kernel, 1, 65536, 1, 1, 1, 1, 0, stream, arguments, nullptr), kInvalid,
              "a grid of 1 to 65535 in y, got 65536");
  CHECK_FAULT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 65, 0, stream, arguments, nullptr), kInvalid,
              "a block of 1 to 64 in z");
  CHECK_FAULT(cuLaunchKernel(kernel, 1, 1, 1, 33, 32, 1, 0, stream, arguments, nullptr), kInvalid,
              "at most 1024 threads");
  CHECK_FAULT(run("multiply", {1, 257}, 0L, 0L, 0L, 0), kInvalid, "at most 256 threads");
  CHECK(run("barrier_for_some", {1, 1024}, 1024) == CUDA_SUCCESS);
}

TEST_CASE_FIXTURE(Gpu, "more than 48 KiB of shared memory needs the opt-in, up to the device's") {
  constexpr auto kOptIn = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  int limit = 0;
  REQUIRE_OK(
      cuDeviceGetAttribute(&limit, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 0));
  CHECK(run("write_dynamic_shared", {1, 1, 49152}, 0) == CUDA_SUCCESS);
  CHECK_FAULT(run("write_dynamic_shared", {1, 1, 49153}, 0), CUDA_ERROR_INVALID_VALUE,
              "at most 49152 bytes of dynamic shared memory");
  CHECK(cuFuncSetAttribute(function("write_dynamic_shared"), kOptIn, limit + 1) ==
        CUDA_ERROR_INVALID_VALUE);
  REQUIRE_OK(cuFuncSetAttribute(function("write_dynamic_shared"), kOptIn, limit));
  CHECK(run("write_dynamic_shared", {1, 1, static_cast<unsigned>(limit)}, limit / 4 - 1) ==
        CUDA_SUCCESS);
}

TEST_CASE_FIXTURE(Gpu, "a block must fit the registers that the cubin uses") {
  const CUdeviceptr memory = zeros(4 * 1124);
  CHECK(run("hold_many_registers", {1, 512}, memory) == CUDA_SUCCESS);
  CHECK_FAULT(run("hold_many_registers", {1, 513}, memory), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
              "at most 512 threads of 1");
}
