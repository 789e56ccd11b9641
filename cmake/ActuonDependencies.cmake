# Third-party libraries: an installed package first, and otherwise a pinned, hashed release. To
# build offline from an unpacked release, set FETCHCONTENT_SOURCE_DIR_<NAME>.
#
# Defines actuon_flatbuffers, ACTUON_FLATC, actuon_xxhash and tomlplusplus::tomlplusplus; with
# ACTUON_TOOLS, CLI11::CLI11 and nlohmann_json::nlohmann_json; with ACTUON_TESTS, doctest::doctest.
# Only headers are used, so none of them is needed at run time.

option(ACTUON_FETCH_DEPENDENCIES "Use the pinned releases even where a package is installed" OFF)

find_package(Threads REQUIRED)

# Unpacks a GitHub release without running its CMake files, and sets `source` to its folder.
function(actuon_fetch name repository tag sha256)
  message(NOTICE "Using the pinned release of ${name}, ${tag}")
  actuon_unpack(${name} ${sha256} https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz)
  if(NOT source)
    message(FATAL_ERROR "Actuon needs ${name} ${tag}: ${failure}. On Debian 12, Ubuntu 24.04 and "
      "later, this makes every download needless:\n  apt-get install flatbuffers-compiler "
      "libflatbuffers-dev libxxhash-dev libtomlplusplus-dev libcli11-dev nlohmann-json3-dev")
  endif()
  set(source ${source} PARENT_SCOPE)
endfunction()

# actuon_header_library(TARGET FOLDER HEADER). To a cross-compiler, a system's folder would also
# offer the wrong C library. It gets a folder that links to HEADER, or to HEADER's own folder.
function(actuon_header_library target folder header)
  if(CMAKE_CROSSCOMPILING AND EXISTS ${folder}/stdio.h)
    string(REGEX REPLACE "/.*" "" entry ${header})
    set(links ${PROJECT_BINARY_DIR}/_deps/include)
    file(MAKE_DIRECTORY ${links})
    file(CREATE_LINK ${folder}/${entry} ${links}/${entry} SYMBOLIC)
    set(folder ${links})
  endif()
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} SYSTEM INTERFACE ${folder})
endfunction()

# actuon_dependency(TARGET HEADER file [PACKAGE name version] RELEASE name repository tag sha256
#                   [INCLUDE folder]): a header-only library. With PACKAGE, the installed package's
# own CMake files define TARGET; without, and for a cross-compiler, finding HEADER is enough.
function(actuon_dependency target)
  cmake_parse_arguments(ARG "" "HEADER;INCLUDE" "PACKAGE;RELEASE" ${ARGN})
  if(NOT TARGET ${target} AND NOT ACTUON_FETCH_DEPENDENCIES)
    if(ARG_PACKAGE AND NOT CMAKE_CROSSCOMPILING)
      find_package(${ARG_PACKAGE} CONFIG QUIET)
    else()
      list(GET ARG_RELEASE 0 name)
      string(TOUPPER ${name}_INCLUDE_DIR folder)
      find_path(${folder} ${ARG_HEADER} NO_CMAKE_FIND_ROOT_PATH)
      if(${folder})
        actuon_header_library(${target} ${${folder}} ${ARG_HEADER})
      endif()
    endif()
  endif()
  if(NOT TARGET ${target})
    actuon_fetch(${ARG_RELEASE})
    actuon_header_library(${target} ${source}/${ARG_INCLUDE} ${ARG_HEADER})
  endif()
endfunction()

# Generated code compiles only against the headers of the flatc that wrote it, so the installed
# pair counts only if both have the same version. Sets `result` to that version, or to 0.
function(actuon_installed_flatbuffers_version result)
  set(${result} 0 PARENT_SCOPE)
  find_program(ACTUON_FLATC flatc)
  find_path(ACTUON_FLATBUFFERS_INCLUDE_DIR flatbuffers/base.h NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ACTUON_FLATC OR NOT ACTUON_FLATBUFFERS_INCLUDE_DIR)
    return()
  endif()
  execute_process(COMMAND ${ACTUON_FLATC} --version OUTPUT_VARIABLE banner)
  string(REGEX MATCH "[0-9.]+" flatc_version "${banner}")
  file(STRINGS ${ACTUON_FLATBUFFERS_INCLUDE_DIR}/flatbuffers/base.h definitions
    REGEX "^#define FLATBUFFERS_VERSION_(MAJOR|MINOR|REVISION) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${definitions}")
  list(JOIN numbers . header_version)
  if(flatc_version VERSION_EQUAL header_version)
    set(${result} ${header_version} PARENT_SCOPE)
  endif()
