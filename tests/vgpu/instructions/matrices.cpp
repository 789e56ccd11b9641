// The tensor-core instructions `mma` and `ldmatrix`. Neither orders memory.

#include "tests/vgpu/instructions/fragments.h"
#include "tests/vgpu/instructions/lanewise.h"
#include "tests/vgpu/instructions/tensor_cores.h"
#include "tests/vgpu/machine/access.h"

namespace actuon::vgpu {
namespace {

using std::uint32_t;

/// Widens the `count` elements of each lane, and gives each to `put(lane, element, value)`.
template <typename Format, int count, typename Put>
void unpack_fragment(Warp& warp, const Operand* registers, Put put) {
#pragma GCC unroll 8
  for (int element = 0; element < count; ++element) {
    const uint32_t* words = warp.values<uint32_t>(registers[element / Format::kPacking]);
    Lanes<float> values;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      values[lane] = Format::unpack(words[lane] >> 16 * (element % Format::kPacking));
    }
#pragma GCC unroll 32
    for (int lane = 0; lane < kWarpSize; ++lane) {
      put(lane, element, values[lane]);
    }
  }
}

/// The operands of an `mma`.
struct Fragments {
  const Operand* d;
  std::span<const Operand> a;
  std::span<const Operand> b;
  const Operand* c;
};

/// An element of D is undefined if its row of A, its column of B or its element of C is.
std::array<LaneMask, kAccumulators> find_undefined(const Warp& warp, const Fragments& fragments) {
  uint32_t rows = 0;
  uint32_t columns = 0;
  for (int word = 0; word < std::ssize(fragments.a); ++word) {
    for (const int lane : EachLane{warp.undefined(fragments.a[word])}) {
      rows |= 1U << place_in_a(1, lane, word).row;
    }
  }
  for (int word = 0; word < std::ssize(fragments.b); ++word) {
    for (const int lane : EachLane{warp.undefined(fragments.b[word])}) {
      columns |= 1U << place_in_b(1, lane, word).column;
    }
  }
  std::array<LaneMask, kAccumulators> undefined{};
  for (int element = 0; element < kAccumulators; ++element) {
    undefined[element] = warp.undefined(fragments.c[element]);
    for (const int lane : EachLane{(rows | columns) != 0 ? kAllLanes : 0}) {
      const Place place = place_in_accumulator(lane, element);
      undefined[element] |= ((rows >> place.row | columns >> place.column) & 1) << lane;
    }
  }
  return undefined;
}

using Row = float __attribute__((vector_size(kMmaColumns * sizeof(float))));

/// The products are exact in float32. They are summed by rising k, and then added to C.
template <typename Format, int depth>
void multiply(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  require_whole_warp(warp, lanes);
  constexpr int kPacking = Format::kPacking;
  constexpr int kElementsOfA = kMmaRows * depth / kWarpSize;
  constexpr int kElementsOfB = kMmaColumns * depth / kWarpSize;
  const Operand* d = instruction.operands.data();
  const std::span a_words(d + kAccumulators, kElementsOfA / kPacking);
  const std::span b_words(a_words.data() + a_words.size(), kElementsOfB / kPacking);
  const Fragments fragments{d, a_words, b_words, b_words.data() + b_words.size()};

  float a[kMmaRows][depth];
  float b[depth][kMmaColumns];
  unpack_fragment<Format, kElementsOfA>(warp, a_words.data(), [&](int lane, int at, float value) {
    const Place place = place_in_a(kPacking, lane, at);
    a[place.row][place.column] = value;
  });
  unpack_fragment<Format, kElementsOfB>(warp, b_words.data(), [&](int lane, int at, float value) {
    const Place place = place_in_b(kPacking, lane, at);
    b[place.row][place.column] = value;
  });

  float product[kMmaRows][kMmaColumns];
  for (int row = 0; row < kMmaRows; ++row) {
    Row sum{};
    for (int k = 0; k < depth; ++k) {
      Row row_of_b;
      std::memcpy(&row_of_b, b[k], sizeof(Row));
      sum += a[row][k] * row_of_b;
    }
    std::memcpy(product[row], &sum, sizeof(Row));
  }

  // D may share registers with C in any order, so all of it is computed before any is written.
  std::array<Lanes<float>, kAccumulators> results;
#pragma GCC unroll 4
  for (int element = 0; element < kAccumulators; ++element) {
    const float* c = warp.values<float>(fragments.c[element]);
#pragma GCC unroll 32
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const Place place = place_in_accumulator(lane, element);
      results[element][lane] = c[lane] + product[place.row][place.column];
    }
  }
  const auto undefined = find_undefined(warp, fragments);
  for (int element = 0; element < kAccumulators; ++element) {
    warp.mark(fragments.d[element], kAllLanes, undefined[element]);
    warp.write(fragments.d[element], results[element], kAllLanes);
  }
}

