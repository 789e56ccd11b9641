actuon_host_library(actuon_test_support
  SOURCES backend_harness.cpp program_builder.cpp
  LINKS actuon_core)
target_compile_options(actuon_test_support PRIVATE -O1)
