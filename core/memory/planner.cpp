#include "core/memory/planner.h"

#include <algorithm>

#include "core/memory/precedence.h"
#include "core/program/dependencies.h"

namespace actuon {
namespace {

/// Places blocks, best fit first, in a stretch that grows. A freed block is given only to a step
/// that already follows all of its users.
class Space {
 public:
  explicit Space(std::size_t start) : top_(start) {}
  std::size_t top() const { return top_; }

  std::size_t take(std::size_t bytes, const Clock& history) {
    const Run run = choose(bytes, history);
    const std::size_t end = run.begin + bytes;
    std::size_t past = run.first_hole;
    while (past < count_ && holes_[past].end <= end) {
      ++past;
    }
    if (past < count_) {
      holes_[past].begin = std::max(holes_[past].begin, end);
    }
    erase(run.first_hole, past);
    top_ = std::max(top_, end);
    return run.begin;
  }

  void give_back(std::size_t begin, std::size_t bytes, const Clock& users) {
    if (count_ == holes_.size()) {
      forget_smallest();
    }
    std::size_t place = count_++;
    for (; place > 0 && holes_[place - 1].begin > begin; --place) {
      holes_[place] = holes_[place - 1];
    }
    holes_[place] = {begin, begin + bytes, users};
    join_with_next(place);
    if (place > 0) {
      join_with_next(place - 1);
    }
  }

 private:
  struct Hole {
    std::size_t begin = 0;
    std::size_t end = 0;
    Clock users;
  };
  /// Adjacent holes that one step may take.
  struct Run {
    std::size_t first_hole = 0;
    std::size_t begin = 0;
    std::size_t end = 0;
  };

  /// The smallest run that fits; otherwise the top, from as low as it is free.
  Run choose(std::size_t bytes, const Clock& history) const {
    Run best{count_, top_, top_};
    bool fits = false;
    for (std::size_t next = 0; next < count_;) {
      Run run{next, holes_[next].begin, holes_[next].begin};
      while (next < count_ && holes_[next].begin == run.end && history.covers(holes_[next].users)) {
        run.end = holes_[next++].end;
      }
      const std::size_t size = run.end - run.begin;
      if (size == 0) {
        ++next;
      } else if (size >= bytes ? !fits || size < best.end - best.begin : !fits && run.end == top_) {
        best = run;
        fits = size >= bytes;
      }
    }
    return best;
  }

  void erase(std::size_t first, std::size_t past) {
    if (first != past) {
      std::copy(holes_.begin() + past, holes_.begin() + count_, holes_.begin() + first);
      count_ -= past - first;
    }
  }

  void join_with_next(std::size_t index) {
    if (index + 1 < count_ && holes_[index].end == holes_[index + 1].begin &&
        holes_[index].users == holes_[index + 1].users) {
      holes_[index].end = holes_[index + 1].end;
      erase(index + 1, index + 2);
    }
  }

  void forget_smallest() {
    const auto smaller = [](const Hole& left, const Hole& right) {
      return left.end - left.begin < right.end - right.begin;
    };
    const std::size_t index =
        std::min_element(holes_.begin(), holes_.end(), smaller) - holes_.begin();
    erase(index, index + 1);
  }

  /// In address order. The bound keeps planning linear in the number of steps.
  std::array<Hole, 256> holes_;
  std::size_t count_ = 0;
  std::size_t top_;
};

struct Lifetime {
  enum class Stage : std::uint8_t { Unborn, Live, Freed };
  Stage stage = Stage::Unborn;
  std::uint32_t last_step = 0;
  Clock users;
};

template <typename Visit>
void for_each_activation(const Program& program, const Step& step, Visit visit) {
  const auto visit_view = [&](const View& view) {
    if (view.present() && program.buffers()[view.buffer].kind == BufferKind::Activation) {
      visit(view.buffer);
    }
  };
  std::for_each(step.inputs.begin(), step.inputs.end(), visit_view);
  visit_view(step.output);
}

class Planner {
 public:
  Planner(const Program& program, const PlanRequest& request, std::span<std::size_t> buffer_offsets,
          std::span<std::size_t> scratch_offsets)
      : program_(program),
        request_(request),
        buffer_offsets_(buffer_offsets),
        scratch_offsets_(scratch_offsets) {}

  MemoryPlan::Stretch place_all(BufferKind kind, std::size_t start) {
    std::size_t end = start;
    for (BufferId id = 0; id < program_.buffers().size(); ++id) {
      if (program_.buffers()[id].kind == kind) {
        buffer_offsets_[id] = end;
        end += room_for(id);
      }
    }
    return {start, end - start};
  }