template <typename Format, int depth>
Handler take_fragments(Decoder& decoder) {
  decoder.outputs(kF32, kAccumulators);
  decoder.inputs(kU32, kMmaRows * depth / kWarpSize / Format::kPacking);
  decoder.inputs(kU32, kMmaColumns * depth / kWarpSize / Format::kPacking);
  decoder.inputs(kF32, kAccumulators);
  return vectorized<multiply<Format, depth>>();
}

Handler decode_multiply(Decoder& decoder) {
  for (const char* modifier : {"sync", "aligned", "row", "col", "f32", "f32"}) {
    decoder.take_one({modifier});
  }
  const auto take_format = [&](const char* name) {
    return decoder.take(name) && decoder.take_one({name}) == 0;
  };
  const bool deep = decoder.take_one({"m16n8k8", "m16n8k16"}) == 1;
  if (take_format("f16")) {
    return deep ? take_fragments<Float16, 16>(decoder) : take_fragments<Float16, 8>(decoder);
  }
  if (take_format("bf16")) {
    return deep ? take_fragments<BrainFloat16, 16>(decoder)
                : take_fragments<BrainFloat16, 8>(decoder);
  }
  return !deep && take_format("tf32") ? take_fragments<TensorFloat32, 8>(decoder) : nullptr;
}

/// For the race check, a row is read by the lane that gives its address.
template <bool transposed>
void load_matrices(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  require_whole_warp(warp, lanes);
  const int count = instruction.vector_size;
  Access rows;
  locate(warp, {Space::Shared, instruction.operands[count], instruction.offset, 16, false},
         kAllLanes >> (kWarpSize - 8 * count), rows);
  for (int matrix = 0; matrix < count; ++matrix) {
    const Operand output = instruction.operands[matrix];
    auto* halves = reinterpret_cast<std::uint16_t*>(warp.values<uint32_t>(output));
#pragma GCC unroll 64
    for (int half = 0; half < 2 * kWarpSize; ++half) {
      const Place place = place_in_loaded_rows(transposed, half / 2, 2 * matrix + half % 2);
      std::memcpy(&halves[half], rows.pointers[place.row] + 2 * place.column, 2);
    }
    warp.mark(output, kAllLanes, 0);
  }
}

Handler decode_load_matrices(Decoder& decoder) {
  for (const char* modifier : {"sync", "aligned", "m8n8", "b16"}) {
    decoder.take_one({modifier});
  }
  decoder.take_one({"shared", "shared::cta"});
  decoder.instruction().vector_size = 1 << decoder.take_one({"x1", "x2", "x4"});
  decoder.outputs(kU32, decoder.instruction().vector_size);
  decoder.address();
  return decoder.take("trans") ? load_matrices<true> : load_matrices<false>;
}

}  // namespace

std::span<const Opcode> matrix_opcodes() {
  static constexpr Opcode kOpcodes[] = {
      {"ldmatrix", Serves::Any, decode_load_matrices},
      {"mma", Serves::Any, decode_multiply},
  };
  return kOpcodes;
}

}  // namespace actuon::vgpu
