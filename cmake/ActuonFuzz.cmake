# Instruments every target for libFuzzer, AddressSanitizer and UndefinedBehaviorSanitizer.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang" OR NOT ACTUON_TESTS)
  message(FATAL_ERROR "ACTUON_FUZZ needs Clang and ACTUON_TESTS; `./dev fuzz` sets both")
endif()

# The runtime has no RTTI, which the check of virtual calls needs.
set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_compile_options(${sanitizers} -fsanitize=fuzzer-no-link -gline-tables-only)
add_link_options(${sanitizers})
# An arena is one allocation to AddressSanitizer, so spans check their own bounds.
add_compile_definitions(_GLIBCXX_ASSERTIONS)
