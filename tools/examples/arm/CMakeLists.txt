actuon_runtime_library(actuon_arm SOURCES arm.cpp camera.cpp geometry.cpp)

# lib/libactuon_arm_binding.so, through which the demo's training script drives the same arm.
add_library(actuon_arm_binding MODULE binding.cpp)
actuon_configure(actuon_arm_binding)
target_link_libraries(actuon_arm_binding PRIVATE actuon_arm)
set_target_properties(actuon_arm_binding PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