endfunction()

function(actuon_find_flatbuffers)
  actuon_installed_flatbuffers_version(installed)
  if(installed VERSION_GREATER_EQUAL 2.0.8 AND NOT ACTUON_FETCH_DEPENDENCIES)
    actuon_header_library(actuon_flatbuffers ${ACTUON_FLATBUFFERS_INCLUDE_DIR} flatbuffers/base.h)
    return()
  endif()
  actuon_fetch(flatbuffers google/flatbuffers v2.0.8
    f97965a727d26386afaefff950badef2db3ab6af9afe23ed6d94bfb65f95f37e)
  actuon_header_library(actuon_flatbuffers ${source}/include flatbuffers/base.h)

  if(CMAKE_CROSSCOMPILING)
    # A project of its own, so that the build machine's compiler builds it.
    include(ExternalProject)
    set(folder ${PROJECT_BINARY_DIR}/flatbuffers)
    ExternalProject_Add(flatc SOURCE_DIR ${source} BINARY_DIR ${folder} INSTALL_COMMAND ""
      CMAKE_ARGS -DCMAKE_CXX_FLAGS=-w -DFLATBUFFERS_BUILD_TESTS=OFF -DCMAKE_POLICY_VERSION_MINIMUM=3.5
      BUILD_COMMAND ${CMAKE_COMMAND} --build . --target flatc BUILD_BYPRODUCTS ${folder}/flatc)
    set(ACTUON_FLATC ${folder}/flatc PARENT_SCOPE)
    return()
  endif()

  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Lets the variables below override its options.
  foreach(option BUILD_FLATHASH BUILD_FLATLIB BUILD_TESTS INSTALL)
    set(FLATBUFFERS_${option} OFF)
  endforeach()
  add_subdirectory(${source} ${PROJECT_BINARY_DIR}/flatbuffers EXCLUDE_FROM_ALL)
  # It runs for a moment, and its own -Werror fails on compilers newer than it is.
  target_compile_options(flatc PRIVATE -O0 -w)
  set(ACTUON_FLATC flatc PARENT_SCOPE)
endfunction()

actuon_find_flatbuffers()

actuon_dependency(actuon_xxhash HEADER xxhash.h
  RELEASE xxhash Cyan4973/xxHash v0.8.2
  baee0c6afd4f03165de7a4e67988d16f0f2b257b51d0e3cb91909302a26a79c4)

# Debian's CMake package for toml++ would link its shared library.
actuon_dependency(tomlplusplus::tomlplusplus HEADER toml++/toml.h INCLUDE include
  RELEASE tomlplusplus marzer/tomlplusplus v3.3.0
  fc1a5eb410f3c67e90e5ad1264a1386d020067cfb01b633cc8c0441789aa6cf2)

if(ACTUON_TOOLS)
  actuon_dependency(CLI11::CLI11 HEADER CLI/CLI.hpp PACKAGE CLI11 2.1 INCLUDE include
    RELEASE cli11 CLIUtils/CLI11 v2.1.2
    26291377e892ba0e5b4972cdfd4a2ab3bf53af8dac1f4ea8fe0d1376b625c8cb)
  actuon_dependency(nlohmann_json::nlohmann_json
    HEADER nlohmann/json.hpp PACKAGE nlohmann_json 3.10 INCLUDE include
    RELEASE nlohmann_json nlohmann/json v3.11.2
    d69f9deb6a75e2580465c6c4c5111b89c4dc2fa94e3a85fcd2ffcd9a143d9273)
endif()

if(ACTUON_TESTS)
  actuon_dependency(doctest::doctest HEADER doctest/doctest.h PACKAGE doctest 2.4.8
    RELEASE doctest doctest/doctest v2.4.11
    632ed2c05a7f53fa961381497bf8069093f0d6628c5f26286161fbd32a560186)
endif()
