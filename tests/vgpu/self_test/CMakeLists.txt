execute_process(COMMAND ${ACTUON_NVCC} --list-gpu-arch OUTPUT_VARIABLE known_architectures)
set(newest 90)
set(targets -gencode=arch=compute_80,code=[sm_80,compute_80]
  -gencode=arch=compute_90,code=[sm_90,compute_90])
if(known_architectures MATCHES compute_110)
  set(newest 110)
  list(APPEND targets -gencode=arch=compute_110,code=compute_110)
endif()

set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
add_custom_command(OUTPUT ${fatbin}
  COMMAND ${ACTUON_NVCC} -fatbin --no-compress -std=c++17 ${targets} -I${PROJECT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${fatbin}
  DEPENDS kernels.cu expressions.h pipelined_product.cuh
  VERBATIM)

actuon_test(vgpu_test
  SOURCES driver_test.cpp faults_test.cpp gpu.cpp graphs_test.cpp instructions_test.cpp
          kernels_test.cpp ordering_test.cpp tensor_test.cpp warpgroup_test.cpp ${fatbin}
  LINKS actuon_vgpu Threads::Threads
  ENVIRONMENT ACTUON_VGPU_DEVICE=h100)
target_compile_definitions(vgpu_test PRIVATE
  ACTUON_VGPU_KERNELS="${fatbin}" ACTUON_VGPU_NEWEST=${newest})
actuon_on_virtual_devices(vgpu_test kernels a100 orin thor)

if(TARGET actuon_vgpu_cublaslt)
  target_sources(vgpu_test PRIVATE cublaslt_test.cpp)
  target_link_libraries(vgpu_test PRIVATE actuon_vgpu_cublaslt)
endif()
if(TARGET actuon_vgpu_cudnn)
  target_sources(vgpu_test PRIVATE cudnn_test.cpp)
  target_link_libraries(vgpu_test PRIVATE actuon_vgpu_cudnn)
endif()
