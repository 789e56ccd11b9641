// Kernels for the virtual GPU's own tests. Most of those with a fault take a flag or an index that
// decides between the fault and its correct twin.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "tests/vgpu/self_test/expressions.h"
#include "tests/vgpu/self_test/pipelined_product.cuh"

#define KERNEL extern "C" __global__ void

namespace {

__device__ int thread_number() {
  return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ __noinline__ int collatz_steps(int value) {
  int steps = 0;
  for (; value > 1; ++steps) {
    value = value % 2 == 0 ? value / 2 : 3 * value + 1;
  }
  return steps;
}

__constant__ int kPrimes[4] = {2, 3, 5, 7};

}  // namespace

KERNEL report_architecture(int* out) {
  *out = __CUDA_ARCH__;
}

KERNEL integers(const std::uint64_t* in, std::int64_t* out) {
  const std::uint64_t a = in[2 * thread_number()];
  const std::uint64_t b = in[2 * thread_number() + 1];
  out += 3 * kIntegerResults * thread_number();
  integer_expressions<std::int16_t, std::uint16_t>(a, b, out);
  integer_expressions<std::int32_t, std::uint32_t>(a, b, out + kIntegerResults);
  integer_expressions<std::int64_t, std::uint64_t>(a, b, out + 2 * kIntegerResults);
}

KERNEL floats(const float2* __restrict__ in, float* out) {
  const float2 pair = in[thread_number()];
  float_expressions(pair.x, pair.y, out + kFloatResults * thread_number());
}

KERNEL halves(const float2* in, float4* out) {
  const float2 pair = in[thread_number()];
  const __half2 half = __floats2half2_rn(pair.x, pair.y);
  const __nv_bfloat162 brain = __floats2bfloat162_rn(pair.x, pair.y);
  out[thread_number()] = {__high2float(__hfma2(half, half, half)),
                          __half2float(__hmax(half.x, half.y)), __low2float(__hmul2(brain, brain)),
                          __bfloat162float(brain.x - brain.y)};
}

KERNEL run_program(const __grid_constant__ Program program, float* out) {
  out[thread_number()] = interpret(program, thread_number());
}

KERNEL call_function(int* out) {
  out[thread_number()] = collatz_steps(thread_number()) * kPrimes[threadIdx.x % 4];
}

KERNEL report_indices(int* out) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int number = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[number] = number;
}

KERNEL exchange(int* out) {
  const int lane = threadIdx.x % 32;
  // The lanes leave this call at different times, and must meet again.
  const int value = lane + (collatz_steps(lane) < 0 ? 1 : 0);
  out += 10 * threadIdx.x;
  out[0] = __shfl_xor_sync(~0U, value, 5);
  out[1] = __shfl_up_sync(~0U, value, 3, 8);
  out[2] = __shfl_down_sync(~0U, value, 3, 16);
  out[3] = __shfl_sync(~0U, value, 9, 4);
  out[4] = __ballot_sync(~0U, lane % 4 == 0);
  out[5] = __all_sync(lane < 16 ? 0xFFFFU : 0xFFFF0000U, lane < 20);
  out[6] = __reduce_add_sync(~0U, value);
  out[7] = __syncthreads_count(lane < 3);
  out[8] = __syncthreads_or(threadIdx.x == 63);
  out[9] = __syncthreads_and(threadIdx.x != 63);
}

/// c = a * b for square matrices, in tiles of 64 x 64 with 4 x 4 results a thread.
KERNEL __launch_bounds__(256) multiply(const float* a, const float* b, float* c, int size) {
  __shared__ alignas(16) float left[16][64];
  __shared__ alignas(16) float right[16][64];
  const int row = threadIdx.x / 16 * 4;
  const int column = threadIdx.x % 16 * 4;
  float sums[4][4] = {};
  for (int start = 0; start < size; start += 16) {
    for (int index = threadIdx.x; index < 16 * 64; index += 256) {
      left[index % 16][index / 16] = a[(blockIdx.y * 64 + index / 16) * size + start + index % 16];
      right[index / 64][index % 64] = b[(start + index / 64) * size + blockIdx.x * 64 + index % 64];
    }
    __syncthreads();
#pragma unroll
    for (int depth = 0; depth < 16; ++depth) {
      const float4 x = *reinterpret_cast<const float4*>(&left[depth][row]);
      const float4 y = *reinterpret_cast<const float4*>(&right[depth][column]);
      const float xs[] = {x.x, x.y, x.z, x.w};
      const float ys[] = {y.x, y.y, y.z, y.w};
#pragma unroll
      for (int index = 0; index < 16; ++index) {
        sums[index / 4][index % 4] = fmaf(xs[index / 4], ys[index % 4], sums[index / 4][index % 4]);
      }
    }
    __syncthreads();
  }
  for (int index = 0; index < 16; ++index) {
    c[(blockIdx.y * 64 + row + index / 4) * size + blockIdx.x * 64 + column + index % 4] =
        sums[index / 4][index % 4];
  }
}

