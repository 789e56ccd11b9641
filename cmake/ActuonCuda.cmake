# Finds nvcc and cuda.h, and builds fatbins. Sets ACTUON_HAVE_CUDA, ACTUON_NVCC and
# ACTUON_CUDA_INCLUDE_DIR; and ACTUON_CUBLASLT_INCLUDE_DIR and ACTUON_CUDNN_INCLUDE_DIR, where those
# libraries' headers are found.

set(ACTUON_CUDA AUTO CACHE STRING "Build the CUDA backend: ON, OFF, or AUTO (if nvcc is found)")

set(ACTUON_CUDA_MAJOR "" CACHE STRING "The major version that nvcc must have; empty for any")
set(ACTUON_NVCC_HOST_COMPILER "" CACHE FILEPATH "The compiler that nvcc preprocesses with")
option(ACTUON_CUDA_COMPRESS "Compress the embedded PTX and cubins" OFF)

# A cubin runs only on a driver of its toolkit's major version or a later one.
function(actuon_check_nvcc)
  execute_process(COMMAND ${ACTUON_NVCC} --version OUTPUT_VARIABLE banner)
  if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)")
    message(FATAL_ERROR "ACTUON_NVCC: '${ACTUON_NVCC} --version' does not name a release")
  endif()
  set(version ${CMAKE_MATCH_1})
  if(ACTUON_CUDA_MAJOR AND NOT version MATCHES "^${ACTUON_CUDA_MAJOR}\\.")
    message(FATAL_ERROR "The board needs kernels from CUDA ${ACTUON_CUDA_MAJOR}, but "
      "${ACTUON_NVCC} is ${version}; set ACTUON_NVCC, or ACTUON_CUDA_MAJOR for another JetPack")
  endif()
  # NVIDIA's defect 6111901. It is in the machine code, so the virtual GPU cannot show it.
  string(REGEX MATCH "V([0-9.]+)" patch "${banner}")
  set(patch ${CMAKE_MATCH_1})
  if(patch VERSION_GREATER_EQUAL 12.8 AND patch VERSION_LESS 13.2.86)
    message(NOTICE "nvcc ${patch} can miscompile nested branches. For a robot, set ACTUON_NVCC to "
      "12.6, or to 13.2 Update 2 or later.")
  endif()
  set(ACTUON_NVCC_VERSION ${version} PARENT_SCOPE)
endfunction()

