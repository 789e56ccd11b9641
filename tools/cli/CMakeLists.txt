# The GPU kit's programs open policies and report in the same way.
actuon_host_library(actuon_cli_session
  SOURCES figures.cpp gpu_facts.cpp json.cpp observation.cpp session.cpp
  LINKS actuon_core actuon_cpu actuon_cuda actuon_reference actuon_settings
        nlohmann_json::nlohmann_json)
if(ACTUON_HAVE_CUDA)
  set_source_files_properties(gpu_facts.cpp PROPERTIES
    COMPILE_DEFINITIONS ACTUON_HAVE_CUDA COMPILE_OPTIONS -isystem${ACTUON_CUDA_INCLUDE_DIR})
endif()

add_executable(actuon_cli
  arm_episode.cpp bench.cpp diagnosis.cpp doctor.cpp episode.cpp forecast.cpp inspect.cpp main.cpp
  metronome.cpp origins.cpp output_file.cpp profile.cpp real_time.cpp replay.cpp rollout.cpp
  roofline.cpp run.cpp safetensors.cpp steps.cpp system_facts.cpp tune.cpp verify.cpp)
actuon_configure(actuon_cli)
set_target_properties(actuon_cli PROPERTIES OUTPUT_NAME actuon)
target_link_libraries(actuon_cli PRIVATE
  actuon_arm actuon_bundle_file actuon_cli_session actuon_compiler actuon_heap actuon_tuning
  CLI11::CLI11)
add_subdirectory(diff)

# These run once, and optimising the libraries in them would take most of this target's build time.
set_source_files_properties(json.cpp main.cpp safetensors.cpp PROPERTIES COMPILE_OPTIONS -O0)
