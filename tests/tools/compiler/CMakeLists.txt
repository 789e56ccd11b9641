actuon_test(compiler_test
  SOURCES compiler_test.cpp fusion_passes_test.cpp hoisting_test.cpp removal_passes_test.cpp sketch.cpp
    transformer_passes_test.cpp decoder.cpp decoder_test.cpp types_test.cpp
    constants_test.cpp provenance_test.cpp
  LINKS actuon_compiler)