set(ACTUON_HAVE_CUDA OFF)
if(ACTUON_CUDA)
  find_program(ACTUON_NVCC nvcc HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
  if(ACTUON_NVCC)
    actuon_check_nvcc()
    file(REAL_PATH ${ACTUON_NVCC} nvcc_path)
    cmake_path(GET nvcc_path PARENT_PATH nvcc_folder)
    # The headers serve any processor. A cross-compiler must not see the build machine's others.
    set(hints HINTS ${nvcc_folder}/../include
      ${nvcc_folder}/../targets/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux/include)
    if(CMAKE_CROSSCOMPILING)
      list(APPEND hints NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
    endif()
    find_path(ACTUON_CUDA_INCLUDE_DIR cuda.h ${hints})
  endif()
  if(ACTUON_NVCC AND ACTUON_CUDA_INCLUDE_DIR)
    set(ACTUON_HAVE_CUDA ON)
    find_path(ACTUON_CUBLASLT_INCLUDE_DIR cublasLt.h HINTS ${ACTUON_CUDA_INCLUDE_DIR} ${hints})
    find_path(ACTUON_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${ACTUON_CUDA_INCLUDE_DIR} ${hints})
    if(ACTUON_CUDNN_INCLUDE_DIR)
      file(STRINGS ${ACTUON_CUDNN_INCLUDE_DIR}/cudnn_version.h too_old REGEX "CUDNN_MINOR [0-2]$")
      if(too_old)
        message(STATUS "cuDNN is left out: its header is older than 9.3")
        set(ACTUON_CUDNN_INCLUDE_DIR "")
      endif()
    endif()
  elseif(NOT ACTUON_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "ACTUON_CUDA is ON, but nvcc or cuda.h was not found; set CUDA_HOME")
  endif()
endif()

set(ACTUON_CUDA_ARCHITECTURES "" CACHE STRING
  "GPU architectures, such as 87;90. Default: a Jetson's own, or else all that we support")

# actuon_jetson_architecture(RESULT FILE): that of the Jetson whose device tree FILE names the
# board, or nothing.
function(actuon_jetson_architecture result file)
  set(${result} "" PARENT_SCOPE)
  if(EXISTS ${file})
    file(STRINGS ${file} names)
    if("nvidia,tegra234" IN_LIST names)
      set(${result} 87 PARENT_SCOPE)
    elseif("nvidia,tegra264" IN_LIST names)
      set(${result} 110 PARENT_SCOPE)
    endif()
  endif()
endfunction()

# actuon_cuda_architectures(RESULT): the architectures to build for.
function(actuon_cuda_architectures result)
  set(architectures ${ACTUON_CUDA_ARCHITECTURES})
  if(NOT architectures)
    actuon_jetson_architecture(architectures /proc/device-tree/compatible)
  endif()
  if(NOT architectures)
    set(architectures 80 87 90)
    execute_process(COMMAND ${ACTUON_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
    foreach(newer 100 110 120)
      if(known MATCHES "sm_${newer}")
        list(APPEND architectures ${newer})
      endif()
    endforeach()
  endif()
  foreach(architecture ${architectures})
    if(NOT architecture MATCHES "^[0-9]+$" OR architecture LESS 80)
      message(FATAL_ERROR
        "ACTUON_CUDA_ARCHITECTURES: expected numbers from 80 up, got '${architecture}'")
    endif()
  endforeach()
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()

# actuon_fatbin(OUTPUT SOURCE ARCHITECTURES...): a cubin for each architecture, and the PTX that
# they were assembled from, which a driver compiles for any later one.
#
# There are two PTXs: compute_90's, which has programmatic dependent launch, and compute_80's. That
# avoids nvcc 13.0's front end for sm_100 and later, which can miscompile a double-buffered GEMM.
# The architecture 90a is for Hopper's own instructions, which no later GPU has.
function(actuon_fatbin output source)
  set(codes_80 "")
  set(codes_90 "")
  set(codes_90a "")
  foreach(architecture ${ARGN})
    if(architecture STREQUAL 90a)
      set(codes_90a ,sm_90a)
    elseif(architecture LESS 90)
      string(APPEND codes_80 ,sm_${architecture})
    else()
      string(APPEND codes_90 ,sm_${architecture})
    endif()
  endforeach()
  set(targets "")
  foreach(ptx 80 90 90a)
    if(codes_${ptx})
      list(APPEND targets "-gencode=arch=compute_${ptx},code=[compute_${ptx}${codes_${ptx}}]")
    endif()
  endforeach()
  # The virtual GPU reads code that is plain or in LZ4, which was nvcc's only method before 12.8.
  set(options --no-compress)
  if(ACTUON_CUDA_COMPRESS AND ACTUON_NVCC_VERSION VERSION_LESS 12.8)
    set(options -Xfatbin=-compress-all)
  elseif(ACTUON_CUDA_COMPRESS)
    set(options -Xfatbin=-compress-all --compress-mode=speed)
  endif()
  if(ACTUON_NVCC_HOST_COMPILER)
    list(APPEND options -ccbin ${ACTUON_NVCC_HOST_COMPILER})
  endif()
  add_custom_command(OUTPUT ${output} DEPENDS ${source} DEPFILE ${output}.d VERBATIM
    COMMENT "Building the CUDA kernels of ${source}"
    COMMAND ${ACTUON_NVCC} -fatbin ${options} ${targets}
            -std=c++20 --expt-relaxed-constexpr -fmad=false -I${PROJECT_SOURCE_DIR}
            -Xptxas=-warn-spills,-warn-lmem-usage$<$<BOOL:${ACTUON_WERROR}>:,-Werror>
            -MD -MF ${output}.d
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output})
endfunction()

# actuon_kernel_module(TARGET NAME SOURCE [ARCHITECTURES...]): builds SOURCE for those or else for
# every architecture, and embeds it in TARGET as `extern "C" const unsigned char
# actuon_fatbin_NAME[]`. The target's property ACTUON_FATBINS lists the files.
function(actuon_kernel_module target name source)
  set(symbol actuon_fatbin_${name})
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${name}.fatbin)
  set(architectures ${ARGN})
  if(NOT architectures)
    actuon_cuda_architectures(architectures)
  endif()
  actuon_fatbin(${fatbin} ${source} ${architectures})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fatbin.cpp.in ${fatbin}.cpp @ONLY)
  set_source_files_properties(${fatbin}.cpp PROPERTIES OBJECT_DEPENDS ${fatbin})
  target_sources(${target} PRIVATE ${fatbin}.cpp)
  set_property(TARGET ${target} APPEND PROPERTY ACTUON_FATBINS ${fatbin})
endfunction()
