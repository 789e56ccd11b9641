// The micro-kernels: stateless functions over plain arguments, in one table per instruction set.
// Counts are at least 1, and strides count elements. Nothing needs to be aligned.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/program/operators.h"

namespace actuon::cpu {

using Index = std::int64_t;

/// The floats in the widest vector. Scratch rows are whole multiples of it.
constexpr Index kMaxLanes = 16;

/// The widest `Kernels::panel_columns`.
constexpr Index kMaxPanelColumns = 4 * kMaxLanes;

/// The rows of sums that `multiply` keeps in registers.
constexpr Index kTileRows = 6;

/// The terms of a sum that lie side by side for `Bf16Products`.
constexpr Index kDepthGroup = 4;

/// Winograd's F(4x4, 3x3): a 6x6 patch gives a 4x4 tile, through 36 products.
constexpr Index kWinogradTile = 4;
constexpr Index kWinogradPatch = 6;
constexpr Index kWinogradPoints = kWinogradPatch * kWinogradPatch;

/// Winograd's F(4, 5) along a line: 8 pixels give a tile of 4, through 8 products.
constexpr Index kLineTaps = 5;
constexpr Index kLineTile = 4;
constexpr Index kLinePoints = kLineTile + kLineTaps - 1;
/// The tiles and the most channels of one call to `multiply_line`.
constexpr Index kLineTiles = 4;
constexpr Index kLineChannels = 32;

/// Rows of adjacent elements.
template <typename Element>
struct Rows {
  Element* data = nullptr;
  Index stride = 0;
};

/// A pointer to elements of any float type. Kernels widen them as they load, and round to nearest
/// as they store. Uint8 is only for the kernels that say so.
struct Floats {
  void* data = nullptr;
  DType type = DType::F32;

  std::byte* bytes() const { return static_cast<std::byte*>(data); }
  Floats operator+(Index elements) const {
    return {bytes() + elements * static_cast<Index>(size_of(type)), type};
  }
};

/// A matrix with any strides. Null data is an absent operand.
struct Strided {
  Floats first;
  Index row_stride = 0;
  Index column_stride = 0;
};

/// `count` runs that each have `length` elements, `stride` apart.
struct Runs {
  const Index* offsets = nullptr;
  Index count = 0;
  Index length = 0;
  Index stride = 0;
};

/// sums [rows, columns] = left [rows, depth] . panel [depth, columns], each sum in order of depth.
/// Rows of `panel` are read, and rows of `sums` written, in whole vectors.
struct MultiplyArguments {
  Rows<const float> left;
  Rows<const float> panel;
  Rows<float> sums;
  Index rows = 0;
  Index columns = 0;  ///< At most `panel_columns`.
  Index depth = 0;
  /// A row of `left` may be several runs of `depth` elements, for as many more rows of `panel`.
  Index runs = 1;
  Index run_stride = 0;
  bool accumulate = false;  ///< Adds the product to what `sums` holds.
  /// Memory to bring into the cache meanwhile: one row for each tile of rows and index of depth.
  Rows<const std::byte> upcoming;
};

/// The same product, of bfloat16.
struct Bf16Arguments {
  const std::uint16_t* left = nullptr;  ///< From `pack_left`, at a multiple of `kTileRows` rows.
  /// [group of terms, column, term], with zeros to fill the last group. Up to `kMaxLanes` elements
  /// are read past it.
  const std::uint16_t* panel = nullptr;
  Rows<float> sums;
  Index rows = 0;
  Index columns = 0;
  Index depth = 0;
  bool accumulate = false;
  Rows<const std::byte> upcoming;
};

/// For a processor that multiplies bfloat16 without widening it.
struct Bf16Products {
  /// `left` holds values of bfloat16. Each `kTileRows` rows, or fewer at the end, take `kTileRows`
  /// times their depth in whole groups.
  void (*pack_left)(Rows<const float> left, Index rows, Index depth, std::uint16_t* packed);
  void (*multiply)(const Bf16Arguments& arguments);
};

/// Adds a block of channels to the sums of `kLineTiles` tiles, at each of the `kLinePoints` points.
struct LineArguments {
  const float* patches = nullptr;  ///< [point, tile, `kLineChannels`].
  Floats taps;                     ///< Each tap is [channels, filters], read in whole vectors.
  Index tap_stride = 0;
  float* sums = nullptr;  ///< [point, tile, `panel_columns`].
  Index filters = 0;      ///< At most `panel_columns`.
  Index channels = 0;
  // Memory to bring into the cache meanwhile.
  Rows<const std::byte> upcoming_taps;  ///< `2 * panel_columns` rows of each tap.
  const float* upcoming_patches = nullptr;
};

/// Applies an epilogue to `values` [rows, columns], whose rows are read in whole vectors.
struct FinishArguments {
  Rows<const float> values;
  Index rows = 0;
  Index columns = 0;
  Epilogue epilogue;
  /// If set, `values` has a sum and then its gate for each column, and is read two vectors at a
  /// time.
  bool paired = false;
  Strided bias;  ///< Float32.
  Strided gate;
  Strided residual;
  Strided output;
};

/// The maximum over a box of pixels, for each channel. An empty box gives minus infinity.
struct PoolArguments {
  Floats input;
  Index counts[3] = {};
  Index strides[3] = {};
  Index input_channel_stride = 0;
  Floats output;  ///< Of the input's type.
  Index output_channel_stride = 0;
  Index channels = 0;
};

/// Of many elements. Their mean is `mean + mean_error`: one that is large beside their spread has
/// too few digits as one float.
struct Moments {
  float mean = 0;
  float mean_error = 0;
  float variance = 0;
};

/// `count` elements of one draw, from number `4 * first_block` on, as `Random` defines them.
struct DrawArguments {
  Distribution distribution = Distribution::Uniform;
  std::uint32_t bound = 0;
  std::uint32_t seed[2] = {};
  std::uint32_t chunk[2] = {};
  std::uint32_t draw = 0;
  std::uint32_t first_block = 0;
  Index count = 0;
};

struct Kernels {
  const char* name;
  Index panel_columns;
  const Bf16Products* bf16;  ///< Or null.

