// What the virtual driver puts in a `CUtensorMap`, and the copy engine reads back.

#pragma once

#include <array>
#include <cstdint>

namespace actuon::vgpu {

/// A tensor of three axes, the innermost first, whose elements have 16 bits. A box has rows of 128
/// bytes, and one element along the last axis.
struct TensorMap {
  static constexpr std::uint64_t kMagic = 0x70616d726f736e65;
  static constexpr std::uint32_t kRank = 3;
  static constexpr std::uint32_t kElementBytes = 2;

  std::uint64_t magic = kMagic;
  std::uint64_t address = 0;
  std::array<std::uint64_t, kRank> sizes{};
  std::array<std::uint64_t, kRank - 1> strides{};  ///< In bytes, of the outer axes.
  std::uint64_t box_rows = 0;
};

inline constexpr std::uint32_t kChunkBytes = 16;
inline constexpr std::uint32_t kSwizzledRowBytes = 128;
/// The pattern repeats after eight rows.
inline constexpr std::uint32_t kSwizzleBytes = 8 * kSwizzledRowBytes;

/// Where the 128-byte swizzle puts the byte that would be at this shared address.
constexpr std::uint32_t swizzled(std::uint32_t address) {
  return address ^ address / kSwizzledRowBytes % 8 * kChunkBytes;
}

}  // namespace actuon::vgpu
