// The entry points for float16 that only Hopper runs.

#include "backends/cuda/gemm/warpgroup_block.cuh"

namespace actuon::cuda::gemm {

ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x256_wg4, Precision::F16, kGroups128x256In4)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_256x128_wg4, Precision::F16, kGroups256x128In4)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x128_wg3, Precision::F16, kGroups128x128In3)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x128_wg6, Precision::F16, kGroups128x128In6)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x64_wg4, Precision::F16, kGroups128x64In4)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_128x64_wg8, Precision::F16, kGroups128x64In8)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x128_wg4, Precision::F16, kGroups64x128In4)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x64_wg6, Precision::F16, kGroups64x64In6)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x64_wg12, Precision::F16, kGroups64x64In12)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x32_wg8, Precision::F16, kGroups64x32In8)
ACTUON_WARPGROUP_KERNEL(actuon_gemm_f16_64x16_wg10, Precision::F16, kGroups64x16In10)

}  // namespace actuon::cuda::gemm
