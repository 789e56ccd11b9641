// Instructions that pass values between the lanes of a warp. None of them orders memory.

#include <algorithm>

#include "tests/vgpu/instructions/lanewise.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;

enum Shuffle { kUp, kDown, kButterfly, kIndex };

/// The lane that `lane` reads from, or -1 if that is outside its segment.
int source_lane(uint32_t mode, int lane, uint32_t selector, uint32_t limits) {
  const int distance = static_cast<int>(selector % kWarpSize);
  const int segment_bits = static_cast<int>((limits >> 8) % kWarpSize);
  const int first = lane & segment_bits;
  const int bound = first | (static_cast<int>(limits % kWarpSize) & ~segment_bits);
  if (mode == kUp) {
    return lane - distance >= bound ? lane - distance : -1;
  }
  const int source = mode == kDown        ? lane + distance
                     : mode == kButterfly ? lane ^ distance
                                          : first | (distance & ~segment_bits);
  return source <= bound ? source : -1;
}

// The operands are: result, whether in range, value, selector, limits, members.
void shuffle(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  if (!warp.meet(operands[5], lanes)) {
    return;
  }
  const uint32_t* values = warp.values<uint32_t>(operands[2]);
  const uint32_t* selectors = warp.values<uint32_t>(operands[3]);
  const uint32_t* limits = warp.values<uint32_t>(operands[4]);
  const LaneMask* members = warp.values<LaneMask>(operands[5]);
  const LaneMask offered = lanes & ~warp.undefined(operands[2]);
  const LaneMask undefined_route = warp.undefined(operands[3]) | warp.undefined(operands[4]);

  Lanes<uint32_t> results;
  LaneMask in_range = 0;
  LaneMask received = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int wanted = source_lane(instruction.variant, lane, selectors[lane], limits[lane]);
    const int source = wanted >= 0 ? wanted : lane;
    results[lane] = values[source];
    in_range |= wanted >= 0 ? kLaneBits[lane] : 0;
    received |= ((offered & members[lane]) >> source & 1) << lane;
  }
  warp.mark(operands[0], lanes, ~received | undefined_route);
  warp.write(operands[0], results, lanes);
  warp.mark(operands[1], lanes, undefined_route);
  warp.write_predicate(operands[1], in_range, lanes);
}

Handler decode_shuffle(Decoder& decoder) {
  decoder.take_one({"sync"});
  decoder.take_one({"b32"});
  decoder.instruction().variant = decoder.take_one({"up", "down", "bfly", "idx"});
  decoder.output(kU32);
  decoder.second_output();
  for (int index = 0; index < 4; ++index) {
    decoder.input(kU32);
  }
  return vectorized<shuffle>();
}

enum Vote { kAll, kAny, kUniform, kBallot };

void vote(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  if (!warp.meet(operands[2], lanes)) {
    return;
  }
  warp.require_defined(operands[1], lanes, "the vote");
  Lanes<LaneMask> ballots{};
  LaneMask holds = 0;
  for (const int lane : EachLane{lanes}) {
    const LaneMask voters = warp.values<LaneMask>(operands[2])[lane] & lanes;
    ballots[lane] = warp.predicate(operands[1]) & voters;
    const bool all = ballots[lane] == voters;
    const bool any = ballots[lane] != 0;
    const bool result = instruction.variant == kAll   ? all
                        : instruction.variant == kAny ? any
                                                      : all || !any;
    holds |= result ? kLaneBits[lane] : 0;
  }
  warp.mark(operands[0], lanes, 0);
  if (instruction.variant == kBallot) {
    warp.write(operands[0], ballots, lanes);
  } else {
    warp.write_predicate(operands[0], holds, lanes);
  }
}

Handler decode_vote(Decoder& decoder) {
  decoder.take_one({"sync"});
  decoder.instruction().variant = decoder.take_one({"all", "any", "uni", "ballot"});
  decoder.output(decoder.take_type());
  decoder.input(kPredicate);
  decoder.input(kU32);
  return vote;
}

uint32_t reduce_pair(const Instruction& instruction, uint32_t a, uint32_t b) {
  const bool less = instruction.type.kind == Kind::Signed
                        ? static_cast<std::int32_t>(a) < static_cast<std::int32_t>(b)
                        : a < b;
  const uint32_t by_variant[] = {a + b, less ? a : b, less ? b : a, a & b, a | b, a ^ b};
  return by_variant[instruction.variant];
}

void reduce(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& operands = instruction.operands;
  if (!warp.meet(operands[2], lanes)) {
    return;
  }
  warp.require_defined(operands[1], lanes, "the reduced value");
  const uint32_t* values = warp.values<uint32_t>(operands[1]);
  Lanes<uint32_t> results{};
  for (const int lane : EachLane{lanes}) {
    results[lane] = values[lane];
    const LaneMask others = warp.values<LaneMask>(operands[2])[lane] & lanes & ~kLaneBits[lane];
    for (const int other : EachLane{others}) {
      results[lane] = reduce_pair(instruction, results[lane], values[other]);
    }
  }
  warp.mark(operands[0], lanes, 0);
  warp.write(operands[0], results, lanes);
}

Handler decode_reduce(Decoder& decoder) {
  decoder.take_one({"sync"});
  decoder.instruction().variant = decoder.take_one({"add", "min", "max", "and", "or", "xor"});
  decoder.take_type();
  decoder.output_and_inputs(kU32, 2);
  return reduce;
}

void active_mask(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Lanes<LaneMask> results;
  results.fill(lanes);
  warp.mark(instruction.operands[0], lanes, 0);
  warp.write(instruction.operands[0], results, lanes);
}

Handler decode_active_mask(Decoder& decoder) {
  decoder.take_one({"b32"});
  decoder.output(kU32);
  return active_mask;
}

}  // namespace

std::span<const Opcode> exchange_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"activemask", Serves::Any, decode_active_mask},
      {"redux", Serves::Integers, decode_reduce},
      {"shfl", Serves::Any, decode_shuffle},
      {"vote", Serves::Any, decode_vote},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
