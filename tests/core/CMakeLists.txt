actuon_test(core_test
  SOURCES arena_test.cpp bundle_test.cpp opening_test.cpp planner_test.cpp program_test.cpp
          episode_test.cpp named_joints.c names_test.cpp pixels_test.cpp stepping_test.cpp
          repetition_test.cpp stored_steps_test.cpp toy_bundle.cpp
  LINKS actuon_bundle_file actuon_reference actuon_test_support)

actuon_test(heap_test
  SOURCES heap_test.cpp toy_bundle.cpp
  LINKS actuon_bundle_file actuon_cpu actuon_cuda actuon_heap actuon_reference actuon_test_support
  ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/vgpu)

actuon_test(firmware_test
  SOURCES cpp_header_test.cpp realtime_test.cpp
  LINKS actuon_cpu actuon_cuda
  ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/vgpu)
foreach(test heap_test firmware_test)
  target_compile_definitions(${test} PRIVATE
    ACTUON_DEMO_BUNDLE="${PROJECT_SOURCE_DIR}/tools/examples/demo/arm.actuon"
    ACTUON_HAVE_VIRTUAL_GPU=$<BOOL:${ACTUON_HAVE_CUDA}>)
endforeach()

add_executable(released_firmware released/firmware.c)
add_executable(released_control_firmware released/with-control/firmware.c)
foreach(firmware released_firmware released_control_firmware)
  actuon_configure(${firmware})
  target_link_libraries(${firmware} PRIVATE actuon_cpu)
  add_test(NAME ${firmware}
    COMMAND ${firmware} ${PROJECT_SOURCE_DIR}/tests/tools/cli/released/version-1/arm.actuon)
endforeach()

set(backends cpu reference)
if(ACTUON_HAVE_CUDA)
  list(APPEND backends cuda)
endif()
foreach(firmware released_text_firmware recompiled_text_firmware)
  add_executable(${firmware} released/with-text/firmware.c)
  actuon_configure(${firmware})
  target_link_libraries(${firmware} PRIVATE actuon_cpu actuon_cuda actuon_reference)
  foreach(backend ${backends})
    add_test(NAME ${firmware}_${backend}
      COMMAND ${firmware} ${PROJECT_SOURCE_DIR}/tests/tools/cli/released/version-1 ${backend})
    set_tests_properties(${firmware}_${backend} PROPERTIES
      ENVIRONMENT LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/vgpu)
  endforeach()
endforeach()
target_include_directories(released_text_firmware BEFORE PRIVATE released/with-text)
target_compile_definitions(released_text_firmware PRIVATE WITH_RELEASED_HEADER)

add_subdirectory(recorder)
add_subdirectory(robustness)
add_subdirectory(text)
