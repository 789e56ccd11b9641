// The entry points for float16 that only Hopper runs.

#include "backends/cuda/gemm/warpgroup_block.cuh"

namespace actuon::cuda::gemm {

ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x256_wg4, Precision::F16, kGroups128x256In4)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x128_wg3, Precision::F16, kGroups128x128In3)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x64_wg4, Precision::F16, kGroups128x64In4)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x64_wg6, Precision::F16, kGroups64x64In6)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x32_wg8, Precision::F16, kGroups64x32In8)

}  // namespace actuon::cuda::gemm
