actuon_runtime_library(actuon_platform
  SOURCES
    cpu_features.cpp
    file.cpp
    pages.cpp
    shared_library.cpp
    status.cpp
    thread.cpp
  LINKS Threads::Threads ${CMAKE_DL_LIBS})
