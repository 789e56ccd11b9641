// The entry points for weights that are stored as bytes.

#include "backends/cuda/gemm/block.cuh"

namespace actuon::cuda::gemm {

ACTUON_GEMM_KERNEL(actuon_gemm_f16_128x128_int8, Precision::F16, k128x128OfBytes)
ACTUON_GEMM_KERNEL(actuon_gemm_f16_64x64_int8, Precision::F16, k64x64OfBytes)
ACTUON_GEMM_KERNEL(actuon_gemm_bf16_128x128_int8, Precision::BF16, k128x128OfBytes)
ACTUON_GEMM_KERNEL(actuon_gemm_bf16_64x64_int8, Precision::BF16, k64x64OfBytes)
ACTUON_GEMM_KERNEL(actuon_gemm_f32_64x64_int8, Precision::SplitF32, k64x64OfBytesForF32)

}  // namespace actuon::cuda::gemm
