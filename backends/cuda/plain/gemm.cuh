// Matmul, and convolution as a matmul whose left operand is gathered on the fly.
//
// A block walks along the depth one tile at a time. While it multiplies the tile in one half of its
// shared memory, the next is on its way from global memory, through registers, to the other half.
// The results then pass through shared memory too, which joins the slices and lets neighbouring
// threads store neighbouring quads.
#pragma once

#include "backends/cuda/kernels/byte_weights.cuh"
#include "backends/cuda/kernels/product.cuh"
#include "backends/cuda/plain/arguments.h"

namespace actuon::cuda {

/// One thread's share of the tiles of one operand: the same quad of `kCount` rows, `kStep` apart.
template <Product kProduct, Side kSide, int kCount, int kStep>
class TileReader {
 public:
  /// A row past the end repeats the last one, and its results are dropped.
  ACTUON_DEVICE TileReader(const GemmArguments& gemm, uint32_t batch, uint32_t first_row)
      : gemm_(gemm), operand_(kSide == Side::Left ? gemm.left : gemm.right) {
    const uint32_t last_row = (kSide == Side::Left ? gemm.rows : gemm.columns) - 1;
#pragma unroll
    for (int index = 0; index < kCount; ++index) {
      const uint32_t number = min(first_row + index * kStep, last_row);
      Row row{{batch, number}};
      if constexpr (kSlides) {
        row = output_row<kProduct>(gemm, batch, number);
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
          const WindowAxis& window = gemm.window[axis];
          row.indices[2 + axis] = row.indices[2 + axis] * window.stride - window.padding;
          corners_[index][axis] = row.indices[2 + axis];
        }
      }
      offsets_[index] = offset_of(operand_, row);
    }
  }

  /// Starts loading the quads at `depth`. Padding, and whatever lies past the depth, is zeros.
  ACTUON_DEVICE void fetch(uint32_t depth) {
    if (operand_.packed && operand_.type == DType::F32) {
      const Tap tap = tap_at(depth);
#pragma unroll
      for (int index = 0; index < kCount; ++index) {
        quads_[index] = read<Quad>(index, tap);
      }
      return;
    }
#pragma unroll
    for (int part = 0; part < kQuad; ++part) {
      const Tap tap = tap_at(depth + part);
#pragma unroll
      for (int index = 0; index < kCount; ++index) {
        quads_[index][part] = read<float>(index, tap);
      }
    }
  }

  template <int kPitch>
  ACTUON_DEVICE void deposit(Quad (*rows)[kPitch], uint32_t quad) const {
#pragma unroll
    for (int index = 0; index < kCount; ++index) {
      rows[index * kStep][quad] = quads_[index];
    }
  }

 private:
  static constexpr bool kSlides = kProduct == Product::Convolution && kSide == Side::Left;

  /// Where a position along the depth lies, relative to the start of any row.
  struct Tap {
    Row shift;
    uint32_t offset;
    bool exists;
  };

  ACTUON_DEVICE Tap tap_at(uint32_t depth) const {
    Tap tap{{}, 0, depth < gemm_.depth};
    uint32_t column = depth;
    if constexpr (kProduct == Product::Convolution) {
      column = take_digit(depth, gemm_.channels);
#pragma unroll
      for (int axis = 2; axis >= 0; --axis) {
        const WindowAxis& window = gemm_.window[axis];
        const uint32_t index = axis > 0 ? take_digit(depth, window.taps) : depth;
        tap.shift.indices[2 + axis] = kSlides ? index * window.dilation : index;
      }
    }
    tap.offset = offset_of(operand_, tap.shift, column);
    return tap;
  }

  template <typename T>
  ACTUON_DEVICE T read(int index, const Tap& tap) const {
    bool exists = tap.exists;
    if constexpr (kSlides) {
#pragma unroll
      for (int axis = 0; axis < 3; ++axis) {
        // A coordinate before the start has wrapped, so one comparison checks both ends.
        const uint32_t coordinate = corners_[index][axis] + tap.shift.indices[2 + axis];
        exists &= coordinate < gemm_.window[axis].input_size;
      }
    }
    T value{};
    if (exists) {
      const uint32_t offset = offsets_[index] + tap.offset;
      if constexpr (sizeof(T) == sizeof(float)) {
        value = read_element(offset);
      } else {
        value = *reinterpret_cast<const T*>(element_at(operand_, offset));
      }
    }
    return value;
  }

  ACTUON_DEVICE float read_element(uint32_t offset) const {
    if (kProduct == Product::Matmul && kSide == Side::Right && operand_.type == DType::U8) {
      return __uint_as_float(weight_of_byte(*element_at<std::uint8_t>(operand_, offset)));
    }
    return load_float(operand_, offset);
  }

  const GemmArguments& gemm_;
  const Operand& operand_;
  uint32_t offsets_[kCount];
  uint32_t corners_[kCount][3];  ///< Where each row's window starts in the input.
  Quad quads_[kCount];
};