KERNEL increment(const int* in, int* out) {
  out[thread_number()] = in[thread_number()] + 1;
}

KERNEL write_bytes(char* out, int stride) {
  out[thread_number() * stride] = 1;
}

KERNEL copy_vector(const float4* in, float4* out) {
  *out = *in;
}

KERNEL read_shared(int* out, int byte_offset) {
  __shared__ int first[32];
  __shared__ int second[32];
  if (threadIdx.x < 31 - blockIdx.x) {
    first[threadIdx.x] = threadIdx.x;
  }
  second[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = second[31 - threadIdx.x] +
                     *reinterpret_cast<int*>(reinterpret_cast<char*>(first) + byte_offset);
}

KERNEL write_dynamic_shared(int index) {
  extern __shared__ int dynamic[];
  dynamic[index] = 1;
}

KERNEL read_local(int* out, int count, int byte_offset) {
  int values[16];
  for (int index = 0; index < count; ++index) {
    values[index] = index;
  }
  *out = *reinterpret_cast<int*>(reinterpret_cast<char*>(values) + byte_offset);
}

KERNEL read_parameter(const __grid_constant__ Program program, int* out, int byte_offset) {
  *out = *reinterpret_cast<const int*>(reinterpret_cast<const char*>(&program) + byte_offset);
}

/// Writes, reads a neighbour's value, and writes again. `barriers` has a bit for each gap.
KERNEL pass_around(int* out, int distance, int barriers, bool warp_only) {
  __shared__ volatile int values[64];
  const auto barrier = [&](int gap) {
    if ((barriers & gap) != 0) {
      warp_only ? __syncwarp() : __syncthreads();
    }
  };
  values[threadIdx.x] = 0;
  __syncthreads();
  values[threadIdx.x] = threadIdx.x;
  barrier(1);
  out[threadIdx.x] = values[threadIdx.x ^ distance];
  barrier(2);
  values[threadIdx.x] = 0;
}

KERNEL write_shared_bytes(int threads_a_byte) {
  __shared__ volatile char bytes[32];
  bytes[threadIdx.x / threads_a_byte] = threadIdx.x;
}

/// Each half of the warp synchronises by itself, and its even and odd lanes in different places.
KERNEL synchronize_halves(int* out, int distance) {
  __shared__ volatile int values[32];
  const unsigned half = threadIdx.x < 16 ? 0xFFFFU : 0xFFFF0000U;
  values[threadIdx.x] = threadIdx.x;
  if (threadIdx.x % 2 == 0) {
    __syncwarp(half);
    out[threadIdx.x] = values[threadIdx.x ^ distance];
  } else {
    out[threadIdx.x] = 0;
    __syncwarp(half);
  }
}

KERNEL barrier_for_some(int threads) {
  if (threadIdx.x < threads) {
    __syncthreads();
  }
}

KERNEL shuffle_in_some(int* out, int lanes, unsigned members) {
  if (threadIdx.x < lanes) {
    out[threadIdx.x] = __shfl_xor_sync(members, threadIdx.x, 8);
  }
  __syncthreads();
}

KERNEL hold_many_registers(volatile int* memory) {
  int values[100];
#pragma unroll
  for (int index = 0; index < 100; ++index) {
    values[index] = memory[index];
  }
#pragma unroll
  for (int index = 0; index < 100; ++index) {
    memory[100 + threadIdx.x] = values[99 - index];
  }
}
