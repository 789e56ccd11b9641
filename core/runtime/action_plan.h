#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/bundle/contents.h"
#include "core/memory/arena.h"

namespace actuon {

/// The actions planned for the coming ticks, each the weighted mean of its predictions. A queue is
/// the case where chunks never overlap: the one prediction has weight 1 and comes out unchanged.
class ActionPlan {
 public:
  static Result<ActionPlan> create(const Signature& signature, const Schedule& schedule,
                                   Arena& arena);
  static std::size_t bytes_for(const Signature& signature, const Schedule& schedule);

  /// How many ticks, from the next one on, have an action.
  std::size_t size() const { return size_; }

  /// Adds the part of `chunk` that is to be played. Its first action is for the next tick.
  void add(std::span<const float> chunk);

  /// Writes the action of the tick that is `ahead` after the next; `ahead` is below `size()`.
  void read(std::size_t ahead, float* action) const;

  /// Forgets the actions of the next `ticks` ticks.
  void drop(std::uint64_t ticks);
  /// Forgets the actions that follow those of the next `ticks` ticks, which is at most `size()`.
  void keep(std::size_t ticks) { size_ = ticks; }
  void clear() { size_ = 0; }

 private:
  struct Tick {
    std::size_t predictions = 0;
    double weight = 0;
  };

  std::size_t place_of(std::size_t ahead) const { return (next_ + ahead) % ticks_.size(); }

  std::size_t joints_ = 0;
  std::span<double> weights_;  ///< Of a tick's first prediction, its second, and so on.
  std::span<Tick> ticks_;      ///< A ring.
  std::span<double> sums_;     ///< [ticks, joints].
  std::size_t next_ = 0;
  std::size_t size_ = 0;
};

}  // namespace actuon
