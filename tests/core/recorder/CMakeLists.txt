actuon_host_library(actuon_recorder_rig SOURCES flight.cpp LINKS actuon_control_rig)
target_compile_options(actuon_recorder_rig PRIVATE -O0)

actuon_test(recorder_test
  SOURCES format_test.cpp instructed_test.cpp recording_test.cpp replay_test.cpp ring_test.cpp
  LINKS actuon_recorder_rig rt)
set_tests_properties(recorder_test PROPERTIES TIMEOUT 600)

if(ACTUON_HAVE_CUDA)
  actuon_test(recorder_cuda_test
    SOURCES cuda_test.cpp ${PROJECT_SOURCE_DIR}/tests/backends/cuda/support.cpp
    LINKS actuon_recorder_rig actuon_cpu actuon_cuda actuon_vgpu)
  set_tests_properties(recorder_cuda_test PROPERTIES TIMEOUT 600)
endif()
