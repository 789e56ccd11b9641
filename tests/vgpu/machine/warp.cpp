// Which lanes of a warp run next.

#include "tests/vgpu/machine/warp.h"

#include <algorithm>

#include "tests/vgpu/machine/block.h"

namespace actuon::vgpu {
namespace {

std::string source_line(std::string_view source, std::uint32_t line) {
  for (; line > 1; --line) {
    source.remove_prefix(source.find('\n') + 1);
  }
  source = source.substr(0, source.find('\n'));
  std::string text(source.substr(std::min(source.find_first_not_of(" \t"), source.size())));
  std::erase(text, '\t');
  return text;
}

}  // namespace

void Warp::run() {
  std::uint64_t instructions = 0;
  while (runnable_ != 0 || release_meeting()) {
    choose_lanes();
    while (next_ < stop_) {
      const Instruction& instruction = *next_++;
      ++instructions;
      LaneMask lanes = active_;
      if (instruction.guarded) {
        require_defined(instruction.guard, lanes, "the condition");
        lanes &= predicate(instruction.guard);
        if (lanes == 0) {
          continue;
        }
      }
      instruction.execute(*this, instruction, lanes);
    }
    park(active_, next_);
  }
  block_.instructions += instructions;
}

void Warp::choose_lanes() {
  next_ = stop_ = kernel_.code.data() + kernel_.code.size();
  for (const int lane : EachLane{runnable_}) {
    if (resume_[lane] < next_) {
      stop_ = next_;
      next_ = resume_[lane];
      active_ = 0;
    }
    if (resume_[lane] == next_) {
      active_ |= kLaneBits[lane];
    } else {
      stop_ = std::min(stop_, resume_[lane]);
    }
  }
}

/// Takes `lanes` out of the active ones, and makes `run` choose again.
void Warp::park(LaneMask lanes, const Instruction* resume) {
  for (const int lane : EachLane{lanes}) {
    resume_[lane] = resume;
  }
  active_ &= ~lanes;
  stop_ = kernel_.code.data();
}

void Warp::jump(LaneMask lanes, std::uint32_t target) {
  const Instruction* destination = &kernel_.code[kernel_.targets[target]];
  if (lanes == active_) {
    next_ = destination;
  } else {
    park(lanes, destination);
  }
}

void Warp::exit(LaneMask lanes) {
  living_ &= ~lanes;
  wait_at_barrier(lanes);
}

void Warp::wait_at_barrier(LaneMask lanes) {
  runnable_ &= ~lanes;
  park(lanes, next_);
}

LaneMask Warp::awaited_by(LaneMask lanes) const {
  LaneMask awaited = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    awaited |= (lanes & kLaneBits[lane]) != 0 ? members_[lane] : 0;
  }
  return awaited & living_;
}

bool Warp::meet(Operand members, LaneMask lanes) {
  require_defined(members, lanes, "the member mask");
  const LaneMask* masks = values<LaneMask>(members);
  blend(members_.data(), masks, sizeof(LaneMask), lanes);
  LaneMask included = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    included |= masks[lane] & kLaneBits[lane];
  }
  if (const LaneMask outsiders = lanes & ~included; outsiders != 0) {
    fault(first_lane(outsiders), CUDA_ERROR_ILLEGAL_INSTRUCTION,
          format("the member mask 0x%08x leaves out this lane", masks[first_lane(outsiders)]));
  }
  if ((awaited_by(lanes) & ~lanes) == 0) {
    return true;
  }
  meeting_ |= lanes;
  runnable_ &= ~lanes;
  park(lanes, &current());
  return false;
}

void Warp::synchronize(Operand members, LaneMask lanes) {
  if (meet(members, lanes)) {
    order_shared_memory(lanes);
  } else {
    synchronizing_ |= lanes;
  }
}

void Warp::order_shared_memory(LaneMask lanes) {
  while (lanes != 0) {
    const LaneMask group = members_[first_lane(lanes)] & lanes;
    block_.shared.synchronize(index_, group);
    block_.waited[index_] |= (block_.waited[index_] & group) != 0 ? group : 0;
    lanes &= ~group;
  }
}

/// Called when no lane can run: lets one complete meeting go on.
bool Warp::release_meeting() {
  for (const int lane : EachLane{meeting_}) {
    const bool synchronizes = (synchronizing_ & kLaneBits[lane]) != 0;
    LaneMask group = 0;
    for (const int other : EachLane{synchronizes ? synchronizing_ : meeting_}) {
      const bool together =
          members_[other] == members_[lane] && (synchronizes || resume_[other] == resume_[lane]);
      group |= together ? kLaneBits[other] : 0;
    }
    if ((awaited_by(group) & ~group) != 0) {
      continue;
    }
    if (synchronizes) {
      order_shared_memory(group);
      for (const int member : EachLane{group}) {
        ++resume_[member];
      }
    }
    meeting_ &= ~group;
    synchronizing_ &= ~group;
    runnable_ = group;
    return true;
  }
  if (meeting_ != 0) {
    const int lane = first_lane(meeting_);
    next_ = resume_[lane] + 1;
    fault(lane, CUDA_ERROR_LAUNCH_FAILED,
          format("divergent barrier: some lanes of the member mask 0x%08x never come here",
                 members_[lane]));
  }
  return false;
}

const Instruction* Warp::barrier() {
  if (living_ == 0) {
    return nullptr;
  }
  const int waiting = first_lane(living_);
  next_ = resume_[waiting];
  for (const int lane : EachLane{threads_}) {
    if (resume_[lane] != next_) {
      block_.fault_divergent_barrier(
          *this, waiting, index_ * kWarpSize + lane,
          (living_ & kLaneBits[lane]) != 0 ? resume_[lane] - 1 : nullptr);
    }
  }
  return &current();
}

void Warp::leave_barrier() {
  if (current().inner != nullptr) {
    current().inner(*this, current(), living_);
  }
  runnable_ = living_;
}

void Warp::fault(int lane, CUresult code, const std::string& what) const {
  const Dimensions& block = block_.index;
  fail(code, "%s\n  kernel %s, block (%u, %u, %u), %s\n  PTX line %u: %s", what.c_str(),
       kernel_.name.c_str(), block[0], block[1], block[2],
       block_.describe_thread(index_ * kWarpSize + lane).c_str(), current().line,
       source_line(*kernel_.source, current().line).c_str());
}

}  // namespace actuon::vgpu
