#pragma once

#include <cstdint>
#include <span>

#include "core/memory/arena.h"
#include "core/program/program.h"

namespace actuon {

/// For each step of a method, the earlier steps that it must wait for: the last writer of each
/// buffer that it touches, and the readers since then of the buffer that it writes. They are
/// derived from the steps, so a bundle cannot state them wrongly.
class Dependencies {
 public:
  /// Takes at most `bytes_for(program)` from `arena`.
  static Result<Dependencies> find(const Program& program, MethodId method, Arena& arena);
  static std::size_t bytes_for(const Program& program);

  /// Indices within the method, ascending and distinct.
  std::span<const std::uint32_t> of(std::size_t step) const {
    return edges_.subspan(starts_[step], starts_[step + 1] - starts_[step]);
  }

 private:
  std::span<std::uint32_t> starts_;
  std::span<std::uint32_t> edges_;
};

}  // namespace actuon
