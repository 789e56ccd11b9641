// What nvcc declares before it reads a kernel, for clang-tidy, which cannot parse the toolkit's own
// headers. No build includes this file.
#pragma once

#include <cmath>

#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __forceinline__ inline
#define __grid_constant__

struct dim3 {
  unsigned x;
  unsigned y;
  unsigned z;
};
extern const __device__ dim3 threadIdx, blockIdx, blockDim, gridDim;

__device__ void __syncthreads();
__device__ void __syncwarp();
__device__ float __shfl_xor_sync(unsigned members, float value, int lane_mask);
__device__ unsigned __shfl_sync(unsigned members, unsigned value, int lane, int width = 32);
__device__ unsigned __ballot_sync(unsigned members, int predicate);
__device__ int __popc(unsigned bits);
__device__ unsigned __byte_perm(unsigned low, unsigned high, unsigned selector);
__device__ unsigned __umulhi(unsigned left, unsigned right);
__device__ float __uint_as_float(unsigned bits);
__device__ unsigned __float_as_uint(float value);
__device__ unsigned long __cvta_generic_to_shared(const void* pointer);
__device__ unsigned min(unsigned left, unsigned right);

__device__ float __fdividef(float x, float y);
__device__ float __frcp_rn(float x);
__device__ float cospif(float x);
__device__ float erff(float x);
__device__ float expf(float x);
__device__ float fabsf(float x);
__device__ float floorf(float x);
__device__ float fmaf(float x, float y, float z);
__device__ float fmaxf(float x, float y);
__device__ float fminf(float x, float y);
__device__ float logf(float x);
__device__ float rintf(float x);
__device__ float sinpif(float x);
__device__ float sqrtf(float x);
__device__ float tanhf(float x);
