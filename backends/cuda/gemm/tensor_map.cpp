#include "backends/cuda/gemm/tensor_map.h"

#include <algorithm>

namespace actuon::cuda::gemm {
namespace {

constexpr std::int64_t kElementBytes = 2;

bool is_shared(const View& factor) {
  return factor.shape[0] == 1 || factor.strides[0] == 0;
}

std::int64_t row_stride_of(const View& factor) {
  return factor.shape[1] > 1 ? factor.strides[1] : factor.shape[2];
}

std::int64_t batch_stride_of(const View& factor) {
  return is_shared(factor) ? factor.shape[1] * row_stride_of(factor) : factor.strides[0];
}

Status describe(const Driver& driver, const View& factor, void* data, int tile_rows,
                TensorMap& result) {
  const auto wide = [](std::int64_t count) { return static_cast<cuuint64_t>(count); };
  const cuuint64_t sizes[] = {wide(factor.shape[2]), wide(factor.shape[1]),
                              wide(is_shared(factor) ? 1 : factor.shape[0])};
  const cuuint64_t strides[] = {wide(row_stride_of(factor) * kElementBytes),
                                wide(batch_stride_of(factor) * kElementBytes)};
  const cuuint32_t box[] = {kStageRowBytes / kElementBytes, static_cast<cuuint32_t>(tile_rows), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUtensorMap map{};
  ACTUON_TRY(driver.encode_tensor_map(
      &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, std::size(sizes), data, sizes, strides, box, steps,
      CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  std::ranges::copy(map.opaque, result.opaque);
  return ok();
}

}  // namespace

bool can_map(const View& factor) {
  return row_stride_of(factor) >= factor.shape[2] &&
         batch_stride_of(factor) >= factor.shape[1] * row_stride_of(factor);
}

Status add_tensor_maps(const Driver& driver, const Step& step, const Tile& tile,
                       WarpgroupArguments& arguments) {
  if (driver.encode_tensor_map.unchecked == nullptr) {
    return unsupported("expected a driver with cuTensorMapEncodeTiled");
  }
  const View& left = step.inputs[0];
  const View& right = step.inputs[1];
  const GemmArguments& product = arguments.gemm.product;
  arguments.left_is_shared = is_shared(left);
  arguments.right_is_shared = is_shared(right);
  ACTUON_TRY(describe(driver, left, product.left.data, tile.rows, arguments.left));
  return describe(driver, right, product.right.data, tile.columns, arguments.right);
}

}  // namespace actuon::cuda::gemm
