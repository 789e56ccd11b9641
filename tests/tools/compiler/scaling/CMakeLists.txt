# The compiler once more, with a call to `work_counter.cpp` in each basic block.
get_target_property(sources actuon_compiler SOURCES)
get_target_property(libraries actuon_compiler LINK_LIBRARIES)
list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/tools/compiler/)
add_library(actuon_counted_compiler OBJECT ${sources})
actuon_configure(actuon_counted_compiler)
target_compile_options(actuon_counted_compiler PRIVATE -O1 -fno-rtti -fsanitize-coverage=trace-pc)
target_link_libraries(actuon_counted_compiler PRIVATE ${libraries})
set_target_properties(actuon_counted_compiler PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

actuon_test(compiler_scaling_test
  SOURCES policy_shapes.cpp scaling_test.cpp work_counter.cpp
  LINKS actuon_counted_compiler actuon_sketch)
set_source_files_properties(work_counter.cpp PROPERTIES COMPILE_OPTIONS -O2)
