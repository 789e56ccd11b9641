if(NOT ACTUON_HAVE_CUDA)
  message(STATUS "The virtual GPU and its tests are left out: they need nvcc and cuda.h")
  return()
endif()

set(driver_sources
  driver/allocations.cpp driver/capture.cpp driver/contexts.cpp driver/control.cpp
  driver/copies.cpp driver/device.cpp driver/driver.cpp driver/error_names.cpp driver/graphs.cpp
  driver/host_kernels.cpp driver/libraries.cpp driver/modules.cpp driver/queue.cpp
  driver/replay.cpp driver/streams.cpp driver/tensor_maps.cpp error.cpp)
set(ptx_sources
  ptx/body.cpp ptx/decoder.cpp ptx/fatbin.cpp ptx/layout.cpp ptx/module.cpp ptx/slots.cpp
  ptx/symbols.cpp ptx/tokens.cpp)
set(interpreter_sources
  machine/access.cpp machine/async_proxy.cpp machine/block.cpp machine/global_memory.cpp
  machine/predecessors.cpp machine/registers.cpp machine/shared_memory.cpp machine/warp.cpp
  instructions/bits.cpp instructions/compare.cpp instructions/control.cpp instructions/convert.cpp
  instructions/exchange.cpp instructions/floats.cpp instructions/halves.cpp
  instructions/integer.cpp instructions/matrices.cpp instructions/memory.cpp instructions/move.cpp
  instructions/overlap.cpp instructions/table.cpp instructions/tensor_copy.cpp
  instructions/warpgroup.cpp)

# The interpreter is optimised in every kind of build. The driver is not worth the compile time.
set_source_files_properties(${interpreter_sources} PROPERTIES COMPILE_OPTIONS -O3)
set_source_files_properties(${ptx_sources} PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(${driver_sources} PROPERTIES COMPILE_OPTIONS -O0)

add_library(actuon_vgpu SHARED ${driver_sources} ${ptx_sources} ${interpreter_sources})
actuon_configure(actuon_vgpu)
target_include_directories(actuon_vgpu SYSTEM PUBLIC ${ACTUON_CUDA_INCLUDE_DIR})
target_compile_options(actuon_vgpu PRIVATE -fwrapv -fno-strict-aliasing -fno-math-errno)
target_link_libraries(actuon_vgpu PRIVATE Threads::Threads)
if(ACTUON_CUDA_COMPRESS)
  actuon_lz4()
  target_link_libraries(actuon_vgpu PRIVATE actuon_lz4)
  set_source_files_properties(ptx/fatbin.cpp PROPERTIES COMPILE_DEFINITIONS ACTUON_HAVE_LZ4)
endif()
# It stays loaded after dlclose, so that its counters outlive the code under test.
target_link_options(actuon_vgpu PRIVATE LINKER:-z,nodelete
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(actuon_vgpu PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/vgpu)

add_library(actuon_vgpu_library OBJECT error.cpp library/arithmetic.cpp library/call.cpp)
actuon_configure(actuon_vgpu_library)
target_include_directories(actuon_vgpu_library SYSTEM PUBLIC ${ACTUON_CUDA_INCLUDE_DIR})
target_compile_options(actuon_vgpu_library PRIVATE -O2)
target_link_libraries(actuon_vgpu_library PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(actuon_vgpu_library PROPERTIES POSITION_INDEPENDENT_CODE ON)

# actuon_stand_in(TARGET NAME VERSION INCLUDE_DIR HOT ... SOURCES ...): libNAME.so.VERSION beside
# the driver, which brings it along so that the real library is never found in its place.
function(actuon_stand_in target name version include_dir)
  cmake_parse_arguments(ARG "" "" "HOT;SOURCES" ${ARGN})
  set_source_files_properties(${ARG_HOT} PROPERTIES COMPILE_OPTIONS -O2)
  set_source_files_properties(${ARG_SOURCES} PROPERTIES COMPILE_OPTIONS -O0)
  add_library(${target} SHARED ${ARG_HOT} ${ARG_SOURCES})
  actuon_configure(${target})
  target_include_directories(${target} SYSTEM PUBLIC ${include_dir})
  target_link_libraries(${target} PRIVATE actuon_vgpu_library)
  target_link_options(${target} PRIVATE LINKER:-z,nodelete LINKER:--disable-new-dtags
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/vgpu BUILD_RPATH $ORIGIN)
  add_dependencies(actuon_vgpu ${target})
endfunction()

if(ACTUON_CUBLASLT_INCLUDE_DIR)
  file(STRINGS ${ACTUON_CUBLASLT_INCLUDE_DIR}/cublas_api.h major REGEX "define CUBLAS_VER_MAJOR")
  string(REGEX MATCH "[0-9]+" major "${major}")
  actuon_stand_in(actuon_vgpu_cublaslt cublasLt ${major} ${ACTUON_CUBLASLT_INCLUDE_DIR}
    HOT cublaslt/matmul.cpp
    SOURCES cublaslt/algorithms.cpp cublaslt/descriptors.cpp cublaslt/library.cpp
            cublaslt/problem.cpp)
endif()

if(ACTUON_CUDNN_INCLUDE_DIR)
  actuon_stand_in(actuon_vgpu_cudnn cudnn 9 ${ACTUON_CUDNN_INCLUDE_DIR}
    HOT cudnn/compute.cpp
    SOURCES cudnn/attributes.cpp cudnn/descriptor.cpp cudnn/engines.cpp cudnn/execute.cpp
            cudnn/graph.cpp cudnn/library.cpp)
endif()

# actuon_on_virtual_devices(TEST SUITE DEVICES...): runs SUITE of a test that links the virtual GPU
# again on each of DEVICES, and its suite "no device" on none.
function(actuon_on_virtual_devices test suite)
  # Unlike the default RUNPATH, an RPATH wins over a real driver on LD_LIBRARY_PATH.
  target_link_options(${test} PRIVATE LINKER:--disable-new-dtags)
  foreach(device ${ARGN})
    add_test(NAME ${test}_${device} COMMAND ${test} --test-suite=${suite})
    set_tests_properties(${test}_${device} PROPERTIES ENVIRONMENT ACTUON_VGPU_DEVICE=${device})
  endforeach()
  add_test(NAME ${test}_none COMMAND ${test} "--test-suite=no device" --no-skip)
  set_tests_properties(${test}_none PROPERTIES ENVIRONMENT ACTUON_VGPU_DEVICE=none)
endfunction()

add_subdirectory(self_test)
