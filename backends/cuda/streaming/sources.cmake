target_sources(actuon_cuda PRIVATE streaming/provider.cpp streaming/schedule.cpp)
actuon_kernel_module(actuon_cuda streaming streaming/kernels.cu)
actuon_kernel_module(actuon_cuda streaming_int8 streaming/int8.cu)
