target_sources(actuon_cuda PRIVATE
  gemm/access.cpp
  gemm/estimate.cpp
  gemm/kernels.cpp
  gemm/partial_sums.cpp
  gemm/provider.cpp)
foreach(module f16 bf16 f32 tf32 int8 partial_sums)
  actuon_kernel_module(actuon_cuda gemm_${module} gemm/${module}.cu)
endforeach()
