#include <algorithm>

#include "tests/vgpu/ptx/kernel.h"

namespace actuon::vgpu {
namespace {

constexpr std::uint32_t kGapBytes = 128;

std::uint32_t round_up(std::uint32_t value, std::uint32_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace

std::uint32_t Layout::place(std::uint32_t bytes, std::uint32_t alignment) {
  const std::uint32_t begin = round_up(extent() + kGapBytes, 2 * alignment) + alignment;
  variables_.push_back({begin, begin + bytes});
  packed_bytes_ = round_up(packed_bytes_, alignment) + bytes;
  return begin;
}

bool Layout::contains(std::uint64_t begin, std::uint64_t bytes) const {
  return std::any_of(variables_.begin(), variables_.end(), [&](const Range& variable) {
    return begin >= variable.begin && begin < variable.end && bytes <= variable.end - begin;
  });
}

}  // namespace actuon::vgpu
