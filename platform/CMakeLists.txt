actuon_runtime_library(actuon_platform
  SOURCES
    status.cpp
  LINKS Threads::Threads ${CMAKE_DL_LIBS})
