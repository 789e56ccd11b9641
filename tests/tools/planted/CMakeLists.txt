# The real program and the real compiler, each with one mistake, for `actuon diff` to find. The
# linker puts the mistaken function in the place of the one that is named.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# plant(TARGET ORIGINAL SYMBOL): gives TARGET the objects and libraries of ORIGINAL.
function(plant target original symbol)
  actuon_configure(${target})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${original}>)
  target_link_libraries(${target} PRIVATE $<TARGET_PROPERTY:${original},LINK_LIBRARIES>)
  target_compile_definitions(${target} PRIVATE ACTUON_PLANTED_SYMBOL="${symbol}")
  target_link_options(${target} PRIVATE LINKER:--wrap=${symbol})
endfunction()

add_executable(actuon_wrong_kernel wrong_kernel.cpp)
plant(actuon_wrong_kernel actuon_cli _ZN6actuon3cpu3runERKNS_4NormERKNS_4StepERKNS0_7ContextE)

if(TARGET _compiler)
  add_library(actuon_wrong_pass MODULE wrong_pass.cpp)
  plant(actuon_wrong_pass _compiler _ZN6actuon8compiler20merge_chained_layersERNS0_5GraphE)
  set_target_properties(actuon_wrong_pass PROPERTIES
    PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()
