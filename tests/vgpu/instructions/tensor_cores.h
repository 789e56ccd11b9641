// What `mma` and `wgmma` share.

#pragma once

#include "tests/vgpu/machine/warp.h"

namespace actuon::vgpu {

inline void require_whole_warp(const Warp& warp, LaneMask lanes) {
  if (lanes != kAllLanes) [[unlikely]] {
    warp.fault(
        first_lane(lanes), CUDA_ERROR_ILLEGAL_INSTRUCTION,
        format("partial warp: expected all 32 lanes at this instruction, got 0x%08x", lanes));
  }
}

struct Float16 {
  static constexpr int kPacking = 2;

  /// Without branches, and without subnormal floats, which processors multiply slowly.
  static float unpack(std::uint32_t bits) {
    const auto magnitude = static_cast<std::int32_t>(bits & 0x7FFF);
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 224 << 23 : 112 << 23);
    const std::uint32_t is_subnormal = magnitude < 0x400 ? ~0U : 0;
    return std::bit_cast<float>((bits & 0x8000) << 16 | (subnormal & is_subnormal) |
                                (normal & ~is_subnormal));
  }
};

struct BrainFloat16 {
  static constexpr int kPacking = 2;
  static float unpack(std::uint32_t bits) { return std::bit_cast<float>(bits << 16); }
};

struct TensorFloat32 {
  static constexpr int kPacking = 1;
  static float unpack(std::uint32_t bits) { return std::bit_cast<float>(bits & ~0x1FFFU); }
};

}  // namespace actuon::vgpu
