// What the host passes to each kernel. The host compiler and nvcc both read this file.
//
// Indices and offsets are 32-bit and unsigned. An offset may wrap while it is being summed, but
// that of an element that exists is below 2^31.
#pragma once

#include <cstdint>

#include "core/program/operators.h"

namespace actuon::cuda {

using std::uint32_t;

constexpr int kWarpSize = 32;

/// Kernels move elements in quads: four neighbours along an operand's last axis, its columns.
constexpr int kQuad = 4;
constexpr int kOuterRank = kMaxRank - 1;

/// Divides a number below 2^31 by `value` with a multiplication and a shift.
struct Divisor {
  uint32_t value = 1;
  uint32_t multiplier = uint32_t{1} << 31;
  uint32_t shift = 0;
};

struct Operand {
  void* data = nullptr;  ///< The first element, on the device; null if the operand is absent.
  uint32_t strides[kOuterRank] = {};  ///< Of the outer axes, in elements.
  uint32_t column_stride = 0;
  DType type = DType::F32;
  bool packed = false;  ///< Every quad is whole, contiguous, and aligned to its size.
};

/// The sizes of the outer axes after the first, by which a row's number is taken apart.
struct OuterShape {
  Divisor sizes[kOuterRank - 1];
};

/// An output, and what happens to each result on its way there. All four have the output's axes.
struct Destination {
  Operand output;
  Operand bias;
  Operand gate;
  Operand residual;
  Epilogue epilogue;
};

/// A window along one of depth, height and width.
struct WindowAxis {
  uint32_t input_size = 1;
  uint32_t stride = 1;
  uint32_t dilation = 1;
  uint32_t padding = 0;
  Divisor taps;
};

/// How a block of a GEMM divides its work. It computes `rows` x `columns` results, `depth` products
/// at a time. Its threads form `slices` teams, which each sum a part of that depth.
struct GemmTile {
  int rows;
  int columns;
  int depth;
  int thread_rows;
  int thread_columns;
  int slices;

  constexpr int threads() const { return rows / thread_rows * (columns / thread_columns) * slices; }
};

constexpr GemmTile kLargeTile{128, 64, 16, 8, 8, 1};
constexpr GemmTile kMediumTile{64, 64, 32, 8, 4, 2};
constexpr GemmTile kSmallTile{32, 32, 64, 4, 4, 4};

/// A matmul, whose operands' outer axes are [batch, row]; or a convolution, for which they are
/// [group, image, depth, height, width] and, on the right, [group, filter, depth, height, width].
/// A convolution's rows are its output pixels, and its depth runs over taps and then channels.
struct GemmArguments {
  Operand left;
  Operand right;
  Destination destination;
  uint32_t rows = 0;
  uint32_t columns = 0;
  uint32_t depth = 0;
  Divisor row_tiles;
  Divisor column_tiles;

  // For a convolution only.
  Divisor pixels[3];
  Divisor channels;
  WindowAxis window[3];
};

constexpr int kAttentionThreads = 128;
/// Keys, depth and value depth are each taken this many at a time.
constexpr int kAttentionTile = 64;
constexpr int kManyQueries = 32;
constexpr int kFewQueries = 8;

/// The outer axes are [batch, head, query or key].
struct AttentionArguments {
  Operand query;
  Operand key;
  Operand value;
  Operand mask;
  Operand output;
  uint32_t queries = 0;
  uint32_t keys = 0;
  uint32_t depth = 0;
  uint32_t value_depth = 0;
  Divisor heads;
  Divisor heads_per_key_head;
  Divisor query_tiles;
  Divisor value_tiles;
  float scale = 1;
};

constexpr int kMaxRowThreads = 256;

/// For norm and softmax, which give each row a block. The outer axes are [batch, row].
struct RowArguments {
  Operand input;
  Operand scale;
  Destination destination;
  Divisor rows;
  uint32_t columns = 0;
  NormKind kind = NormKind::Layer;
  float epsilon = 0;
};

/// For the kernels that give each quad of their output a thread.
struct QuadGrid {
  OuterShape outer;
  Divisor quads_per_row;
  uint32_t columns = 0;
  uint32_t quads = 0;
};

constexpr int kQuadThreads = 256;

/// The outer axes are [1, image, depth, height, width].
struct PoolArguments {
  Operand input;
  Operand output;
  QuadGrid grid;
  WindowAxis window[3];
};

struct CopyArguments {
  Operand input;
  Operand output;
  QuadGrid grid;
  uint32_t element_bytes = 0;
};

/// Each thread keeps a quad of shared memory for each instruction, and a block may have 48 KiB.
constexpr int kPointwiseThreads = 64;

struct PointwiseArguments {
  Operand inputs[Pointwise::kMaxInputs];
  Operand output;
  QuadGrid grid;
  Instruction code[Pointwise::kMaxInstructions];
  int length = 0;
};

}  // namespace actuon::cuda
