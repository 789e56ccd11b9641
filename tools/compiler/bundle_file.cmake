actuon_host_library(actuon_bundle_file
  SOURCES ${CMAKE_CURRENT_LIST_DIR}/bundle_encoding.cpp ${CMAKE_CURRENT_LIST_DIR}/bundle_file.cpp
  LINKS actuon_core)
target_link_libraries(actuon_bundle_file PRIVATE actuon_bundle_schema)
