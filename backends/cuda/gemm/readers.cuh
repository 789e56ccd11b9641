// From global memory to a stage in shared memory.
//
// A stage's row is eight chunks, and chunk `c` of row `r` lies at place `c ^ r % 8`. So the eight
// chunks of a row, which are written together, cover all banks; and so does one chunk of each of
// eight rows, which are read together.
#pragma once

#include <type_traits>

#include "backends/cuda/gemm/origin.cuh"
#include "backends/cuda/kernels/byte_weights.cuh"
#include "backends/cuda/kernels/product.cuh"

namespace actuon::cuda::gemm {

constexpr int kRowChunks = kStageRowBytes / kChunkBytes;
constexpr int kStepBytes = kStageRowBytes / kStepsPerStage;

template <Precision kPrecision>
using Element = std::conditional_t<type_of(kPrecision) == DType::F32, float, std::uint16_t>;

/// Where a byte of a tile's row lies in its stage.
ACTUON_DEVICE uint32_t swizzled(uint32_t row, uint32_t byte) {
  return row * kStageRowBytes + (byte ^ row % kRowChunks * kChunkBytes);
}

/// Like `copy_chunk`, for 32 bits, and through L1, where neighbouring windows find them again.
ACTUON_DEVICE void copy_word(uint32_t destination, const void* source, bool exists) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(destination), "l"(source),
               "r"(exists ? 4 : 0)
               : "memory");
}

/// Eight neighbouring threads are a team, which reads every `kSpacing`th row of a tile.
template <int kRows, int kThreads>
struct Team {
  static constexpr int kSpacing = kThreads / kRowChunks;
  static constexpr int kCount = kRows / kSpacing;

  static ACTUON_DEVICE uint32_t member() { return threadIdx.x % kRowChunks; }
  /// A warp has the even or the odd rows of eight, whose steps lie in different banks.
  static ACTUON_DEVICE uint32_t first_row() {
    const uint32_t team = threadIdx.x / kRowChunks;
    return team / 8 * 8 + team % 4 * 2 + team / 4 % 2;
  }
};

/// A row, or a position along the depth. An element is at the sum of their offsets, and exists
/// unless their masks meet.
struct Coordinate {
  uint32_t offset;
  uint32_t mask;
};

/// The left operand: a row is an output pixel's window, and the depth runs over taps and channels.
struct Windows {
  static ACTUON_DEVICE const Operand& operand(const Arguments& arguments) {
    return arguments.product.left;
  }

  /// Each member works out one of its team's rows, and passes it to the others.
  template <typename Team>
  static ACTUON_DEVICE void find_rows(const Arguments& arguments, const Origin& origin,
                                      Coordinate (&rows)[Team::kCount]) {
    static_assert(Team::kCount <= kRowChunks);
    const Coordinate own = row_at(arguments, origin.batch,
                                  origin.row + Team::first_row() + Team::member() * Team::kSpacing);
#pragma unroll
    for (int index = 0; index < Team::kCount; ++index) {
      rows[index] = {__shfl_sync(0xffffffff, own.offset, index, kRowChunks),
                     __shfl_sync(0xffffffff, own.mask, index, kRowChunks)};
    }
  }

  static ACTUON_DEVICE Coordinate row_at(const Arguments& arguments, uint32_t batch,
                                         uint32_t number) {
    const GemmArguments& product = arguments.product;
    Row corner = output_row<Product::Convolution>(product, batch, number);
    uint32_t mask = kPastDepth | (number < product.rows ? 0 : kPastLastRow);
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      const WindowAxis& window = product.window[axis];
      uint32_t& start = corner.indices[2 + axis];
      start = start * window.stride - window.padding;
      const TapAxis& taps = arguments.taps[axis];
      uint32_t coordinate = start;
#pragma unroll 1
      for (uint32_t bit = taps.first_bit; bit != taps.end_bit; bit *= 2) {
        // A coordinate before the start has wrapped, so one comparison checks both ends.
        mask |= coordinate < window.input_size ? 0 : bit;
        coordinate += window.dilation;
      }
    }
    return {offset_of(product.left, corner), mask};
  }

  static ACTUON_DEVICE Coordinate depth_at(const Arguments& arguments, uint32_t depth,
                                           uint32_t end) {
    const GemmArguments& product = arguments.product;
    Coordinate at{0, depth < end ? kPastLastRow : kPastDepth};
    at.offset = take_digit(depth, product.channels) * product.left.column_stride;
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const uint32_t tap = axis > 0 ? take_digit(depth, product.window[axis].taps) : depth;
      at.offset += tap * arguments.taps[axis].stride;
      at.mask |= arguments.taps[axis].first_bit << tap % 32;
    }
    return at;
  }
};

/// The right operand. A row past the end repeats the last one, and its sums are dropped.
struct Weights {
  static ACTUON_DEVICE const Operand& operand(const Arguments& arguments) {
    return arguments.product.right;
  }

  template <typename Team>
  static ACTUON_DEVICE void find_rows(const Arguments& arguments, const Origin& origin,
                                      Coordinate (&rows)[Team::kCount]) {
    const GemmArguments& product = arguments.product;
#pragma unroll
    for (int index = 0; index < Team::kCount; ++index) {
      const uint32_t number = origin.column + Team::first_row() + index * Team::kSpacing;
      rows[index] = {offset_of(product.right, {{origin.batch, min(number, product.columns - 1)}}),
                     kPastDepth};
    }
  }

