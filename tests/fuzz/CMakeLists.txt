set(fuzzers bundle episode recording settings tokenizer)
list(TRANSFORM fuzzers APPEND _target.cpp OUTPUT_VARIABLE targets)

# The program's own sources, and not its libraries, which would bring all of it into a fuzzer.
set(borrowed tools/cli/episode.cpp tools/cli/observation.cpp tools/cli/safetensors.cpp)
if(NOT ACTUON_HAVE_CUDA)
  list(APPEND borrowed backends/cuda/layout.cpp backends/cuda/steps.cpp)
endif()
list(TRANSFORM borrowed PREPEND ${PROJECT_SOURCE_DIR}/)

set(harness bundle/draft.cpp bundle/mutation.cpp bundle/random_step.cpp bundle/sections.cpp
  bundle/seeds.cpp robot.cpp support.cpp ${targets})
actuon_host_library(actuon_fuzz_targets
  SOURCES ${harness} ${borrowed}
  LINKS actuon_bundle_file actuon_cpu actuon_cuda actuon_reference actuon_settings
        nlohmann_json::nlohmann_json)

if(NOT ACTUON_FUZZ)
  target_compile_options(actuon_fuzz_targets PRIVATE -O0)
  actuon_test(fuzz_test SOURCES fuzz_test.cpp readers_test.cpp LINKS actuon_fuzz_targets)
  target_compile_definitions(fuzz_test PRIVATE
    ACTUON_FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/findings")
  # Only libFuzzer can link it.
  actuon_host_library(actuon_fuzz_entry SOURCES entry.cpp)
  target_compile_definitions(actuon_fuzz_entry PRIVATE ACTUON_FUZZ_TARGET=bundle_target)
  return()
endif()

# What the harness does must not count as coverage.
set_source_files_properties(${harness} entry.cpp PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
target_compile_options(actuon_bundle_file PRIVATE -fno-sanitize=all)

add_custom_target(fuzzers)
foreach(fuzzer ${fuzzers})
  add_executable(fuzz_${fuzzer} entry.cpp)
  actuon_configure(fuzz_${fuzzer})
  target_compile_definitions(fuzz_${fuzzer} PRIVATE ACTUON_FUZZ_TARGET=${fuzzer}_target)
  target_link_libraries(fuzz_${fuzzer} PRIVATE actuon_fuzz_targets -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${fuzzer})
endforeach()
