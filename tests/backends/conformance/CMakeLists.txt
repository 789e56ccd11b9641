set(cases
  cases/attention.cpp
  cases/cases.cpp
  cases/choices.cpp
  cases/elementwise.cpp
  cases/gather.cpp
  cases/group_norm.cpp
  cases/matmul.cpp
  cases/matmul_forms.cpp
  cases/programs.cpp
  cases/random.cpp
  cases/reduce.cpp
  cases/resize.cpp
  cases/rounding.cpp
  cases/rows.cpp
  cases/scatter.cpp
  cases/sliding_window.cpp)
actuon_host_library(actuon_conformance
  SOURCES case_builder.cpp comparison.cpp suite.cpp tolerance.cpp ${cases}
  LINKS actuon_reference actuon_test_support)
target_compile_options(actuon_conformance PRIVATE -O1)
# These hold no loop over elements, and would take longer to optimise than to run.
set_source_files_properties(${cases} main.cpp workers.cpp PROPERTIES COMPILE_OPTIONS -O0)

actuon_test(conformance_suite_test SOURCES suite_test.cpp LINKS actuon_conformance)

add_executable(actuon-conformance main.cpp workers.cpp)
actuon_configure(actuon-conformance)
target_compile_options(actuon-conformance PRIVATE -fno-rtti)
target_link_libraries(actuon-conformance PRIVATE
  actuon_cuda_cases actuon_cpu actuon_cuda CLI11::CLI11 nlohmann_json::nlohmann_json
  Threads::Threads)
