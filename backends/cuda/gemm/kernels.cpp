#include "backends/cuda/gemm/kernels.h"

extern "C" const unsigned char actuon_fatbin_gemm_f16[];
extern "C" const unsigned char actuon_fatbin_gemm_bf16[];
extern "C" const unsigned char actuon_fatbin_gemm_f32[];
extern "C" const unsigned char actuon_fatbin_gemm_tf32[];
extern "C" const unsigned char actuon_fatbin_gemm_int8[];
extern "C" const unsigned char actuon_fatbin_gemm_f16_warpgroups[];
extern "C" const unsigned char actuon_fatbin_gemm_bf16_warpgroups[];

namespace actuon::cuda::gemm {

std::span<const Entry> entries() {
  static constexpr Entry kEntries[] = {
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_256x128", Precision::F16, k256x128},
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_128x128", Precision::F16, k128x128},
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_128x64", Precision::F16, k128x64},
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_96x64", Precision::F16, k96x64},
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_64x64", Precision::F16, k64x64},
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_32x32", Precision::F16, k32x32},
      {actuon_fatbin_gemm_f16, "actuon_gemm_f16_gather", Precision::F16, kGathering},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_256x128", Precision::BF16, k256x128},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_128x128", Precision::BF16, k128x128},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_128x64", Precision::BF16, k128x64},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_96x64", Precision::BF16, k96x64},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_64x64", Precision::BF16, k64x64},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_32x32", Precision::BF16, k32x32},
      {actuon_fatbin_gemm_bf16, "actuon_gemm_bf16_gather", Precision::BF16, kGathering},
      {actuon_fatbin_gemm_f32, "actuon_gemm_f32_96x64", Precision::SplitF32, k96x64},
      {actuon_fatbin_gemm_f32, "actuon_gemm_f32_64x64", Precision::SplitF32, k64x64},
      {actuon_fatbin_gemm_f32, "actuon_gemm_f32_64x32", Precision::SplitF32, k64x32},
      {actuon_fatbin_gemm_f32, "actuon_gemm_f32_32x32", Precision::SplitF32, k32x32},
      {actuon_fatbin_gemm_f32, "actuon_gemm_f32_gather", Precision::SplitF32,
       kGatheringInEightWarps},
      {actuon_fatbin_gemm_tf32, "actuon_gemm_tf32_128x128", Precision::TF32, k128x128InEightWarps},
      {actuon_fatbin_gemm_tf32, "actuon_gemm_tf32_128x64", Precision::TF32, k128x64},
      {actuon_fatbin_gemm_tf32, "actuon_gemm_tf32_64x64", Precision::TF32, k64x64},
      {actuon_fatbin_gemm_tf32, "actuon_gemm_tf32_32x32", Precision::TF32, k32x32},
      {actuon_fatbin_gemm_tf32, "actuon_gemm_tf32_gather", Precision::TF32, kGathering},
      {actuon_fatbin_gemm_int8, "actuon_gemm_f16_128x128_int8", Precision::F16, k128x128OfBytes},
      {actuon_fatbin_gemm_int8, "actuon_gemm_f16_64x64_int8", Precision::F16, k64x64OfBytes},
      {actuon_fatbin_gemm_int8, "actuon_gemm_bf16_128x128_int8", Precision::BF16, k128x128OfBytes},
      {actuon_fatbin_gemm_int8, "actuon_gemm_bf16_64x64_int8", Precision::BF16, k64x64OfBytes},
      {actuon_fatbin_gemm_int8, "actuon_gemm_f32_64x64_int8", Precision::SplitF32,
       k64x64OfBytesForF32},
#ifdef ACTUON_HAVE_WARPGROUPS
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_128x256_wg4", Precision::F16,
       kGroups128x256In4},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_256x128_wg4", Precision::F16,
       kGroups256x128In4},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_128x128_wg3", Precision::F16,
       kGroups128x128In3},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_128x128_wg6", Precision::F16,
       kGroups128x128In6},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_128x64_wg4", Precision::F16,
       kGroups128x64In4},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_128x64_wg8", Precision::F16,
       kGroups128x64In8},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_64x128_wg4", Precision::F16,
       kGroups64x128In4},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_64x64_wg6", Precision::F16,
       kGroups64x64In6},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_64x64_wg12", Precision::F16,
       kGroups64x64In12},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_64x32_wg8", Precision::F16,
       kGroups64x32In8},
      {actuon_fatbin_gemm_f16_warpgroups, "actuon_gemm_f16_64x16_wg10", Precision::F16,
       kGroups64x16In10},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_128x256_wg4", Precision::BF16,
       kGroups128x256In4},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_256x128_wg4", Precision::BF16,
       kGroups256x128In4},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_128x128_wg3", Precision::BF16,
       kGroups128x128In3},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_128x128_wg6", Precision::BF16,
       kGroups128x128In6},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_128x64_wg4", Precision::BF16,
       kGroups128x64In4},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_128x64_wg8", Precision::BF16,
       kGroups128x64In8},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_64x128_wg4", Precision::BF16,
       kGroups64x128In4},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_64x64_wg6", Precision::BF16,
       kGroups64x64In6},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_64x64_wg12", Precision::BF16,
       kGroups64x64In12},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_64x32_wg8", Precision::BF16,
       kGroups64x32In8},
      {actuon_fatbin_gemm_bf16_warpgroups, "actuon_gemm_bf16_64x16_wg10", Precision::BF16,
       kGroups64x16In10},
#endif
  };
  return kEntries;
}

}  // namespace actuon::cuda::gemm
