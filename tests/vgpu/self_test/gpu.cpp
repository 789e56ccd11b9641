#include "tests/vgpu/self_test/gpu.h"

#include <fstream>
#include <iterator>

extern "C" CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device);

namespace actuon::vgpu {

const std::string& kernels_image() {
  static const std::string image = [] {
    std::ifstream file(ACTUON_VGPU_KERNELS, std::ios::binary);
    return std::string(std::istreambuf_iterator<char>(file), {});
  }();
  return image;
}

Gpu::Gpu() {
  REQUIRE_OK(cuInit(0));
  REQUIRE_OK(cuCtxCreate_v2(&context, 0, 0));
  REQUIRE_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

Gpu::~Gpu() {
  cuCtxDestroy(context);
}

CUresult Gpu::load_body(const std::string& body, const std::string& target) {
  const std::string text =
      ".version 8.0\n.target " + target +
      "\n.address_size 64\n.visible .entry test(.param .u64 out) {\n"
      ".reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<4>; .reg .b64 %d<4>, %out;\n"
      "ld.param.u64 %out, [out];\n" +
      body + "\n}";
  return cuModuleLoadData(&module_, text.c_str());
}

CUfunction Gpu::function(const char* name) {
  if (module_ == nullptr) {
    REQUIRE_OK(cuModuleLoadData(&module_, kernels_image().data()));
  }
  CUfunction found = nullptr;
  REQUIRE_OK(cuModuleGetFunction(&found, module_, name));
  return found;
}

CUdeviceptr Gpu::allocate(std::size_t bytes) {
  CUdeviceptr address = 0;
  REQUIRE_OK(cuMemAlloc(&address, bytes));
  return address;
}

CUdeviceptr Gpu::upload(const void* data, std::size_t bytes) {
  const CUdeviceptr address = allocate(bytes);
  REQUIRE_OK(cuMemcpyHtoD(address, data, bytes));
  REQUIRE_OK(cuCtxSynchronize());
  return address;
}

CUdeviceptr Gpu::zeros(std::size_t bytes) {
  return upload(std::vector<char>(bytes));
}

}  // namespace actuon::vgpu
