// How the two operands reach a block's ring.
//
// A stage holds one line of depth for each of the tile's columns, and then one for each of its
// rows. A thread copies the same chunk of every few lines, and walks along the depth stage by
// stage.
#pragma once

#include <type_traits>

#include "backends/cuda/kernels/byte_weights.cuh"
#include "backends/cuda/kernels/product.cuh"
#include "backends/cuda/streaming/arguments.h"

namespace actuon::cuda {

/// Which part of the step a block computes.
struct Share {
  uint32_t batch;
  uint32_t row;
  uint32_t column;
  uint32_t part;
  uint32_t first_stage;
  uint32_t stages;
};

/// One operand's lines in a stage. A warp reads `kReadChunks` neighbouring chunks of a line at
/// once.
template <int kElementBytes, int kLineBytes, int kReadChunks = 1>
struct LineLayout {
  static constexpr int kLineChunks = kLineBytes / kChunkBytes;
  static constexpr int kLineElements = kLineBytes / kElementBytes;
  /// How many lines the block's threads copy at once.
  static constexpr int kPassLines = kStreamingThreads / kLineChunks;
  static constexpr int kPassBytes = kPassLines * kLineBytes;
  static_assert(kPassLines % 8 == 0);

  /// The chunks of each line are permuted, so that the eight that are read at once cover all the
  /// banks, as do the eight that are written at once.
  static ACTUON_DEVICE uint32_t place_of(uint32_t line, uint32_t chunk) {
    if constexpr (kLineChunks < 8) {
      return place_in_short_lines<kLineBytes>(line, chunk * kChunkBytes);
    } else {
      return line * kLineBytes + (chunk ^ line * kReadChunks % 8) * kChunkBytes;
    }
  }

  static ACTUON_DEVICE uint32_t own_line() { return threadIdx.x / kLineChunks; }
  static ACTUON_DEVICE uint32_t own_chunk() { return threadIdx.x % kLineChunks; }
  static ACTUON_DEVICE uint32_t own_place() { return place_of(own_line(), own_chunk()); }
  static ACTUON_DEVICE uint32_t own_depth(uint32_t stage) {
    return stage * kLineElements + own_chunk() * (kChunkBytes / kElementBytes);
  }

  static ACTUON_DEVICE const std::byte* address_of(const Operand& operand, uint32_t offset) {
    return static_cast<const std::byte*>(operand.data) + std::size_t{offset} * kElementBytes;
  }
};

template <int kElementBytes, StreamingTile kTile>
using WeightLayout = LineLayout<kTile.takes_bytes ? 1 : kElementBytes, kTile.weight_line_bytes()>;

template <int kElementBytes, StreamingTile kTile>
using InputLayout = LineLayout<kElementBytes, kTile.line_bytes, kTile.takes_bytes ? 2 : 1>;

/// For an operand whose lines are contiguous over the whole depth: any weights, or a matmul's
/// inputs.
template <Side kSide, typename Layout, int kLines>
class MatrixFeed {
 public:
  ACTUON_DEVICE MatrixFeed(const GemmArguments& gemm, const Share& share)
      : operand_(kSide == Side::Left ? gemm.left : gemm.right),
        depth_(Layout::own_depth(share.first_stage)) {
    const uint32_t first = kSide == Side::Left ? share.row : share.column;
    const uint32_t count = kSide == Side::Left ? gemm.rows : gemm.columns;
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      const uint32_t line = first + Layout::own_line() + pass * Layout::kPassLines;
      offsets_[pass] = offset_of(operand_, {{share.batch, line}});
      depths_[pass] = line < count ? gemm.depth : 0;
    }
  }

  /// Starts copying the next stage. Whatever lies past the depth or the lines is zero bits.
  ACTUON_DEVICE void fetch(uint32_t lines_address) {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      stream_chunk(lines_address + Layout::own_place() + pass * Layout::kPassBytes,
                   Layout::address_of(operand_, offsets_[pass] + depth_), depth_ < depths_[pass]);
    }
    depth_ += Layout::kLineElements;
  }

 private:
  static constexpr int kPasses = kLines / Layout::kPassLines;
  static_assert(kPasses * Layout::kPassLines == kLines);

  const Operand& operand_;
  uint32_t depth_;
  uint32_t offsets_[kPasses];
  uint32_t depths_[kPasses];
};

/// Each row's inputs are contiguous over the channels of one tap, which are whole chunks.
template <typename Layout, int kLines>
class WindowFeed {
 public:
  ACTUON_DEVICE WindowFeed(const GemmArguments& gemm, const Share& share)
      : gemm_(gemm), depth_(Layout::own_depth(share.first_stage)) {
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      const uint32_t number = share.row + Layout::own_line() + pass * Layout::kPassLines;
      Row corner = output_row<Product::Convolution>(gemm, share.batch, number);
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        const WindowAxis& window = gemm.window[axis];
        corner.indices[2 + axis] = corner.indices[2 + axis] * window.stride - window.padding;
      }
      lines_[pass] = {.corner = corner, .is_row = number < gemm.rows};
    }
    enter_tap();
  }

  /// Starts copying the next stage. Padding, and whatever lies past the depth or the rows, is
  /// zeros.
  ACTUON_DEVICE void fetch(uint32_t lines_address) {
    const uint32_t first = lines_address + Layout::own_place();
#pragma unroll
    for (int pass = 0; pass < kPasses; ++pass) {
      copy_chunk(first + pass * Layout::kPassBytes,
                 Layout::address_of(gemm_.left, lines_[pass].offset + depth_), lines_[pass].exists);
    }
    depth_ += Layout::kLineElements;
    if (depth_ >= tap_end_) {
      enter_tap();
    }
  }

 private:
  static constexpr int kPasses = kLines / Layout::kPassLines;

  struct Line {
    Row corner;  ///< Where the row's window starts in the input.
    bool is_row;
    // Within the present tap:
    bool exists;
    uint32_t offset;  ///< Of the chunk, less its depth.
  };

  ACTUON_DEVICE void enter_tap() {
    const bool within_depth = depth_ < gemm_.depth;
    uint32_t tap = depth_;
    const uint32_t tap_start = depth_ - take_digit(tap, gemm_.channels);
    tap_end_ = tap_start + gemm_.channels.value;
    uint32_t shifts[3];
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const WindowAxis& window = gemm_.window[axis];
      shifts[axis] = (axis > 0 ? take_digit(tap, window.taps) : tap) * window.dilation;
    }
#pragma unroll
    for (Line& line : lines_) {
      Row pixel = line.corner;
      line.exists = line.is_row && within_depth;
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        // A coordinate before the start has wrapped, so one comparison checks both ends.
        pixel.indices[2 + axis] += shifts[axis];
        line.exists &= pixel.indices[2 + axis] < gemm_.window[axis].input_size;
      }
      line.offset = offset_of(gemm_.left, pixel) - tap_start;
    }
  }

  const GemmArguments& gemm_;
  uint32_t depth_;
  uint32_t tap_end_ = 0;
  Line lines_[kPasses];
};

template <int kElementBytes, StreamingTile kTile>
using WeightFeed = MatrixFeed<Side::Right, WeightLayout<kElementBytes, kTile>, kTile.columns>;

/// Only a matmul has weights of bytes, and their tiles need the registers that windows would take.
template <int kElementBytes, StreamingTile kTile>
using InputFeed =
    std::conditional_t<kTile.takes_bytes,
                       MatrixFeed<Side::Left, InputLayout<kElementBytes, kTile>, kTile.rows>,
                       WindowFeed<InputLayout<kElementBytes, kTile>, kTile.rows>>;

}  // namespace actuon::cuda
