actuon_runtime_library(actuon_core
  SOURCES
    memory/arena.cpp
    memory/planner.cpp
    memory/precedence.cpp
    program/cost.cpp
    program/dependencies.cpp
    program/operators.cpp
    program/program.cpp
    program/schema.cpp
    program/tensor.cpp
    runtime/backend.cpp
  LINKS actuon_platform)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/settings/CMakeLists.txt)
  add_subdirectory(settings)
endif()
