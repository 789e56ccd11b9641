// Most shared buffers are whole before they are first read, and need no more thought. In the others
// each element has a bit, which is set while the element holds what an earlier chunk wrote.
#include "core/bundle/shared_state.h"

#include <algorithm>
#include <cinttypes>

#include "core/bundle/limits.h"
#include "core/program/schema.h"

namespace actuon {
namespace {

using Word = std::uint64_t;
constexpr std::int64_t kWordBits = 64;

struct Access {
  const View& view;
  bool writes;
  Trigger trigger;
  const Method& method;
  std::size_t step;

  bool is_chunks_write() const { return writes && trigger == Trigger::Chunk; }
};

/// Calls `visit(word, mask)` for the bit of each element of `view`, counted from `first`.
template <typename Visit>
void for_each_word(const View& view, int axis, std::int64_t first, Visit& visit) {
  const bool is_run = axis + 1 == view.shape.rank && view.strides[axis] == 1;
  if (axis < view.shape.rank && !is_run) {
    const std::int64_t size = view.strides[axis] == 0 ? 1 : view.shape[axis];
    for (std::int64_t index = 0; index < size; ++index) {
      for_each_word(view, axis + 1, first + index * view.strides[axis], visit);
    }
    return;
  }
  for (const std::int64_t end = first + (is_run ? view.shape[axis] : 1); first < end;) {
    const std::int64_t count = std::min(end - first, kWordBits - first % kWordBits);
    visit(first / kWordBits, ~Word{0} >> (kWordBits - count) << first % kWordBits);
    first += count;
  }
}

class SharedState {
 public:
  SharedState(const Schedule& schedule, const Program& program)
      : schedule_(schedule), program_(program) {}

  Status verify(Arena& scratch) {
    ACTUON_ASSIGN(uses_, scratch.allocate<Use>(program_.buffers().size()));
    ACTUON_TRY(for_each_access(&SharedState::classify));
    ACTUON_TRY(for_each_access(&SharedState::count_work));
    ACTUON_ASSIGN(stale_, scratch.allocate<Word>(divide_up(bit_count_, kWordBits)));
    ACTUON_TRY(for_each_access(&SharedState::leave_behind));
    return for_each_access(&SharedState::follow);
  }

 private:
  struct Use {
    bool by_prompt = false;
    bool read = false;
    bool followed = false;  ///< A chunk writes to it after a read.
    std::int32_t first_bit = -1;
  };

  /// In the order of a chunk whose prompt is new.
  Status for_each_access(Status (SharedState::*visit)(const Access&, Use&)) {
    for (const ScheduleEntry& entry : schedule_.entries) {
      const Trigger trigger = entry.trigger;
      if (trigger != Trigger::Prompt && trigger != Trigger::Chunk) {
        continue;
      }
      const Method& method = program_.methods()[entry.method];
      for (std::size_t index = 0; index < method.steps.size(); ++index) {
        const Step& step = method.steps[index];
        for (std::size_t slot = 0; slot <= step.inputs.size(); ++slot) {
          const bool writes = slot == step.inputs.size();
          const View& view = writes ? step.output : step.inputs[slot];
          if (view.present() && program_.buffers()[view.buffer].kind != BufferKind::Activation) {
            ACTUON_TRY((this->*visit)({view, writes, trigger, method, index}, uses_[view.buffer]));
          }
        }
      }
    }
    return ok();
  }

  Status classify(const Access& access, Use& use) {
    use.by_prompt |= access.trigger == Trigger::Prompt;
    use.read |= !access.writes;
    use.followed |= use.by_prompt && use.read && access.is_chunks_write();
    return ok();
  }

  Status count_work(const Access& access, Use& use) {
    if (!use.followed) {
      return ok();
    }
    if (use.first_bit < 0) {
      use.first_bit = static_cast<std::int32_t>(bit_count_);
      bit_count_ += program_.buffers()[access.view.buffer].elements;
    }
    reached_ += static_cast<std::int64_t>(count_bytes(access.view) / size_of(access.view.type));
    if (bit_count_ + reached_ > kMaxSharedStateWork) {
      return invalid_bundle("buffer %u: expected at most %" PRId64
                            " elements to follow in what a chunk shares with the prompt, got more",
                            access.view.buffer, kMaxSharedStateWork);
    }
    return ok();
  }

  Status leave_behind(const Access& access, Use& use) {
    if (use.followed && access.is_chunks_write()) {
      auto set = [&](std::int64_t word, Word mask) { stale_[word] |= mask; };
      for_each_word(access.view, 0, use.first_bit + access.view.offset, set);
    }
    return ok();
  }

  /// A prompt's write makes nothing fresh, since the next chunk goes without it.
  Status follow(const Access& access, Use& use) {
    if (!use.followed || (access.writes && !access.is_chunks_write())) {
      return ok();
    }
    Word found = 0;
    auto clear = [&](std::int64_t word, Word mask) {
      found |= stale_[word] & mask;
      stale_[word] &= ~mask;
    };
    for_each_word(access.view, 0, use.first_bit + access.view.offset, clear);
    if (found != 0 && !access.writes) {
      return invalid_bundle(
          "method %s, step %zu: reads what an earlier chunk wrote in buffer %u, which is shared "
          "with the prompt's method",
          access.method.name, access.step, access.view.buffer);
    }
    return ok();
  }

  const Schedule& schedule_;
  const Program& program_;
  std::span<Use> uses_;  ///< By buffer.
  std::span<Word> stale_;
  std::int64_t bit_count_ = 0;
  std::int64_t reached_ = 0;
};

}  // namespace

Result<std::size_t> verify_shared_state(const Schedule& schedule, const Program& program,
                                        Arena scratch) {
  const std::size_t before = scratch.used();
  if (std::ranges::count(schedule.entries, Trigger::Prompt, &ScheduleEntry::trigger) != 0) {
    ACTUON_TRY(SharedState(schedule, program).verify(scratch));
  }
  return scratch.used() - before;
}

}  // namespace actuon
