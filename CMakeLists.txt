cmake_minimum_required(VERSION 3.22)
project(Actuon VERSION 0.1.0 LANGUAGES C CXX)

option(ACTUON_TOOLS "Build the compiler and the actuon program" ${PROJECT_IS_TOP_LEVEL})
option(ACTUON_TESTS "Build the tests and the virtual GPU" OFF)
option(ACTUON_PYTHON "Build the Python extension modules" OFF)
option(ACTUON_WERROR "Treat warnings as errors" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(ActuonTargets)
include(ActuonDependencies)
include(ActuonCuda)

if(ACTUON_TESTS)
  enable_testing()
endif()

foreach(part platform core backends/reference backends/cpu backends/cuda tools/compiler
        tools/examples tools/cli tools/kit tools/python tools/bench tests)
  if(EXISTS ${PROJECT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
include(tools/compiler/bundle_file.cmake)
