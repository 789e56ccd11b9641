#pragma once

#include <cuda.h>
#include <doctest/doctest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/vgpu/control.h"

#define REQUIRE_OK(call) REQUIRE((call) == CUDA_SUCCESS)

/// Checks a call's result, and that the fault's text holds `words`.
#define CHECK_FAULT(call, code, words)                            \
  do {                                                            \
    CHECK((call) == (code));                                      \
    const std::string fault = actuon_vgpu_last_fault();           \
    CHECK_MESSAGE(fault.find(words) != std::string::npos, fault); \
  } while (false)

namespace actuon::vgpu {

struct Shape {
  unsigned blocks = 1;
  unsigned threads = 1;
  unsigned shared_bytes = 0;
};

/// A fresh current context, with a non-blocking stream and the kernels of kernels.cu.
class Gpu {
 public:
  Gpu();
  ~Gpu();
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  /// Replaces the kernels by one called `test`, with `body` and a pointer `%out` from its argument.
  /// It has the registers %p, %h (16 bits), %r and %d (64 bits), each numbered 0 to 3.
  CUresult load_body(const std::string& body, const std::string& target = "sm_80");

  CUfunction function(const char* name);

  static CUdeviceptr allocate(std::size_t bytes);
  static CUdeviceptr upload(const void* data, std::size_t bytes);
  static CUdeviceptr zeros(std::size_t bytes);

  template <typename T>
  static CUdeviceptr upload(const std::vector<T>& values) {
    return upload(values.data(), values.size() * sizeof(T));
  }

  template <typename T>
  static std::vector<T> download(CUdeviceptr address, std::size_t count) {
    std::vector<T> values(count);
    REQUIRE_OK(cuMemcpyDtoH(values.data(), address, count * sizeof(T)));
    return values;
  }

  template <typename... Arguments>
  CUresult launch(CUstream on, const char* name, Shape shape, Arguments... arguments) {
    void* pointers[] = {&arguments...};
    return cuLaunchKernel(function(name), shape.blocks, 1, 1, shape.threads, 1, 1,
                          shape.shared_bytes, on, pointers, nullptr);
  }

  /// Launches and waits.
  template <typename... Arguments>
  CUresult run(const char* name, Shape shape, Arguments... arguments) {
    const CUresult launched = launch(stream, name, shape, arguments...);
    return launched != CUDA_SUCCESS ? launched : cuStreamSynchronize(stream);
  }

  CUcontext context = nullptr;
  CUstream stream = nullptr;

 private:
  CUmodule module_ = nullptr;
};

/// The fatbin that nvcc made of kernels.cu.
const std::string& kernels_image();

}  // namespace actuon::vgpu
