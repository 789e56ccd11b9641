find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

add_custom_target(actuon_python)

# The program itself goes on PATH: it starts no Python.
if(SKBUILD)
  install(TARGETS actuon_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
endif()

# actuon_python_module(NAME SOURCES ... LINKS ...): the extension module actuon.NAME. A wheel takes
# it from the build folder; otherwise it goes beside the package's sources, for an editable install.
function(actuon_python_module name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  nanobind_add_module(${name} NB_DOMAIN actuon NB_SUPPRESS_WARNINGS ${ARG_SOURCES})
  actuon_configure(${name})
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  # The C API stays private, so that it cannot clash with another copy of Actuon in the process.
  target_link_options(${name} PRIVATE LINKER:--exclude-libs,ALL)
  add_dependencies(actuon_python ${name})
  if(SKBUILD)
    install(TARGETS ${name} LIBRARY DESTINATION actuon COMPONENT python)
  else()
    set_target_properties(${name} PROPERTIES
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/actuon)
  endif()
endfunction()

actuon_python_module(_runtime
  SOURCES bindings/control_options.cpp bindings/runtime_module.cpp bindings/session.cpp
  LINKS actuon_cuda actuon_cpu actuon_reference actuon_settings actuon_core)
actuon_python_module(_compiler
  SOURCES
    bindings/builder_binding.cpp bindings/compiler_module.cpp bindings/provenance_binding.cpp
    bindings/text_binding.cpp
  LINKS actuon_compiler actuon_cpu)
