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

add_subdirectory(recorder)
add_subdirectory(robustness)
add_subdirectory(text)
