if(NOT ACTUON_HAVE_CUDA)
  actuon_runtime_library(actuon_cuda SOURCES absent.cpp LINKS actuon_core)
  return()
endif()

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
actuon_cuda_architectures(architectures)
actuon_fatbin(${fatbin} kernels/kernels.cu ${architectures})

actuon_runtime_library(actuon_cuda
  SOURCES
    backend.cpp
    candidates.cpp
    device.cpp
    driver.cpp
    executor.cpp
    graph.cpp
    launch.cpp
    layout.cpp
    loaded_program.cpp
    module.cpp
    operands.cpp
    queue.cpp
  LINKS actuon_core)
target_include_directories(actuon_cuda SYSTEM PRIVATE ${ACTUON_CUDA_INCLUDE_DIR})
set_source_files_properties(module.cpp PROPERTIES
  OBJECT_DEPENDS ${fatbin} COMPILE_DEFINITIONS ACTUON_FATBIN_PATH="${fatbin}")
