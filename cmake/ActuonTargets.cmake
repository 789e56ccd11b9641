# The three kinds of target in this project, and the flags that each gets.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Include path and warnings, for every target of ours.
function(actuon_configure target)
  target_include_directories(${target} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/core/include>)
  # Contraction is off so that a result's bits do not depend on what the optimiser inlined.
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off
    -ffunction-sections -fdata-sections $<$<BOOL:${ACTUON_WERROR}>:-Werror>)
endfunction()

# actuon_runtime_library(NAME SOURCES ... [LINKS ...]): a library that firmware links.
function(actuon_runtime_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  actuon_configure(${name})
  target_compile_options(${name} PRIVATE
    $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -fno-threadsafe-statics>)
  target_link_libraries(${name} PUBLIC ${ARG_LINKS})
endfunction()

# actuon_host_library(NAME SOURCES ... [LINKS ...]): tool code, which may use the heap.
function(actuon_host_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  actuon_configure(${name})
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
  target_link_libraries(${name} PUBLIC ${ARG_LINKS})
endfunction()

# actuon_test(NAME SOURCES ... [LINKS ...] [ARGS ...] [ENVIRONMENT ...]): a doctest program that
# CTest runs. Test code is not optimised, since it takes longer to compile than to run.
function(actuon_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS;ARGS;ENVIRONMENT" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  actuon_configure(${name})
  target_compile_options(${name} PRIVATE -O0 $<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>)
  target_link_libraries(${name} PRIVATE actuon_test_main ${ARG_LINKS})
  add_test(NAME ${name} COMMAND ${name} ${ARG_ARGS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARG_ENVIRONMENT}" SKIP_RETURN_CODE 77)
endfunction()
