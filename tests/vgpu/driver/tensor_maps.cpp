// Descriptions of tensors for the copy engine.

#include <cinttypes>
#include <cstring>

#include "tests/vgpu/driver/driver.h"
#include "tests/vgpu/machine/tensor_map.h"

using namespace actuon::vgpu;

namespace {

void check_layout(const TensorMap& map) {
  constexpr std::uint64_t kMostBoxRows = 256;
  if (map.address % kChunkBytes != 0 || map.box_rows == 0 || map.box_rows > kMostBoxRows) {
    fail(CUDA_ERROR_INVALID_VALUE,
         "expected an address aligned to 16 bytes and a box of 1 to 256 rows, got 0x%" PRIx64
         " and %" PRIu64,
         map.address, map.box_rows);
  }
  std::uint64_t stride = TensorMap::kElementBytes;
  for (std::size_t axis = 0; axis < map.strides.size(); ++axis) {
    const std::uint64_t least = stride * map.sizes[axis];
    stride = map.strides[axis];
    if (stride < least || stride % kChunkBytes != 0) {
      fail(CUDA_ERROR_INVALID_VALUE,
           "expected a stride of at least %" PRIu64 " bytes, in whole 16, got %" PRIu64, least,
           stride);
    }
  }
}

}  // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap* result, CUtensorMapDataType type, cuuint32_t rank,
                                void* address, const cuuint64_t* sizes, const cuuint64_t* strides,
                                const cuuint32_t* box, const cuuint32_t* steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*promotion*/,
                                CUtensorMapFloatOOBfill fill) {
  return call(__func__, [&] {
    current_context();
    if (type != CU_TENSOR_MAP_DATA_TYPE_UINT16 || rank != TensorMap::kRank ||
        box[0] * TensorMap::kElementBytes != kSwizzledRowBytes || box[2] != 1 ||
        steps[0] * steps[1] * steps[2] != 1 || interleave != CU_TENSOR_MAP_INTERLEAVE_NONE ||
        swizzle != CU_TENSOR_MAP_SWIZZLE_128B || fill != CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) {
      fail(CUDA_ERROR_NOT_SUPPORTED,
           "only three axes of uint16, in boxes of swizzled 128-byte rows, are implemented");
    }
    const TensorMap map{.address = reinterpret_cast<std::uint64_t>(address),
                        .sizes = {sizes[0], sizes[1], sizes[2]},
                        .strides = {strides[0], strides[1]},
                        .box_rows = box[1]};
    check_layout(map);
    *result = {};
    std::memcpy(result->opaque, &map, sizeof map);
  });
}
