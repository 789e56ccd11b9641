// A kernel as the interpreter runs it: decoded once, with calls inlined and registers in slots.

#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace actuon::vgpu {

class Warp;
struct Instruction;

inline constexpr int kWarpSize = 32;

/// One bit for each lane of a warp.
using LaneMask = std::uint32_t;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

/// Executes one instruction for `lanes`, which is never empty.
using Handler = void (*)(Warp& warp, const Instruction& instruction, LaneMask lanes);

using Dimensions = std::array<std::uint32_t, 3>;

inline std::uint64_t volume(const Dimensions& size) {
  return std::uint64_t{size[0]} * size[1] * size[2];
}

enum class Kind : std::uint8_t { Predicate, Bits, Unsigned, Signed, Float, Half, BrainFloat };

/// A PTX type. A 16-bit float of four bytes is a packed pair; a predicate has no bytes.
struct Type {
  Kind kind = Kind::Predicate;
  std::uint8_t bytes = 0;

  bool operator==(const Type&) const = default;
  bool is_integer() const { return kind >= Kind::Bits && kind <= Kind::Signed; }
  bool is_half() const { return kind == Kind::Half || kind == Kind::BrainFloat; }
};

inline constexpr Type kPredicate{Kind::Predicate, 0};
inline constexpr Type kU32{Kind::Unsigned, 4};
inline constexpr Type kU64{Kind::Unsigned, 8};
inline constexpr Type kF32{Kind::Float, 4};
inline constexpr Type kF64{Kind::Float, 8};

/// A state space. Constant variables live in global memory.
enum class Space : std::uint8_t { Global, Shared, Local, Parameter, Generic };

enum class Rounding : std::uint8_t { Nearest, Zero, Down, Up };

/// A register. Immediates and special registers are registers that the launch presets.
struct Operand {
  std::uint32_t slot : 24 = 0;
  std::uint32_t bytes : 7 = 0;
  std::uint32_t negated : 1 = 0;
};

/// The first slots are for handlers: three for altered inputs, then two for a result on its way.
inline constexpr Operand kScratchResult{3};
inline constexpr std::uint32_t kScratchSlots = 5;

struct Instruction {
  Handler execute = nullptr;
  bool guarded = false;
  std::uint8_t operand_count = 0;
  std::uint16_t written_operands = 0;  ///< One bit for each operand.
  Operand guard;
  std::array<Operand, 16> operands;  ///< In the order of the source.

  /// Registers that it both reads and writes, which are too many for `operands`.
  std::vector<Operand> accumulators;

  Handler inner = nullptr;    ///< The second half of a handler that wraps or defers its work.
  std::int64_t offset = 0;    ///< Added to the address operand.
  std::uint32_t variant = 0;  ///< Modifiers, in a coding private to the opcode.
  std::uint32_t target = 0;   ///< The first of a branch's entries in `Kernel::targets`.
  std::uint32_t line = 0;
  Type type;
  Type source_type;
  Space space = Space::Generic;
  Rounding rounding = Rounding::Nearest;
  std::uint8_t vector_size = 1;
  bool flush = false;
  bool saturate = false;

  bool writes(int operand) const { return (written_operands >> operand & 1) != 0; }
  std::uint32_t access_bytes() const { return type.bytes * vector_size; }
};

/// The variables of one state space. Each has a gap before it, so that an overrun reaches no
/// neighbour, and no more alignment than it declares.
class Layout {
 public:
  std::uint32_t place(std::uint32_t bytes, std::uint32_t alignment);

  /// Whether one variable holds all of [begin, begin + bytes).
  bool contains(std::uint64_t begin, std::uint64_t bytes) const;

  /// The end of the last variable.
  std::uint32_t extent() const { return variables_.empty() ? 0 : variables_.back().end; }

  /// The size without gaps, as on a device.
  std::uint32_t packed_bytes() const { return packed_bytes_; }

 private:
  struct Range {
    std::uint32_t begin;
    std::uint32_t end;
  };
  std::vector<Range> variables_;
  std::uint32_t packed_bytes_ = 0;
};

enum class Special : std::uint8_t {
  None,
  Thread,
  BlockSize,
  Block,
  GridSize,
  Lane,
  WarpIndex,
  LanesBelow,
  DynamicSharedAddress,
  DynamicSharedBytes,
};

/// A read-only register that holds `value` plus the special register, if any.
struct Preset {
  Operand operand;
  std::uint64_t value = 0;
  Special special = Special::None;
  int axis = 0;
};

struct Parameter {
  std::uint32_t address;
  std::uint32_t packed_offset;  ///< Its place in a caller's argument buffer.
  std::uint32_t bytes;
};

struct Kernel {
  std::string name;
  std::shared_ptr<const std::string> source;
  int architecture = 0;      ///< The module's target: 90 for sm_90.
  bool is_specific = false;  ///< Whether that target is one like sm_90a.
  std::vector<Instruction> code;
  std::vector<std::uint32_t> targets;  ///< Indices into `code`.
  std::vector<Preset> presets;
  std::uint32_t slot_count = 0;

  std::vector<Parameter> parameters;
  Layout parameter_layout;
  Layout shared_layout;
  Layout local_layout;
  std::uint32_t dynamic_shared_alignment = 16;
  std::uint32_t smallest_shared_access = 16;  ///< Bytes.

  std::uint32_t max_threads = 1024;
  Dimensions required_block{};  ///< Zeros if any size will do.
};

}  // namespace actuon::vgpu
