// A warp's registers: their first values, and which of them are defined.

#include <algorithm>

#include "tests/vgpu/machine/block.h"
#include "tests/vgpu/machine/warp.h"

namespace actuon::vgpu {
namespace {

template <typename T>
void blend_as(void* destination, const void* results, LaneMask lanes) {
  T* __restrict old_values = static_cast<T*>(destination);
  const T* __restrict new_values = static_cast<const T*>(results);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const T keep = (lanes & kLaneBits[lane]) == 0 ? ~T{0} : 0;
    old_values[lane] = (old_values[lane] & keep) | (new_values[lane] & ~keep);
  }
}

std::uint32_t special_value(const Preset& preset, const Block& block, int warp, int lane) {
  switch (preset.special) {
    case Special::None:
      return 0;
    case Special::Thread:
      return block.thread_index(warp * kWarpSize + lane)[preset.axis];
    case Special::BlockSize:
      return block.launch.block[preset.axis];
    case Special::Block:
      return block.index[preset.axis];
    case Special::GridSize:
      return block.launch.grid[preset.axis];
    case Special::Lane:
      return lane;
    case Special::WarpIndex:
      return warp;
    case Special::LanesBelow:
      return kLaneBits[lane] - 1;
    case Special::DynamicSharedAddress:
      return block.shared.dynamic_address();
    case Special::DynamicSharedBytes:
      return block.launch.dynamic_shared_bytes;
  }
  return 0;
}

}  // namespace

Warp::Warp(Block& block, int index)
    : slots_(block.launch.kernel->slot_count),
      block_(block),
      kernel_(*block.launch.kernel),
      index_(index),
      initial_states_(kernel_.slot_count),
      local_bytes_(kernel_.local_layout.extent()),
      local_(2 * local_shadow_offset()) {
  const std::uint64_t threads = volume(block.launch.block) - index * kWarpSize;
  threads_ = threads >= kWarpSize ? kAllLanes : kLaneBits[threads] - 1;
  for (const Preset& each : kernel_.presets) {
    preset(each);
    initial_states_[each.operand.slot].undefined = 0;
  }
}

void Warp::preset(const Preset& preset) {
  Lanes<std::uint64_t> results;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    results[lane] = preset.value + special_value(preset, block_, index_, lane);
  }
  write_truncated(preset.operand, results, kAllLanes);
}

void Warp::start() {
  states_ = initial_states_;
  for (const Preset& each : kernel_.presets) {
    if (each.special == Special::Block) {
      std::fill_n(values<std::uint32_t>(each.operand), kWarpSize, block_.index[each.axis]);
    }
  }
  std::fill_n(local_.data() + local_shadow_offset(), local_shadow_offset(), std::byte{0});
  living_ = runnable_ = threads_;
  resume_.fill(kernel_.code.data());
}

void Warp::blend(void* destination, const void* results, std::size_t bytes, LaneMask lanes) {
  if (bytes == 8) {
    blend_as<std::uint64_t>(destination, results, lanes);
  } else {
    blend_as<std::uint32_t>(destination, results, lanes);
  }
}

void Warp::deliver_scratch_result(Operand operand, LaneMask lanes) {
  mark(operand, lanes, undefined_inputs());
  blend(&slots_[operand.slot], &slots_[kScratchResult.slot], operand.bytes, lanes);
}

Lanes<std::uint64_t> Warp::read_extended(Operand operand, Type type) {
  Lanes<std::uint64_t> results;
  if (operand.bytes == 8) {
    std::copy_n(values<std::uint64_t>(operand), kWarpSize, results.begin());
  } else {
    std::copy_n(values<std::uint32_t>(operand), kWarpSize, results.begin());
  }
  const std::uint64_t top_bit = std::uint64_t{1} << (8 * type.bytes - 1);
  const std::uint64_t sign = type.kind == Kind::Signed ? top_bit : 0;
  for (std::uint64_t& value : results) {
    value = ((value & (2 * top_bit - 1)) ^ sign) - sign;
  }
  return results;
}

void Warp::write_truncated(Operand operand, const Lanes<std::uint64_t>& results, LaneMask lanes) {
  if (operand.bytes == 8) {
    write(operand, results, lanes);
    return;
  }
  Lanes<std::uint32_t> words;
  std::copy(results.begin(), results.end(), words.begin());
  write(operand, words, lanes);
}

LaneMask Warp::undefined_inputs() const {
  const Instruction& instruction = current();
  LaneMask lanes = 0;
  for (int index = 0; index < instruction.operand_count; ++index) {
    lanes |= instruction.writes(index) ? 0 : undefined(instruction.operands[index]);
  }
  return lanes;
}

void Warp::trace_origin(Operand operand, LaneMask lanes) {
  const Instruction& instruction = current();
  std::uint32_t origin = instruction.line;
  for (int index = 0; index < instruction.operand_count; ++index) {
    const State& input = states_[instruction.operands[index].slot];
    if (!instruction.writes(index) && (input.undefined & lanes) != 0 && input.origin != 0) {
      origin = input.origin;
    }
  }
  states_[operand.slot].origin = origin;
}

void Warp::fault_undefined(Operand operand, LaneMask lanes, const char* use) const {
  const State& state = states_[operand.slot];
  fault(first_lane(state.undefined & lanes), CUDA_ERROR_LAUNCH_FAILED,
        format("undefined register: %s comes from a value that PTX line %u reads, but that "
               "nothing wrote",
               use, state.origin != 0 ? state.origin : current().line));
}

}  // namespace actuon::vgpu
