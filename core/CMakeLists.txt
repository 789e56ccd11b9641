actuon_runtime_library(actuon_core
  SOURCES
    memory/arena.cpp
  LINKS actuon_platform)
