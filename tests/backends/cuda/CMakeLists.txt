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
# Unlike the default RUNPATH, an RPATH wins over a real driver on LD_LIBRARY_PATH.
target_link_options(cuda_test PRIVATE LINKER:--disable-new-dtags)

foreach(device h100 a100 thor)
  add_test(NAME cuda_test_${device} COMMAND cuda_test --test-suite=conformance)
  set_tests_properties(cuda_test_${device} PROPERTIES ENVIRONMENT ACTUON_VGPU_DEVICE=${device})
endforeach()
add_test(NAME cuda_test_none COMMAND cuda_test "--test-suite=no device" --no-skip)
set_tests_properties(cuda_test_none PROPERTIES ENVIRONMENT ACTUON_VGPU_DEVICE=none)
