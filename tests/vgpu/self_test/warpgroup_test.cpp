// Hopper's copy engine and `wgmma`: one small product, and that product with each fault planted.

#include <bit>

#include "tests/vgpu/self_test/gpu.h"

using namespace actuon::vgpu;

namespace {

constexpr CUresult kFailed = CUDA_ERROR_LAUNCH_FAILED;
constexpr int kThreads = 128;
constexpr int kSums = 8;  ///< For each thread.
// The matrix. A box has 64 rows of 64, so it reaches past both ends.
constexpr int kRows = 40;
constexpr int kDepth = 24;

float element_at(int row, int k) {
  return row < kRows && k < kDepth ? static_cast<float>((row * 7 + k * 3) % 11 - 5) : 0;
}

/// Multiplies the box by its own first 16 rows, over the second 16 of its depth. `%out` has the
/// tensor map, and then the sums. Thread 0 has `%p0`, and the first warp `%p1`.
struct Product {
  CUresult run() {
    Gpu gpu;
    std::vector<std::uint16_t> matrix(std::size_t{kRows} * kDepth);
    for (int index = 0; index < kRows * kDepth; ++index) {
      const float element = element_at(index / kDepth, index % kDepth);
      matrix[index] = std::bit_cast<std::uint32_t>(element) >> 16;
    }
    const cuuint64_t sizes[] = {kDepth, claimed_rows, 1};
    const cuuint64_t strides[] = {row_bytes, row_bytes * claimed_rows};
    const cuuint32_t box[] = {64, 64, 1};
    const cuuint32_t steps[] = {1, 1, 1};
    CUtensorMap map{};
    CUresult result = cuTensorMapEncodeTiled(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, std::bit_cast<void*>(Gpu::upload(matrix)), sizes,
        strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    if (result != CUDA_SUCCESS || (result = gpu.load_body(text(), target)) != CUDA_SUCCESS) {
      return result;
    }
    const CUdeviceptr memory = Gpu::zeros(sizeof map + sizeof(float) * kThreads * kSums);
    REQUIRE_OK(cuMemcpyHtoD(memory, &map, sizeof map));
    REQUIRE_OK(cuCtxSynchronize());
    result = gpu.run("test", {1, kThreads}, memory);
    if (result == CUDA_SUCCESS) {
      sums = Gpu::download<float>(memory + sizeof map, std::size_t{kThreads} * kSums);
    }
    return result;
  }

  std::string text() const {
    std::string zeros;
    for (int index = 0; index < kSums; ++index) {
      zeros += "mov.b32 %s" + std::to_string(index) + ", 0;";
    }
    return ".reg .f32 %s<8>; .shared .align 1024 .b8 tile[8192]; .shared .align 8 .b8 full[8];"
           "mov.u32 %r0, %tid.x; setp.eq.u32 %p0, %r0, 0; setp.lt.u32 %p1, %r0, 32;"
           "mov.u32 %r1, tile; add.u32 %r2, %r1, 32; shr.u32 %r2, %r2, 4; cvt.u64.u32 %d0, %r2;"
           "or.b64 %d0, %d0, " +
           layout + ";" + zeros + "@%p0 mbarrier.init.shared::cta.b64 [full], 1;" + fence +
           request + publish + wait + open +
           "wgmma.mma_async.sync.aligned.m64n16k16.f32.bf16.bf16"
           " {%s0, %s1, %s2, %s3, %s4, %s5, %s6, %s7}, %d0, %d0, 1, 1, 1, 0, 0;"
           "wgmma.commit_group.sync.aligned;" +
           finish +
           "mad.wide.u32 %d1, %r0, 32, %out; st.global.v4.f32 [%d1+128], {%s0, %s1, %s2, %s3};"
           "st.global.v4.f32 [%d1+144], {%s4, %s5, %s6, %s7};";
  }

  static std::string request_of(int bytes) {
    return "@%p0 mbarrier.arrive.expect_tx.shared::cta.b64 _, [full], " + std::to_string(bytes) +
           "; @%p0 cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
           " [%r1], [%out, {0, 0, 0}], [full];";
  }
  static std::string wait_for(int parity) {
    return "mbarrier.try_wait.parity.shared::cta.b64 %p2, [full], " + std::to_string(parity) + ";";
  }

  cuuint64_t claimed_rows = kRows;
  cuuint64_t row_bytes = 2 * cuuint64_t{kDepth};
  std::string target = "sm_90a";
  std::string layout = "0x4000004000000000";
  std::string fence = "fence.proxy.async.shared::cta;";
  std::string request = request_of(8192);
  std::string publish = "bar.sync 0;";
  std::string wait = wait_for(0);
  std::string open = "wgmma.fence.sync.aligned;";
  std::string finish = "wgmma.wait_group.sync.aligned 0;";
  std::vector<float> sums;
};

TEST_CASE_FIXTURE(Product, "wgmma multiplies a box that the copy engine swizzled and padded") {
  REQUIRE_OK(run());
  std::vector<float> expected;
  for (int index = 0; index < kThreads * kSums; ++index) {
    const int thread = index / kSums;
    const int row = thread / 32 * 16 + thread % 32 / 4 + index % 4 / 2 * 8;
    const int column = index % kSums / 4 * 8 + thread % 4 * 2 + index % 2;
    float sum = 0;
    for (int k = 16; k < 32; ++k) {
      sum += element_at(row, k) * element_at(column, k);
    }
    expected.push_back(sum);
  }
  CHECK(sums == expected);
}

TEST_CASE_FIXTURE(Product, "every warp must wait for a box before it multiplies") {
  wait = "";
  CHECK_FAULT(run(), kFailed, "while a copy is in flight");
  wait = "@%p1 " + wait_for(0);
  CHECK_FAULT(run(), kFailed, "this warp has not waited");
  wait += "bar.sync 0;";
  REQUIRE_OK(run());
}

TEST_CASE_FIXTURE(Product, "an mbarrier needs a fence, a barrier, and the right count of bytes") {
  SUBCASE("no fence") {
    fence = "";
    CHECK_FAULT(run(), kFailed, "no fence.proxy.async");
  }
  SUBCASE("no barrier") {
    publish = "";
    CHECK_FAULT(run(), kFailed, "no mbarrier at");
  }
  SUBCASE("too many bytes") {
    request = request_of(8208);
    CHECK_FAULT(run(), kFailed, "lacks 0 arrivals and 16 bytes");
  }
}

TEST_CASE_FIXTURE(Product, "a box may be replaced only once every warp has finished reading it") {
  const std::string finished = finish;
  const std::string again = request + "bar.sync 0;" + wait_for(1);
  finish = finished + "bar.sync 0;" + again;
  REQUIRE_OK(run());
  finish = "bar.sync 0;" + finished + again;
  CHECK_FAULT(run(), kFailed, "may still read");
  finish = finished + "bar.sync 0;" + request;
  CHECK_FAULT(run(), kFailed, "no thread has waited");
}

TEST_CASE_FIXTURE(Product, "wgmma needs its fence, its target, and a layout that is implemented") {
  SUBCASE("no fence") {
    open = "";
    CHECK_FAULT(run(), kFailed, "no wgmma.fence");
  }
  SUBCASE("the portable target") {
    target = "sm_90";
    CHECK_FAULT(run(), CUDA_ERROR_INVALID_PTX, "expected the target sm_90a");
  }
  SUBCASE("another swizzle") {
    layout = "0x8000004000000000";
    CHECK_FAULT(run(), CUDA_ERROR_ILLEGAL_INSTRUCTION, "128-byte swizzle");
  }
}

TEST_CASE_FIXTURE(Product, "a tensor map may not overrun its allocation, or overlap its rows") {
  claimed_rows = kRows + 1;
  CHECK_FAULT(run(), CUDA_ERROR_ILLEGAL_ADDRESS, "out-of-bounds read");
  row_bytes = 32;
  CHECK_FAULT(run(), CUDA_ERROR_INVALID_VALUE, "a stride of at least 48 bytes");
}

}  // namespace
