actuon_host_library(actuon_random_graphs
  SOURCES random_graph.cpp random_layers.cpp random_operands.cpp seeds.cpp trial.cpp
  LINKS actuon_sketch actuon_test_support)
target_compile_options(actuon_random_graphs PRIVATE -O1)

actuon_test(properties_test
  SOURCES cpu_test.cpp memory_plan_test.cpp passes_test.cpp sources_test.cpp
  LINKS actuon_random_graphs actuon_cpu)

if(ACTUON_HAVE_CUDA)
  actuon_test(properties_cuda_test
    SOURCES cuda_test.cpp
    LINKS actuon_random_graphs actuon_cuda actuon_vgpu
    ENVIRONMENT ACTUON_VGPU_DEVICE=h100)
  # Unlike the default RUNPATH, an RPATH wins over a real driver on LD_LIBRARY_PATH.
  target_link_options(properties_cuda_test PRIVATE LINKER:--disable-new-dtags)
endif()
