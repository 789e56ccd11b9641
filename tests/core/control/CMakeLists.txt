set(rig ../toy_bundle.cpp gated_backend.cpp loop.cpp)
set(threaded_tests asynchronous_test.cpp guidance_test.cpp tasks_test.cpp threads_test.cpp)
set(counted_waits LINKER:--wrap=syscall,--wrap=pthread_mutex_lock)

actuon_host_library(actuon_control_rig
  SOURCES ${rig}
  LINKS actuon_bundle_file actuon_reference actuon_test_main actuon_test_support)
target_compile_options(actuon_control_rig PRIVATE -O0)

actuon_test(control_test
  SOURCES ${threaded_tests} counters_test.cpp guards_test.cpp options_test.cpp sample_test.cpp
  LINKS actuon_control_rig actuon_settings)
target_link_options(control_test PRIVATE ${counted_waits})
set_tests_properties(control_test PROPERTIES TIMEOUT 600)

if(ACTUON_HAVE_CUDA)
  actuon_test(control_cuda_test
    SOURCES cuda_test.cpp ${PROJECT_SOURCE_DIR}/tests/backends/cuda/support.cpp
    LINKS actuon_control_rig actuon_cuda actuon_vgpu)
  set_tests_properties(control_cuda_test PROPERTIES TIMEOUT 600)
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fsanitize=thread ACTUON_HAVE_THREAD_SANITIZER)
if(ACTUON_HAVE_THREAD_SANITIZER AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=[^ ]*address")
  # Only what two threads share is built again. The linker takes the rest from the libraries.
  set(shared_by_threads
    backends/reference/backend.cpp core/api/stepping.cpp core/runtime/async_player.cpp
    core/runtime/chunk_state.cpp core/runtime/controller.cpp core/runtime/counters.cpp
    core/runtime/guard.cpp core/runtime/guidance.cpp core/runtime/history.cpp
    core/runtime/policy.cpp core/runtime/predictor.cpp core/runtime/prompter.cpp
    core/runtime/sampler.cpp core/runtime/task.cpp core/runtime/worker.cpp platform/thread.cpp)
  list(TRANSFORM shared_by_threads PREPEND ${PROJECT_SOURCE_DIR}/)
  add_executable(control_tsan_test ${threaded_tests} gated_backend.cpp ${shared_by_threads})
  actuon_configure(control_tsan_test)
  # Without builtins every copy is a call, which the sanitizer sees.
  target_compile_options(control_tsan_test PRIVATE -O0 -g1 -fno-builtin -fno-rtti -fsanitize=thread)
  target_link_options(control_tsan_test PRIVATE -fsanitize=thread ${counted_waits})
  target_link_libraries(control_tsan_test PRIVATE actuon_control_rig)
  set_target_properties(control_tsan_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME control_tsan_test
    COMMAND sh ${CMAKE_CURRENT_SOURCE_DIR}/run_sanitized.sh $<TARGET_FILE:control_tsan_test>)
else()
  add_test(NAME control_tsan_test
    COMMAND sh -c "echo 'skipped: this build cannot link ThreadSanitizer'; exit 77")
endif()
set_tests_properties(control_tsan_test PROPERTIES
  SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT TSAN_OPTIONS=halt_on_error=1)
