#include "backends/cuda/cublaslt/product.h"

#include <algorithm>

#include "backends/cuda/operands.h"

namespace actuon::cuda::cublaslt {
namespace {

/// Each has the axes that a matmul's has. Without a residual, the output stands in for it.
struct Views {
  View output;
  View residual;
  View left;
  View right;
};

/// A bias has the output's type in cuBLASLt. Its ReLU makes no promise about NaN, nor its GELU
/// about accuracy.
bool has_identical_epilogue(const Problem& problem) {
  const Epilogue& epilogue = *epilogue_of(problem.step.op);
  const View& bias = problem.input(Epilogue::kBias);
  const View& residual = problem.input(Epilogue::kResidual);
  const DType result = epilogue.result;
  return epilogue.first == Activation::None && epilogue.last == Activation::None &&
         !problem.input(Epilogue::kGate).present() &&
         (result == DType::F32 || result == problem.input(0).type) &&
         (!bias.present() || (result == DType::F32 && bias.dense())) &&
         (!residual.present() || residual.type == result);
}

/// A convolution with one tap is a matmul, if two axes are enough for its pixels.
std::optional<Views> as_matmul(const Convolution& convolution, Views views) {
  const Window& window = convolution.window;
  const Dims& filter = views.right.shape;
  if (convolution.groups != 1 || filter[1] * filter[2] * filter[3] != 1 ||
      window.pad_before != Window::Axes{} || window.pad_after != Window::Axes{}) {
    return std::nullopt;
  }
  for (int axis = 0; axis < 3; ++axis) {
    views.left.shape[1 + axis] = views.output.shape[1 + axis];
    views.left.strides[1 + axis] *= window.stride[axis];
  }
  View pixels[] = {views.output, views.residual, views.left};
  for (View& view : pixels) {
    view.shape.rank = view.strides.rank = 4;
  }
  merge_axes(pixels);
  constexpr int kRows = kMaxRank - 1;
  constexpr int kBatch = kMaxRank - 2;
  if (pixels[0].shape[kBatch - 1] != 1) {
    return std::nullopt;
  }
  const auto matrices = [](const View& merged, View view) {
    view.shape = {merged.shape[kBatch], merged.shape[kRows], view.shape[4]};
    view.strides = {merged.strides[kBatch], merged.strides[kRows], view.strides[4]};
    return view;
  };
  View right = views.right;
  right.shape = {pixels[0].shape[kBatch], filter[0], filter[4]};
  right.strides = {0, right.strides[0], right.strides[4]};
  return Views{matrices(pixels[0], views.output), matrices(pixels[1], views.residual),
               matrices(pixels[2], views.left), right};
}

/// Empty unless the axis `inner`, which is 1 or 2, is contiguous and its runs do not overlap.
std::optional<Matrix> matrix_of(const View& view, int inner, bool transposed) {
  const int outer = 3 - inner;
  Matrix matrix{.type = view.type,
                .rows = view.shape[inner],
                .columns = view.shape[outer],
                .column_stride = view.shape[outer] > 1 ? view.strides[outer] : view.shape[inner],
                .batch_stride = view.shape[0] > 1 ? view.strides[0] : 0,
                .transposed = transposed};
  if ((matrix.rows > 1 && view.strides[inner] != 1) || matrix.column_stride < matrix.rows) {
    return std::nullopt;
  }
  const std::size_t bits =
      alignment_of(view) | (matrix.column_stride | matrix.batch_stride) * size_of(view.type);
  matrix.alignment = static_cast<std::uint32_t>(bits & -bits);
  return matrix;
}

/// A factor may be stored either way round.
std::optional<Matrix> factor_of(const View& view, bool transposed_by_depth) {
  const std::optional<Matrix> by_depth = matrix_of(view, 2, transposed_by_depth);
  return by_depth ? by_depth : matrix_of(view, 1, !transposed_by_depth);
}

std::optional<Product> product_of(const LibraryTask& task) {
  const View residual = task.input(Epilogue::kResidual);
  std::optional<Views> views = Views{task.output(), residual.present() ? residual : task.output(),
                                     task.input(Matmul::kLeft), task.input(Matmul::kRight)};
  if (const auto* convolution = std::get_if<Convolution>(&task.problem().step.op)) {
    views = as_matmul(*convolution, *views);
  }
  if (!views) {
    return std::nullopt;
  }
  const std::optional<Matrix> a = factor_of(views->right, true);
  const std::optional<Matrix> b = factor_of(views->left, false);
  const std::optional<Matrix> c = matrix_of(views->residual, 2, false);
  const std::optional<Matrix> d = matrix_of(views->output, 2, false);
  if (!a || !b || !c || !d) {
    return std::nullopt;
  }
  return Product{task, static_cast<std::int32_t>(views->output.shape[0]), *a, *b, *c, *d};
}

}  // namespace

std::optional<Product> product_of(const Problem& problem) {
  const Operator& op = problem.step.op;
  if (!std::holds_alternative<Matmul>(op) && !std::holds_alternative<Convolution>(op)) {
    return std::nullopt;
  }
  // The library multiplies no floats by bytes, and gives a result for each sum.
  if (has_byte_weights(problem.step) || is_paired(problem.step)) {
    return std::nullopt;
  }
  if (has_identical_epilogue(problem)) {
    if (std::optional<Product> whole = product_of(LibraryTask::whole(problem))) {
      return whole;
    }
  }
  const std::optional<LibraryTask> sums = LibraryTask::sums(problem);
  return sums ? product_of(*sums) : std::nullopt;
}

bool is_preferred(const Product& product) {
  constexpr std::int64_t kMostStreamedRows = 64;
  constexpr std::int64_t kFewestColumns = 64;
  constexpr std::uint32_t kFastAlignment = 16;
  // Below this a launch is mostly latency, which our kernels overlap and a library's do not.
  constexpr std::int64_t kFewestProducts = std::int64_t{1} << 27;
  // Storing and reloading a sum costs about what the library saves on this many of its products.
  constexpr std::int64_t kDepthWorthAPass = 2048;
  constexpr std::int64_t kProductsWorthALaunch = std::int64_t{1} << 31;

  const Problem& problem = product.task.problem();
  const Extent extent = extent_of(problem.step);
  const std::int64_t products = extent.batch * extent.rows * extent.columns * extent.depth;
  const bool suits = product.d.columns == extent.rows && extent.rows > kMostStreamedRows &&
                     extent.columns >= kFewestColumns && products >= kFewestProducts &&
                     std::min({product.a.alignment, product.b.alignment, product.c.alignment,
                               product.d.alignment}) >= kFastAlignment;
  // From Hopper to Thor, the library has tensor-core instructions that are faster than `mma.sync`.
  const int architecture = problem.target.architecture;
  const bool outruns_us =
      architecture >= 90 && architecture < 120 && (product.a.type != DType::F32 || problem.tf32);
  const bool repays_pass =
      outruns_us && extent.depth >= kDepthWorthAPass && products >= kProductsWorthALaunch;
  return suits && (product.task.is_whole() || repays_pass);
}

}  // namespace actuon::cuda::cublaslt