template <Product kProduct, GemmTile kTile>
class GemmBlock {
 public:
  static ACTUON_DEVICE void run(const GemmArguments& gemm) {
    __shared__ Shared shared;
    Origin origin;
    origin.batch = blockIdx.x;
    origin.column = take_digit(origin.batch, gemm.column_tiles) * kTile.columns;
    origin.row = take_digit(origin.batch, gemm.row_tiles) * kTile.rows;

    Sums sums = {};
    multiply(gemm, origin, shared, sums);
    share(sums, shared);
    __syncthreads();
    write(gemm, origin, shared);
  }

 private:
  static constexpr int kRowLanes = kTile.rows / kTile.thread_rows;
  static constexpr int kColumnLanes = kTile.columns / kTile.thread_columns;
  static constexpr int kThreads = kRowLanes * kColumnLanes * kTile.slices;
  static constexpr int kDepthQuads = kTile.depth / kQuad;
  static constexpr int kColumnQuads = kTile.columns / kQuad;
  /// An odd number of quads, so that neighbouring rows fall in different banks.
  static constexpr int kPitch = kDepthQuads + 1;

  using Sums = float[kTile.thread_rows][kTile.thread_columns];

  union Shared {
    struct {
      Quad left[kTile.rows][kPitch];
      Quad right[kTile.columns][kPitch];
    } halves[2];
    /// Padded so that the rows that a warp writes at once fall in different banks.
    Quad results[kTile.slices][kTile.rows][kColumnQuads + kColumnLanes / kQuad];
  };

  struct Origin {
    uint32_t batch;
    uint32_t row;
    uint32_t column;
  };

  // A thread owns every `kRowLanes`th row and `kColumnLanes`th column, from these.
  static ACTUON_DEVICE uint32_t column_lane() { return threadIdx.x % kColumnLanes; }
  static ACTUON_DEVICE uint32_t row_lane() { return threadIdx.x / kColumnLanes % kRowLanes; }
  static ACTUON_DEVICE uint32_t slice() { return threadIdx.x / (kColumnLanes * kRowLanes); }

  static ACTUON_DEVICE void multiply(const GemmArguments& gemm, const Origin& origin,
                                     Shared& shared, Sums& sums) {
    constexpr int kStep = kThreads / kDepthQuads;
    const uint32_t row = threadIdx.x / kDepthQuads;
    const uint32_t quad = threadIdx.x % kDepthQuads;
    TileReader<kProduct, Side::Left, kTile.rows / kStep, kStep> left(gemm, origin.batch,
                                                                     origin.row + row);
    TileReader<kProduct, Side::Right, kTile.columns / kStep, kStep> right(gemm, origin.batch,
                                                                          origin.column + row);
    // Each turn multiplies the tile before the one that it fetches, so the first only fetches.
#pragma unroll 1
    for (uint32_t depth = 0;; depth += kTile.depth) {
      const uint32_t side = depth / kTile.depth % 2;
      left.fetch(depth + quad * kQuad);
      right.fetch(depth + quad * kQuad);
      const auto& full = shared.halves[1 - side];
      const int rounds = depth > 0 ? kDepthQuads / kTile.slices : 0;
      // Unrolled, this takes more registers than let two blocks share a multiprocessor.
#pragma unroll 1
      for (int round = 0; round < rounds; ++round) {
        const uint32_t at = round * kTile.slices + slice();
        add_dot_products<kRowLanes * kPitch, kColumnLanes * kPitch>(
            &full.left[row_lane()][at], &full.right[column_lane()][at], sums);
      }
      if (depth >= gemm.depth) {
        break;
      }
      // One barrier is enough: this half was last read before the previous turn's.
      left.deposit(shared.halves[side].left + row, quad);
      right.deposit(shared.halves[side].right + row, quad);
      __syncthreads();
    }
    __syncthreads();
  }

  static ACTUON_DEVICE void share(const Sums& sums, Shared& shared) {
#pragma unroll
    for (int row = 0; row < kTile.thread_rows; ++row) {
      auto* results =
          reinterpret_cast<float*>(shared.results[slice()][row_lane() + row * kRowLanes]);
#pragma unroll
      for (int column = 0; column < kTile.thread_columns; ++column) {
        results[column_lane() + column * kColumnLanes] = sums[row][column];
      }
    }
  }

  static ACTUON_DEVICE void write(const GemmArguments& gemm, const Origin& origin,
                                  const Shared& shared) {
    const uint32_t own_column = threadIdx.x % kColumnQuads * gemm.sums_per_quad();
    if (own_column >= kTile.columns || origin.column + own_column >= gemm.columns) {
      return;
    }
    const uint32_t rows = min(gemm.rows - origin.row, static_cast<uint32_t>(kTile.rows));
#pragma unroll 1
    for (uint32_t row = threadIdx.x / kColumnQuads; row < rows; row += kThreads / kColumnQuads) {
      const Row outer = output_row<kProduct>(gemm, origin.batch, origin.row + row);
      finish_sums(gemm, outer, origin.column + own_column, [&](uint32_t column) {
        const uint32_t quad = (column - origin.column) / kQuad;
        Quad total = shared.results[0][row][quad];
#pragma unroll
        for (int other = 1; other < kTile.slices; ++other) {
          total = total + shared.results[other][row][quad];
        }
        return total;
      });
    }
  }
};

}  // namespace actuon::cuda
