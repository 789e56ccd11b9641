#include "tests/vgpu/machine/predecessors.h"

namespace actuon::vgpu {

void Predecessors::add(std::size_t node, std::string description, const Footprint& footprint) {
  descriptions_[node] = std::move(description);
  for (const Footprint::Page& page : footprint.pages) {
    visitors_[page.address].push_back({node, &page});
  }
}

std::optional<std::string> Predecessors::find_conflict(const Allocation& allocation,
                                                       std::uint64_t offset, std::uint32_t bytes,
                                                       bool writes) const {
  const auto found = visitors_.find(allocation.address + offset / kPageBytes * kPageBytes);
  if (found == visitors_.end()) {
    return std::nullopt;
  }
  const std::size_t word = offset % kPageBytes / 32;
  const std::uint32_t bits = ByteSet::bits(offset, bytes);
  for (const auto& [node, page] : found->second) {
    const bool written = (page->written[word] & bits) != 0;
    if (running_[node] && (written || (writes && (page->read[word] & bits) != 0))) {
      return descriptions_.at(node) + (written ? " writes" : " reads");
    }
  }
  return std::nullopt;
}

}  // namespace actuon::vgpu
