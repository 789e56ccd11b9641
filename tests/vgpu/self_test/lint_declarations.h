// Lets clang-tidy read kernels.cu as host C++, the only way in which Clang 14 accepts the toolkit's
// cuda_bf16.h. No build includes this file.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <device_launch_parameters.h>

#define __CUDA_ARCH__ 800
#define __launch_bounds__(...)
#define __noinline__

void __syncthreads();
void __syncwarp(unsigned members = ~0U);
int __syncthreads_and(int predicate);
int __syncthreads_count(int predicate);
int __syncthreads_or(int predicate);

size_t __cvta_generic_to_shared(const void* pointer);

int __all_sync(unsigned members, int predicate);
unsigned __ballot_sync(unsigned members, int predicate);
int __reduce_add_sync(unsigned members, int value);
int __shfl_sync(unsigned members, int value, int lane, int width = 32);
int __shfl_down_sync(unsigned members, int value, unsigned delta, int width = 32);
int __shfl_up_sync(unsigned members, int value, unsigned delta, int width = 32);
int __shfl_xor_sync(unsigned members, int value, int lane_mask, int width = 32);

__half2 __hfma2(__half2 left, __half2 right, __half2 addend);
__nv_bfloat162 __hfma2(__nv_bfloat162 left, __nv_bfloat162 right, __nv_bfloat162 addend);
