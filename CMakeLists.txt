cmake_minimum_required(VERSION 3.22)
project(Actuon VERSION 0.2.0 LANGUAGES C CXX)

option(ACTUON_TOOLS "Build the compiler and the actuon program" ${PROJECT_IS_TOP_LEVEL})
option(ACTUON_TESTS "Build the tests and the virtual GPU" OFF)
option(ACTUON_FUZZ "Build the fuzzers, and everything under sanitizers; needs Clang" OFF)
option(ACTUON_PYTHON "Build the Python extension modules" OFF)
option(ACTUON_STATIC_LIBSTDCXX "Link the C++ library into the programs and the SDK" OFF)
option(ACTUON_WERROR "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(ActuonTargets)
include(ActuonDownloads)
include(ActuonDependencies)
include(ActuonSources)
include(ActuonCuda)
if(ACTUON_FUZZ)
  include(ActuonFuzz)
endif()

if((ACTUON_TESTS OR ACTUON_PYTHON) AND NOT ACTUON_TOOLS)
  message(FATAL_ERROR "ACTUON_TESTS and ACTUON_PYTHON need ACTUON_TOOLS")
endif()

foreach(part platform core backends/reference backends/cpu backends/cuda)
  add_subdirectory(${part})
endforeach()

# The names that find_package(Actuon) gives.
foreach(part core cpu cuda reference settings)
  add_library(Actuon::${part} ALIAS actuon_${part})
endforeach()

if(ACTUON_TOOLS)
  set(tools heap compiler examples tuning cli kit)
  if(SKBUILD) # A source distribution has only what a wheel needs.
    set(tools heap compiler examples/arm tuning cli)
  endif()
  foreach(tool ${tools})
    add_subdirectory(tools/${tool})
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  include(ActuonSdk)
endif()

if(ACTUON_PYTHON)
  add_subdirectory(tools/python)
endif()

if(ACTUON_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
