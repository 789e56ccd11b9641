// Hopper's `wgmma`, with both factors in swizzled shared memory. Each of four neighbouring warps
// computes its own 16 rows, and has its sums at once.

#include <cinttypes>

#include "tests/vgpu/instructions/fragments.h"
#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/instructions/tensor_cores.h"
#include "tests/vgpu/machine/access.h"
#include "tests/vgpu/machine/tensor_map.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;
using std::uint64_t;

constexpr int kGroupWarps = 4;
constexpr int kDepth = 16;
constexpr int kChunkElements = 8;
/// Rows of either factor that are read at once, a chunk by each lane.
constexpr int kLines = 16;

struct Matrix {
  uint32_t start;
  uint32_t run_stride;  ///< From eight rows to the next.
};

Matrix matrix_of(Warp& warp, Operand operand) {
  constexpr uint64_t kField = 0x3FFF;
  constexpr uint64_t kSwizzleOf128Bytes = uint64_t{1} << 62;
  warp.require_defined(operand, kAllLanes, "a matrix descriptor");
  const uint64_t* values = warp.values<uint64_t>(operand);
  const uint64_t bits = values[0];
  const Matrix matrix{static_cast<uint32_t>((bits & kField) * kChunkBytes),
                      static_cast<uint32_t>((bits >> 32 & kField) * kChunkBytes)};
  if (std::count(values, values + kWarpSize, bits) != kWarpSize ||
      (bits & ~(kField | kField << 16 | kField << 32)) != kSwizzleOf128Bytes ||
      matrix.start % kSwizzleBytes > kSwizzledRowBytes - 2 * kChunkBytes) {
    warp.fault(0, CUDA_ERROR_ILLEGAL_INSTRUCTION,
               format("expected one descriptor in all lanes, of a 128-byte swizzle from its first "
                      "row, got 0x%" PRIx64,
                      bits));
  }
  return matrix;
}

/// As [k][line].
using Factor = float[kDepth][kLines];

template <typename Format>
void read_lines(Warp& warp, const Matrix& matrix, int first, Factor& factor) {
  SharedAccess access{.bytes = kChunkBytes, .lanes = kAllLanes};
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const uint32_t line = first + lane % kLines;
    access.addresses[lane] = swizzled(matrix.start + line / 8 * matrix.run_stride +
                                      line % 8 * kSwizzledRowBytes + lane / kLines * kChunkBytes);
  }
  warp.block().proxy.read(warp, access);
  for (int lane = 0; lane < kWarpSize; ++lane) {
    std::uint16_t chunk[kChunkElements];
    std::memcpy(chunk, warp.block().shared.data() + access.addresses[lane], sizeof chunk);
    for (int index = 0; index < kChunkElements; ++index) {
      factor[lane / kLines * kChunkElements + index][lane % kLines] = Format::unpack(chunk[index]);
    }
  }
}

/// The products are summed as in `mma`, and each eight columns are laid out as its accumulators.
template <typename Format>
void multiply(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  require_whole_warp(warp, lanes);
  if (volume(warp.block().launch.block) % (uint64_t{kGroupWarps} * kWarpSize) != 0) {
    warp.fault(0, CUDA_ERROR_ILLEGAL_INSTRUCTION, "expected a block of whole warpgroups");
  }
  const Matrix right = matrix_of(warp, instruction.operands[1]);
  Factor a;
  read_lines<Format>(warp, matrix_of(warp, instruction.operands[0]),
                     warp.index() % kGroupWarps * kLines, a);
  constexpr int kRegisters = kLines / kMmaColumns * kAccumulators;
  for (int part = 0; part < std::ssize(instruction.accumulators) / kRegisters; ++part) {
    Factor b;
    read_lines<Format>(warp, right, part * kLines, b);
    float product[kLines][kLines] = {};
    for (int row = 0; row < kLines; ++row) {
      for (int k = 0; k < kDepth; ++k) {
        for (int column = 0; column < kLines; ++column) {
          product[row][column] += a[k][row] * b[k][column];
        }
      }
    }
    for (int index = 0; index < kRegisters; ++index) {
      float* sums = warp.values<float>(instruction.accumulators[part * kRegisters + index]);
      for (int lane = 0; lane < kWarpSize; ++lane) {
        const Place place = place_in_accumulator(lane, index % kAccumulators);
        sums[lane] += product[place.row][index / kAccumulators * kMmaColumns + place.column];
      }
    }
  }
}

Handler decode_multiply(Decoder& decoder) {
  decoder.accumulators(kF32);
  const std::size_t columns = 2 * decoder.instruction().accumulators.size();
  if (columns % kLines != 0 || !decoder.take(format("m64n%zuk16", columns))) {
    decoder.reject(format("expected the shape m64n%zuk16, with n a multiple of 16", columns));
  }
  decoder.input(kU64);
  decoder.input(kU64);
  for (const uint32_t expected : {1, 1, 1, 0, 0}) {
    if (decoder.immediate() != expected) {
      decoder.reject(
          "only sums of factors that are neither negated nor transposed are implemented");
    }
  }
  decoder.take_one({"f32"});
  const bool is_half = decoder.take_one({"f16", "bf16"}) == 0;
  decoder.take_one({is_half ? "f16" : "bf16"});
  return is_half ? vectorized<multiply<Float16>>() : vectorized<multiply<BrainFloat16>>();
}

void fence(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  require_whole_warp(warp, lanes);
  warp.block().proxy.open_products(warp);
}

void commit(Warp& warp, const Instruction& /*instruction*/, LaneMask lanes) {
  require_whole_warp(warp, lanes);
  warp.block().proxy.commit_products(warp);
}

void wait(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  require_whole_warp(warp, lanes);
  warp.block().proxy.finish_products(warp, instruction.variant);
}

Handler decode_warpgroup(Decoder& decoder) {
  if (decoder.kernel().architecture != 90 || !decoder.kernel().is_specific) {
    decoder.reject("expected the target sm_90a");
  }
  decoder.take_one({"sync"});
  decoder.take_one({"aligned"});
  switch (decoder.take_one({"fence", "commit_group", "wait_group", "mma_async"})) {
    case 0:
      return fence;
    case 1:
      return commit;
    case 2:
      decoder.instruction().variant = decoder.immediate();
      return wait;
    default:
      return decode_multiply(decoder);
  }
}

}  // namespace

std::span<const Opcode> warpgroup_opcodes() {
  static constexpr Opcode kOpcodes[] = {{"wgmma", Serves::Any, decode_warpgroup}};
  return kOpcodes;
}

}  // namespace actuon::vgpu