  static ACTUON_DEVICE Coordinate depth_at(const Arguments& arguments, uint32_t depth,
                                           uint32_t end) {
    return {depth * arguments.product.right.column_stride, depth < end ? 0 : kPastDepth};
  }
};

/// One thread's share of the tiles of one operand. What does not exist becomes zeros.
template <typename Source, typename T, int kRows, int kThreads>
class Reader {
 public:
  /// Touches no memory. The tile is at `tile` within a stage.
  ACTUON_DEVICE Reader(const Arguments& arguments, const Origin& origin, uint32_t tile)
      : arguments_(arguments), depth_end_(origin.depth_end), tile_(tile) {
    Source::template find_rows<Threads>(arguments, origin, rows_);
  }

  /// Starts copying the stage that begins at `depth`, to the shared address `stage`.
  ACTUON_DEVICE void copy(uint32_t stage, uint32_t depth) const {
    const uint32_t byte = Threads::member() * kChunkBytes;
    const Coordinate at = depth_at(depth + byte / kElementBytes);
#pragma unroll
    for (int index = 0; index < Threads::kCount; ++index) {
      copy_chunk(stage + place_of(index, byte), source_of(index, at), exists(index, at));
    }
  }

  /// Likewise for one step of the stage, whatever the strides. Each member takes 32 bits of it.
  ACTUON_DEVICE void gather(char* stage, uint32_t depth, uint32_t step) const {
    const uint32_t byte = step * kStepBytes + Threads::member() * sizeof(uint32_t);
    const Coordinate at = depth_at(depth + byte / kElementBytes);
    if constexpr (kElementBytes == sizeof(uint32_t)) {
#pragma unroll
      for (int index = 0; index < Threads::kCount; ++index) {
        copy_word(shared_address(stage) + place_of(index, byte), source_of(index, at),
                  exists(index, at));
      }
    } else {
      // No asynchronous copy is as small as 16 bits.
      const Coordinate next = depth_at(depth + byte / kElementBytes + 1);
      uint32_t pairs[Threads::kCount];
#pragma unroll
      for (int index = 0; index < Threads::kCount; ++index) {
        pairs[index] = read(index, at) | read(index, next) << 16;
      }
#pragma unroll
      for (int index = 0; index < Threads::kCount; ++index) {
        *reinterpret_cast<uint32_t*>(stage + place_of(index, byte)) = pairs[index];
      }
    }
  }

 private:
  using Threads = Team<kRows, kThreads>;
  static constexpr uint32_t kElementBytes = sizeof(T);

  ACTUON_DEVICE Coordinate depth_at(uint32_t depth) const {
    return Source::depth_at(arguments_, depth, depth_end_);
  }

  ACTUON_DEVICE uint32_t place_of(int index, uint32_t byte) const {
    return swizzled(Threads::first_row(), byte) + tile_ +
           index * Threads::kSpacing * kStageRowBytes;
  }

  ACTUON_DEVICE bool exists(int index, const Coordinate& at) const {
    return (rows_[index].mask & at.mask) == 0;
  }

  ACTUON_DEVICE const T* source_of(int index, const Coordinate& at) const {
    return element_at<T>(Source::operand(arguments_), rows_[index].offset + at.offset);
  }

  ACTUON_DEVICE uint32_t read(int index, const Coordinate& at) const {
    return exists(index, at) ? *source_of(index, at) : 0;
  }

  const Arguments& arguments_;
  uint32_t depth_end_;
  uint32_t tile_;
  Coordinate rows_[Threads::kCount];
};

/// One thread's share of the tiles of a right operand of bytes, whose depth is whole chunks. A row
/// past the end repeats the last one. What lies past the depth meets the left operand's zeros.
template <Tile kTile>
class ByteReader {
 public:
  ACTUON_DEVICE ByteReader(const Arguments& arguments, const Origin& origin, uint32_t tile)
      : operand_(arguments.product.right), depth_end_(origin.depth_end), tile_(tile) {
    const uint32_t last = arguments.product.columns - 1;
#pragma unroll
    for (int index = 0; index < kCount; ++index) {
      const uint32_t number = origin.column + first_row() + index * kSpacing;
      offsets_[index] = offset_of(operand_, {{origin.batch, min(number, last)}}) + own_byte();
    }
  }

  ACTUON_DEVICE void copy(uint32_t stage, uint32_t depth) const {
    const uint32_t first = stage + tile_ + place_in_short_lines<kRowBytes>(first_row(), own_byte());
#pragma unroll
    for (int index = 0; index < kCount; ++index) {
      stream_chunk(first + index * kSpacing * kRowBytes,
                   element_at<std::uint8_t>(operand_, offsets_[index] + depth),
                   depth + own_byte() < depth_end_);
    }
  }

 private:
  static constexpr int kRowBytes = kTile.weight_row_bytes;
  static constexpr int kRowThreads = kRowBytes / kChunkBytes;
  static constexpr int kSpacing = kTile.threads() / kRowThreads;
  static constexpr int kCount = kTile.columns / kSpacing;
  static_assert(kCount * kSpacing == kTile.columns);

  static ACTUON_DEVICE uint32_t first_row() {
    return threadIdx.x / kRowThreads;
  }
  static ACTUON_DEVICE uint32_t own_byte() {
    return threadIdx.x % kRowThreads * kChunkBytes;
  }

  const Operand& operand_;
  uint32_t depth_end_;
  uint32_t tile_;
  uint32_t offsets_[kCount];
};

}  // namespace actuon::cuda::gemm
