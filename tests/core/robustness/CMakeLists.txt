actuon_test(robustness_test
  SOURCES exhaustion_test.cpp limits_test.cpp scaling_test.cpp shared_state_test.cpp
          source_test.cpp ../toy_bundle.cpp
  LINKS actuon_bundle_file actuon_bundle_schema actuon_cpu actuon_cuda actuon_reference
        actuon_test_support
  ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/vgpu)
target_compile_definitions(robustness_test PRIVATE
  ACTUON_HAVE_VIRTUAL_GPU=$<BOOL:${ACTUON_HAVE_CUDA}>)
target_link_options(robustness_test PRIVATE LINKER:--wrap=mmap,--wrap=pthread_create)