  void (*multiply)(const MultiplyArguments& arguments);
  void (*finish)(const FinishArguments& arguments);
  void (*pool)(const PoolArguments& arguments);
  void (*read_rows)(const Strided& from, Rows<float> to, Index rows, Index columns);
  /// Stores exactly `count` elements, `stride` apart. `from` is read in whole vectors.
  void (*write_row)(const float* from, Floats to, Index stride, Index count);
  /// Lays the runs end to end, and may write a vector past them. `from` may be uint8.
  void (*read_runs)(Floats from, const Runs& runs, float* to);
  /// The reverse, for floats. It may read a vector past the runs in `from`.
  void (*write_runs)(const float* from, Floats to, const Runs& runs);
  /// Gives a panel [depth, columns] of bytes its values as `Matmul` defines them. The rows and
  /// `scales` are read, and the rows written, in whole vectors.
  void (*dequantise)(const std::uint8_t* panel, const float* scales, float* to, Index depth,
                     Index columns);
  /// Row `i` of `from` becomes column `i` of `to`.
  void (*transpose)(const Strided& from, Rows<float> to, Index rows, Index columns);
  Moments (*measure_group)(const Strided& group, Index rows, Index columns);
  /// `(from - mean) / sqrt(variance + epsilon) * scale`, where `scale` has one row and may be
  /// absent. The rows of `to` are written in whole vectors.
  void (*standardise)(const Strided& from, const Moments& moments, float epsilon,
                      const Strided& scale, Rows<float> to, Index rows, Index columns);
  /// Each row of `lines` becomes one of `results`, which are written in whole vectors. An index is
  /// given as a float, and is not finite for a line that holds a NaN.
  void (*reduce_lines)(ReduceKind kind, const Strided& lines, Index count, Index length,
                       float* results);
  /// Writes four whole vectors at a time. Integers are given as floats.
  void (*draw)(const DrawArguments& arguments, float* values);

  // Winograd's transforms. `points` has one row for each of the 36 points, in whole vectors.

  /// Of `channels` channels, from `first_channel`, of each of a patch's 36 pixels.
  void (*transform_patch)(const void* const* pixels, DType type, Index first_channel,
                          Index channels, Rows<float> points);
  /// Of `count` weights from each of 9 rows, which are read in whole vectors.
  void (*transform_weights)(Floats taps, Index tap_stride, Index count, Rows<float> points);
  /// Back to the 16 rows of `pixels`, which are written in whole vectors.
  void (*transform_sums)(Rows<const float> points, Index filters, Rows<float> pixels);

  // The same along a line.

  /// Of `kLinePoints` pixels, null where they are padding, into a tile's place in the `patches` of
  /// `LineArguments`.
  void (*transform_line_patch)(const void* const* pixels, DType type, Index first_channel,
                               Index channels, float* points);
  void (*multiply_line)(const LineArguments& arguments);
  void (*transform_line_sums)(Rows<const float> points, Index filters, Rows<float> pixels);

  // These read and write whole vectors, so they work on scratch rows.

  /// `scale` may be null.
  void (*normalise)(float* row, Index count, const Norm& norm, const float* scale);
  void (*softmax)(float* row, Index count);
  /// Replaces `row` with `softmax(scale * row + mask)` times the number that it returns. `mask` may
  /// be null, and is not read past its end.
  float (*weigh_scores)(float* row, Index count, float scale, const float* mask);
  void (*divide_rows)(Rows<float> values, const float* divisors, Index rows, Index columns);
  /// One instruction that reads earlier results.
  void (*evaluate)(Opcode opcode, const float* left, const float* right, const float* condition,
                   float* result, Index count);
  /// Adds `weight * row` to `sums`.
  void (*add_weighted)(const float* row, float weight, float* sums, Index count);
};

// NOLINTBEGIN(bugprone-dynamic-static-initializers): their definitions are constinit.
extern const Kernels kPortableKernels;
#ifdef __x86_64__
extern const Kernels kAvx2Kernels;
extern const Kernels kAvx512Kernels;
#elif defined(__aarch64__)
extern const Kernels kNeonKernels;
extern const Kernels kNeonBf16Kernels;
extern const Bf16Products kNeonBf16Products;
#endif
// NOLINTEND(bugprone-dynamic-static-initializers)

}  // namespace actuon::cpu
