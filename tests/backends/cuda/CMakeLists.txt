actuon_test(cuda_absent_test
  SOURCES unavailable_test.cpp ${PROJECT_SOURCE_DIR}/backends/cuda/absent.cpp
  LINKS actuon_test_support)
target_compile_definitions(cuda_absent_test PRIVATE ACTUON_EXPECTED_REASON="built without CUDA")

if(NOT ACTUON_HAVE_CUDA)
  message(STATUS "The CUDA backend's tests are left out: they need nvcc and cuda.h")
  return()
endif()

# An empty file hides whatever driver the machine has.
set(no_driver ${CMAKE_CURRENT_BINARY_DIR}/no_driver)
file(WRITE ${no_driver}/libcuda.so.1 "")
actuon_test(cuda_no_driver_test
  SOURCES unavailable_test.cpp
  LINKS actuon_cuda actuon_test_support
  ENVIRONMENT LD_LIBRARY_PATH=${no_driver})
target_compile_definitions(cuda_no_driver_test PRIVATE
  ACTUON_EXPECTED_REASON="no usable CUDA driver")

actuon_test(cuda_test
  SOURCES executor_test.cpp failures_test.cpp kernels_test.cpp support.cpp
  LINKS actuon_conformance actuon_cuda actuon_vgpu
  ENVIRONMENT ACTUON_VGPU_DEVICE=orin)
actuon_on_virtual_devices(cuda_test conformance h100 a100 thor)
