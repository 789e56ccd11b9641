// The kernels of backends/cuda/kernels/, as the host knows them.
#pragma once

#include <array>
#include <cstdint>

namespace actuon::cuda {

enum class Kernel : std::uint8_t {
  MatmulLarge,
  MatmulMedium,
  MatmulSmall,
  ConvolutionLarge,
  ConvolutionMedium,
  ConvolutionSmall,
  AttentionMany,
  AttentionFew,
  Norm,
  Softmax,
  MaxPool,
  Pointwise,
  Copy,
};

/// By `Kernel`.
constexpr std::array kKernelNames{
    "actuon_matmul_large",
    "actuon_matmul_medium",
    "actuon_matmul_small",
    "actuon_convolution_large",
    "actuon_convolution_medium",
    "actuon_convolution_small",
    "actuon_attention_many",
    "actuon_attention_few",
    "actuon_norm",
    "actuon_softmax",
    "actuon_max_pool",
    "actuon_pointwise",
    "actuon_copy",
};
static_assert(kKernelNames.size() == static_cast<std::size_t>(Kernel::Copy) + 1);

}  // namespace actuon::cuda
