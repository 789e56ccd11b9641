actuon_host_library(actuon_kit
  SOURCES cpu_policy.cpp fill.cpp skeleton.cpp
  LINKS actuon_bundle_file actuon_cpu)

add_executable(actuon-kit main.cpp)
actuon_configure(actuon-kit)
target_link_libraries(actuon-kit PRIVATE actuon_kit)
