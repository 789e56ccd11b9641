set(ACTUON_MIMALLOC AUTO CACHE STRING
  "Link mimalloc into the programs: ON, OFF, or AUTO (if its source can be had)")

# An object library, since nothing of ours refers to malloc by a name that only it defines.
add_library(actuon_heap OBJECT heap.cpp)
actuon_configure(actuon_heap)

# A sanitizer replaces malloc itself.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*(address|thread|leak|memory)")
  return()
endif()
target_sources(actuon_heap PRIVATE malloc.cpp)
target_compile_definitions(actuon_heap PRIVATE ACTUON_REPLACES_MALLOC)
if(ACTUON_MIMALLOC)
  actuon_mimalloc()
endif()
if(TARGET actuon_mimalloc)
  target_link_libraries(actuon_heap PRIVATE actuon_mimalloc)
  target_compile_definitions(actuon_heap PRIVATE ACTUON_MIMALLOC)
endif()