  /// Places a method's activations and scratch from `start` on, and gives their end. Methods come
  /// in order.
  Result<std::size_t> place_method(MethodId method, std::size_t start, Arena scratch) {
    const std::span<const Step> steps = program_.methods()[method].steps;
    ACTUON_ASSIGN(Space* const space, scratch.create<Space>(start));
    ACTUON_ASSIGN(const auto lifetimes, scratch.allocate<Lifetime>(program_.buffers().size()));
    Precedence precedence;
    if (request_.order == StepOrder::Concurrent) {
      ACTUON_ASSIGN(const auto dependencies, Dependencies::find(program_, method, scratch));
      ACTUON_ASSIGN(precedence, Precedence::find(dependencies, steps.size(), scratch));
    }
    for (std::uint32_t index = 0; index < steps.size(); ++index) {
      for_each_activation(program_, steps[index], [&](BufferId id) {
        lifetimes[id].last_step = index;
        lifetimes[id].users.merge(precedence.end_of(index));
      });
    }

    for (std::uint32_t index = 0; index < steps.size(); ++index) {
      // Every later user of a buffer depends on its first writer, so that step's history decides.
      const Clock history = precedence.history_of(index);
      for_each_activation(program_, steps[index], [&](BufferId id) {
        if (lifetimes[id].stage == Lifetime::Stage::Unborn) {
          lifetimes[id].stage = Lifetime::Stage::Live;
          buffer_offsets_[id] = space->take(room_for(id), history);
        }
      });
      place_scratch(*space, history, precedence.end_of(index));
      for_each_activation(program_, steps[index], [&](BufferId id) {
        if (lifetimes[id].stage == Lifetime::Stage::Live && lifetimes[id].last_step == index) {
          lifetimes[id].stage = Lifetime::Stage::Freed;
          space->give_back(buffer_offsets_[id], room_for(id), lifetimes[id].users);
        }
      });
    }
    return space->top();
  }

 private:
  std::size_t room_for(BufferId id) const {
    return align_up(program_.buffers()[id].bytes(), request_.alignment);
  }

  void place_scratch(Space& space, const Clock& history, const Clock& user) {
    const std::size_t step = steps_placed_++;
    if (!request_.step_scratch.empty() && request_.step_scratch[step] != 0) {
      const std::size_t bytes = align_up(request_.step_scratch[step], request_.alignment);
      scratch_offsets_[step] = space.take(bytes, history);
      space.give_back(scratch_offsets_[step], bytes, user);
    }
  }

  const Program& program_;
  const PlanRequest& request_;
  std::span<std::size_t> buffer_offsets_;
  std::span<std::size_t> scratch_offsets_;
  std::size_t steps_placed_ = 0;
};

}  // namespace

Result<MemoryPlan> plan_memory(const Program& program, const PlanRequest& request, Arena& arena,
                               Arena scratch) {
  if (!request.step_scratch.empty() && request.step_scratch.size() != program.step_count()) {
    return invalid_argument("memory plan: expected scratch sizes for %zu steps, got %zu",
                            program.step_count(), request.step_scratch.size());
  }
  ACTUON_ASSIGN(const auto buffer_offsets, arena.allocate<std::size_t>(program.buffers().size()));
  ACTUON_ASSIGN(const auto scratch_offsets, arena.allocate<std::size_t>(program.step_count()));
  Planner planner(program, request, buffer_offsets, scratch_offsets);

  MemoryPlan plan{buffer_offsets, scratch_offsets};
  plan.inputs = planner.place_all(BufferKind::Input, 0);
  plan.outputs = planner.place_all(BufferKind::Output, plan.inputs.bytes);
  plan.state = planner.place_all(BufferKind::State, plan.outputs.offset + plan.outputs.bytes);
  const std::size_t shared_start = plan.state.offset + plan.state.bytes;
  plan.bytes = shared_start;
  for (MethodId method = 0; method < program.methods().size(); ++method) {
    ACTUON_ASSIGN(const std::size_t end, planner.place_method(method, shared_start, scratch));
    plan.bytes = std::max(plan.bytes, end);
  }
  return plan;
}

std::size_t plan_bytes(const Program& program) {
  return Arena::bytes_for<std::size_t>(program.buffers().size()) +
         Arena::bytes_for<std::size_t>(program.step_count());
}

std::size_t planner_scratch_bytes(const Program& program) {
  return Arena::bytes_for<Space>() + Arena::bytes_for<Lifetime>(program.buffers().size()) +
         Dependencies::bytes_for(program) + Precedence::bytes_for(program.step_count());
}

}  // namespace actuon
