#pragma once

#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "tests/vgpu/error.h"
#include "tests/vgpu/ptx/kernel.h"

// Two registers are the same or do not overlap, so a loop over lanes needs no aliasing checks.
#ifdef __clang__
#define ACTUON_INDEPENDENT_LANES
#else
#define ACTUON_INDEPENDENT_LANES _Pragma("GCC ivdep")
#endif

namespace actuon::vgpu {

struct Block;

template <typename T>
using Lanes = std::array<T, kWarpSize>;

/// Loops that test `mask & kLaneBits[lane]` vectorise, where those that shift do not.
inline constexpr Lanes<LaneMask> kLaneBits = [] {
  Lanes<LaneMask> bits{};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    bits[lane] = LaneMask{1} << lane;
  }
  return bits;
}();

inline int first_lane(LaneMask lanes) {
  return std::countr_zero(lanes);
}

/// The lanes of a mask in rising order, for a range-based loop.
struct EachLane {
  LaneMask left;

  EachLane begin() const { return *this; }
  static EachLane end() { return {0}; }
  bool operator==(const EachLane&) const = default;
  int operator*() const { return first_lane(left); }
  void operator++() { left &= left - 1; }
};

/// 32 threads, with their registers and local memory.
///
/// A register starts undefined, and a result is undefined where an input is, because compiled code
/// may compute with values that it then discards. The fault comes when such a value matters: as an
/// address, a condition or a stored value.
///
/// Diverged lanes run apart, those at the earliest instruction first, and join where they meet.
class Warp {
 public:
  Warp(Block& block, int index);

  Block& block() const { return block_; }
  int index() const { return index_; }

  /// A register's 32 values. Registers narrower than 32 bits take 32, of which the rest is junk.
  template <typename T>
  T* values(Operand operand) {
    static_assert(sizeof(T) >= 4);
    return reinterpret_cast<T*>(&slots_[operand.slot]);
  }

  template <typename T>
  void write(Operand operand, const Lanes<T>& results, LaneMask lanes) {
    T* destination = values<T>(operand);
    if (lanes == kAllLanes) {
      ACTUON_INDEPENDENT_LANES
      for (int lane = 0; lane < kWarpSize; ++lane) {
        destination[lane] = results[lane];
      }
    } else {
      blend(destination, results.data(), sizeof(T), lanes);
    }
  }

  /// Writes `kScratchResult` to a register, which becomes undefined where an input is.
  void deliver_scratch_result(Operand operand, LaneMask lanes);

  /// Reads a register of any width as `type`, extended to 64 bits by that type's signedness.
  Lanes<std::uint64_t> read_extended(Operand operand, Type type);
  /// Writes as many low bits as the register has.
  void write_truncated(Operand operand, const Lanes<std::uint64_t>& results, LaneMask lanes);

  LaneMask predicate(Operand operand) {
    return *values<LaneMask>(operand) ^ (operand.negated != 0 ? kAllLanes : 0);
  }
  void write_predicate(Operand operand, LaneMask results, LaneMask lanes) {
    LaneMask& mask = *values<LaneMask>(operand);
    mask = (mask & ~lanes) | (results & lanes);
  }

  LaneMask undefined(Operand operand) const { return states_[operand.slot].undefined; }
  /// The lanes in which any input of the current instruction is undefined.
  LaneMask undefined_inputs() const;
  /// Records that `lanes` of a register were written, `undefined` of them with undefined values.
  void mark(Operand operand, LaneMask lanes, LaneMask undefined) {
    if ((undefined & lanes) != 0) [[unlikely]] {
      trace_origin(operand, undefined & lanes);
    }
    LaneMask& state = states_[operand.slot].undefined;
    state = (state & ~lanes) | (undefined & lanes);
  }
  /// Faults if the register is undefined in one of `lanes`. `use` is a noun: "the address".
  void require_defined(Operand operand, LaneMask lanes, const char* use) const {
    if ((undefined(operand) & lanes) != 0) [[unlikely]] {
      fault_undefined(operand, lanes, use);
    }
  }

  /// A lane's local memory. `local_shadow_offset()` bytes after each byte lies a flag, which is
  /// nonzero if that byte is defined.
  std::byte* local_memory(int lane) { return local_.data() + lane * local_bytes_; }
  std::size_t local_shadow_offset() const { return kWarpSize * local_bytes_; }

  /// Begins the block's current index afresh.
  void start();
  /// Runs until every lane has exited or waits at a block barrier.
  void run();

  void jump(LaneMask lanes, std::uint32_t target);
  void exit(LaneMask lanes);
  void wait_at_barrier(LaneMask lanes);
  /// Whether all the living lanes that the register `members` names are among `lanes`. If not,
  /// `lanes` wait, and execute the current instruction again once the others have come.
  bool meet(Operand members, LaneMask lanes);
  /// The same for lanes that may meet at different `bar.warp.sync`. Orders their shared memory.
  void synchronize(Operand members, LaneMask lanes);

  /// The barrier at which all lanes wait, or null if all have exited. Faults on anything else.
  const Instruction* barrier();
  void leave_barrier();

  const Instruction& current() const { return next_[-1]; }

  /// Ends the launch with a message that names the kernel, the instruction and the thread.
  [[noreturn]] void fault(int lane, CUresult code, const std::string& what) const;

 private:
  struct alignas(64) Slot {
    Lanes<std::uint32_t> words;
  };
  struct State {
    LaneMask undefined = kAllLanes;
    std::uint32_t origin = 0;  ///< The line that first read the undefined value, or 0.
  };

  static void blend(void* destination, const void* results, std::size_t bytes, LaneMask lanes);
  void trace_origin(Operand operand, LaneMask lanes);
  [[noreturn]] void fault_undefined(Operand operand, LaneMask lanes, const char* use) const;
  void preset(const Preset& preset);

  void choose_lanes();
  void park(LaneMask lanes, const Instruction* resume);
  LaneMask awaited_by(LaneMask lanes) const;
  bool release_meeting();
  void order_shared_memory(LaneMask lanes);

  std::vector<Slot> slots_;
  std::vector<State> states_;
  const Instruction* next_ = nullptr;  ///< Of the active lanes.
  const Instruction* stop_ = nullptr;  ///< Where other lanes are ready to join them.
  LaneMask active_ = 0;

  Block& block_;
  const Kernel& kernel_;
  int index_;
  LaneMask threads_;  ///< The lanes that exist.
  LaneMask living_ = 0;
  LaneMask runnable_ = 0;
  LaneMask meeting_ = 0;
  LaneMask synchronizing_ = 0;  ///< The meeting lanes that are at a `bar.warp.sync`.
  Lanes<const Instruction*> resume_{};
  Lanes<LaneMask> members_{};

  std::vector<State> initial_states_;
  std::size_t local_bytes_;
  std::vector<std::byte> local_;
};

}  // namespace actuon::vgpu
