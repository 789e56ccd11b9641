// A step, with all that decides which kernels can compute it. None of it needs a device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/program/program.h"

namespace actuon::cuda {

/// Of every buffer and workspace. It is the driver's own, for allocations.
constexpr std::size_t kAlignment = 256;

/// What matters about a GPU.
struct Target {
  int architecture = 0;  ///< 87 for sm_87.
  int multiprocessors = 0;
  std::size_t block_shared_bytes = 0;  ///< The most that one block can ask for.
  std::size_t multiprocessor_shared_bytes = 0;
  std::size_t l2_bytes = 0;
};

struct Problem {
  const Step& step;
  std::span<const Buffer> buffers;
  const Target& target;
  /// What the step may use while it runs. It holds garbage at the start.
  std::size_t workspace_bytes = 0;
  /// Whether the factors of float32 products may be rounded to TF32.
  bool tf32 = false;

  const View& input(int slot) const { return step.inputs[slot]; }
  /// A constant is never written, so a kernel may read it while its predecessor still runs.
  bool is_constant(const View& view) const {
    return buffers[view.buffer].kind == BufferKind::Constant;
  }
};

/// Matmul, convolution and attention: the operators for tensor cores and libraries.
bool is_product(const Operator& op);

/// Whether the step is a matmul whose sums come in pairs.
bool is_paired(const Step& step);

/// Whether the step is a matmul with scales, whose right operand is bytes.
bool has_byte_weights(const Step& step);

/// The workspace of a step: enough to split a small sum many ways, and at most `limit`.
std::size_t workspace_for(const Step& step, std::size_t limit);

/// The largest power of two, up to `kAlignment`, that divides the first element's address.
std::size_t alignment_of(const View& view);

/// Whether the last axis is contiguous, and every row starts at a multiple of `bytes`.
bool has_aligned_rows(const View& view, std::size_t bytes);

/// A step's sums, as `batch` independent matrices whose elements each sum `depth` products.
struct Extent {
  std::int64_t batch = 1;
  std::int64_t rows = 1;
  std::int64_t columns = 1;
  std::int64_t depth = 1;

  std::int64_t tiles(int tile_rows, int tile_columns) const {
    return batch * divide_up(rows, tile_rows) * divide_up(columns, tile_columns);
  }
};

/// Of a matmul, whose columns are the right operand's; of a convolution, whose batch is its groups
/// and whose rows are its output pixels; or of attention, whose batch is all its heads and whose
/// depth is its keys.
Extent extent_of(const Step& step);

}  // namespace actuon::cuda
