if(NOT ACTUON_HAVE_CUDA)
  actuon_host_library(actuon_tuning SOURCES absent.cpp agreement.cpp statistics.cpp
    LINKS actuon_cuda)
  return()
endif()

actuon_host_library(actuon_tuning
  SOURCES
    agreement.cpp
    contest.cpp
    race.cpp
    rig.cpp
    screening.cpp
    statistics.cpp
    stepping.cpp
    timeline.cpp
    timing.cpp
    tuner.cpp
  LINKS actuon_cuda)
target_include_directories(actuon_tuning SYSTEM PRIVATE ${ACTUON_CUDA_INCLUDE_DIR})
