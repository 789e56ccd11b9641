actuon_host_library(actuon_cuda_cases
  SOURCES
    cases/attention.cpp
    cases/cases.cpp
    cases/gemm.cpp
    cases/libraries.cpp
    cases/plain.cpp
    cases/streaming.cpp
  LINKS actuon_conformance)
target_compile_options(actuon_cuda_cases PRIVATE -O0)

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
  SOURCES
    attention_test.cpp
    conformance_test.cpp
    executor_test.cpp
    failures_test.cpp
    graph_test.cpp
    gemm_test.cpp
    layout_test.cpp
    plain_test.cpp
    streaming_test.cpp
    support.cpp
  LINKS actuon_cuda_cases actuon_cuda actuon_vgpu
  ENVIRONMENT ACTUON_VGPU_DEVICE=orin)
actuon_on_virtual_devices(cuda_test rules thor)
set(fatbins ${CMAKE_CURRENT_BINARY_DIR}/fatbins.txt)
file(GENERATE OUTPUT ${fatbins} CONTENT "$<JOIN:$<TARGET_PROPERTY:actuon_cuda,ACTUON_FATBINS>,\n>")
target_compile_definitions(cuda_test PRIVATE ACTUON_FATBIN_LIST="${fatbins}")

# One device for each PTX that we ship.
foreach(device a100 h100)
  add_test(NAME cuda_candidates_${device} COMMAND cuda_test --test-suite=candidates --no-skip)
  set_tests_properties(cuda_candidates_${device} PROPERTIES
    ENVIRONMENT ACTUON_VGPU_DEVICE=${device} COST 100)
endforeach()

add_subdirectory(libraries)
