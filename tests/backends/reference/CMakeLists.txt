actuon_test(reference_test SOURCES random_test.cpp reference_test.cpp LINKS actuon_conformance)

# What the reference computes, for the tests that compare it with PyTorch and with TOSA.
actuon_host_library(reference_printing SOURCES printing.cpp LINKS actuon_core)
target_compile_options(reference_printing PRIVATE -O0)
foreach(subject cases policy)
  add_executable(reference_dump_${subject} dump_${subject}.cpp)
  actuon_configure(reference_dump_${subject})
  target_compile_options(reference_dump_${subject} PRIVATE -O0 -fno-rtti)
endforeach()
target_link_libraries(reference_dump_cases PRIVATE reference_printing actuon_conformance)
target_link_libraries(reference_dump_policy PRIVATE
  reference_printing actuon_reference actuon_test_support)
