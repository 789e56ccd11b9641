actuon_host_library(actuon_sketch
  SOURCES decoder.cpp sketch.cpp
  LINKS actuon_compiler actuon_test_main)
target_compile_options(actuon_sketch PRIVATE -O0)

actuon_test(compiler_test
  SOURCES compiler_test.cpp fusion_passes_test.cpp hoisting_test.cpp removal_passes_test.cpp
    transformer_passes_test.cpp decoder_test.cpp types_test.cpp
    constants_test.cpp provenance_test.cpp
  LINKS actuon_sketch)

add_subdirectory(properties)
add_subdirectory(scaling)
