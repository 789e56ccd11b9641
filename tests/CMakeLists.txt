# The other tests need neither the instruments nor the time that they take to build.
if(ACTUON_FUZZ)
  add_subdirectory(fuzz)
  return()
endif()

actuon_host_library(actuon_test_main SOURCES main.cpp LINKS doctest::doctest)
target_compile_options(actuon_test_main PRIVATE -O0)
target_compile_definitions(actuon_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

foreach(part support vgpu platform core core/control backends/conformance backends/reference
        backends/cpu backends/cuda tools/compiler tools/examples tools/tuning tools/cli tools/kit
        tools/planted fuzz)
  add_subdirectory(${part})
endforeach()
