#pragma once

#include <unordered_map>

#include "tests/vgpu/machine/global_memory.h"

namespace actuon::vgpu {

/// The graph nodes that may still be running when a kernel begins over a programmatic edge, and the
/// bytes that they touch.
class Predecessors {
 public:
  /// Makes a node that has run known. `footprint` must outlive this object.
  void add(std::size_t node, std::string description, const Footprint& footprint);

  /// Chooses, by node, which of the known ones may still be running.
  void set_running(std::vector<bool> running) { running_ = std::move(running); }

  /// What a running node does to an aligned access that conflicts with it, as in "node 3 writes".
  std::optional<std::string> find_conflict(const Allocation& allocation, std::uint64_t offset,
                                           std::uint32_t bytes, bool writes) const;

 private:
  struct Visitor {
    std::size_t node;
    const Footprint::Page* page;
  };

  std::unordered_map<std::uint64_t, std::vector<Visitor>> visitors_;  ///< By a page's address.
  std::unordered_map<std::size_t, std::string> descriptions_;
  std::vector<bool> running_;
};

}  // namespace actuon::vgpu
