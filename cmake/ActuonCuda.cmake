# Finds nvcc and cuda.h. Sets ACTUON_HAVE_CUDA, ACTUON_NVCC and ACTUON_CUDA_INCLUDE_DIR.

set(ACTUON_CUDA AUTO CACHE STRING "Build the CUDA backend: ON, OFF, or AUTO (if nvcc is found)")

set(ACTUON_HAVE_CUDA OFF)
if(ACTUON_CUDA)
  find_program(ACTUON_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
  if(ACTUON_NVCC)
    file(REAL_PATH ${ACTUON_NVCC} nvcc_path)
    cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
    find_path(ACTUON_CUDA_INCLUDE_DIR cuda.h HINTS ${nvcc_folder}/../include)
  endif()
  if(ACTUON_NVCC AND ACTUON_CUDA_INCLUDE_DIR)
    set(ACTUON_HAVE_CUDA ON)
  elseif(NOT ACTUON_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "ACTUON_CUDA is ON, but nvcc or cuda.h was not found; set CUDA_HOME")
  endif()
endif()
