target_sources(actuon_cuda PRIVATE
  gemm/access.cpp
  gemm/estimate.cpp
  gemm/kernels.cpp
  gemm/partial_sums.cpp
  gemm/provider.cpp
  gemm/tensor_map.cpp)
foreach(module f16 bf16 f32 tf32 int8 partial_sums)
  actuon_kernel_module(actuon_cuda gemm_${module} gemm/${module}.cu)
endforeach()

actuon_cuda_architectures(architectures)
if(90 IN_LIST architectures)
  foreach(module f16_warpgroups bf16_warpgroups)
    actuon_kernel_module(actuon_cuda gemm_${module} gemm/${module}.cu 90a)
  endforeach()
  set_source_files_properties(gemm/kernels.cpp PROPERTIES COMPILE_DEFINITIONS ACTUON_HAVE_WARPGROUPS)
endif()
