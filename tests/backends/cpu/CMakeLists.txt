actuon_test(cpu_test
  SOURCES backend_test.cpp cases.cpp conformance_test.cpp thread_pool_test.cpp
  LINKS actuon_conformance actuon_cpu)

add_test(NAME cpu_symbols COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM}
  -DLIBRARY=$<TARGET_FILE:actuon_cpu> -P ${CMAKE_CURRENT_SOURCE_DIR}/check_symbols.cmake)
