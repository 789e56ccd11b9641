// What the host passes to kernels of every family. The host compiler and nvcc both read this file.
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
  bool packed = false;         ///< Every quad is whole, contiguous, and aligned to its size.
  bool packed_octets = false;  ///< The type has 16 bits, and the same holds for every two quads.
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

/// A matmul, whose operands' outer axes are [batch, row]; or a convolution, for which they are
/// [group, image, depth, height, width] and, on the right, [group, filter, depth, height, width].
/// A convolution's rows are its output pixels, and its depth runs over taps and then channels.
/// Columns are those of the sums, which are twice the output's if they are paired.
struct GemmArguments {
  Operand left;
  Operand right;
  Destination destination;
  uint32_t rows = 0;
  uint32_t columns = 0;
  uint32_t depth = 0;
  Divisor row_tiles;
  Divisor column_tiles;

  // For a matmul only.
  Operand scales;  ///< A vector.
  bool paired = false;

  // For a convolution only.
  Divisor pixels[3];
  Divisor channels;
  WindowAxis window[3];

  /// How many neighbouring sums make a quad of output.
  constexpr uint32_t sums_per_quad() const { return paired ? 2 * kQuad : kQuad; }
};

/// For the kernels that give each quad of their output a thread.
struct QuadGrid {
  OuterShape outer;
  Divisor quads_per_row;
  uint32_t columns = 0;
  uint32_t quads = 0;
};

}  // namespace actuon::cuda
