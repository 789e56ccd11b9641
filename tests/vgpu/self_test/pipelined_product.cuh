// A matrix product in the usual shape of a tensor-core kernel, to see what nvcc emits for one.

#pragma once

#include <cuda_fp16.h>

/// One warp computes out[16][8] = a[16][depth] b[depth][8], for a depth that is a multiple of 8.
/// It is correct if `waits` and `synchronizes`.
extern "C" __global__ void pipelined_product(const __half* a, const __half* b, __half2* out,
                                             int depth, int waits, int synchronizes) {
  __shared__ alignas(16) __half a_tiles[2][16][16];
  __shared__ alignas(16) __half b_tiles[2][16][8];
  const int lane = threadIdx.x;
  const auto shared = [](const void* pointer) -> unsigned {
    return __cvta_generic_to_shared(pointer);
  };
  const auto copy = [&](__half* to, const __half* from, bool inside) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared(to)), "l"(from),
                 "r"(inside ? 16 : 0));
  };
  const auto fetch = [&](int step) {
    const int k = 16 * step + lane % 2 * 8;
    copy(&a_tiles[step % 2][lane / 2][lane % 2 * 8], a + lane / 2 * depth + k, k < depth);
    if (lane < 16) {
      copy(b_tiles[step % 2][lane], b + (16 * step + lane) * 8, 16 * step + lane < depth);
    }
    asm volatile("cp.async.commit_group;");
  };

  float sums[4] = {};
  fetch(0);
  for (int step = 0; 16 * step < depth; ++step) {
    fetch(step + 1);
    if (waits != 0) {
      asm volatile("cp.async.wait_group 1;" ::: "memory");
    } else {
      asm volatile("cp.async.wait_group 2;" ::: "memory");
    }
    if (synchronizes != 0) {
      __syncthreads();
    }
    unsigned x[4];
    unsigned y[2];
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                 : "r"(shared(&a_tiles[step % 2][lane % 16][lane / 16 * 8])));
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(y[0]), "=r"(y[1])
                 : "r"(shared(b_tiles[step % 2][lane % 16])));
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "r"(y[0]), "r"(y[1]));
    __syncthreads();
  }
  out[lane] = __floats2half2_rn(sums[0], sums[1]);
  out[lane + 32] = __floats2half2_rn(sums[2], sums[3]);
}
