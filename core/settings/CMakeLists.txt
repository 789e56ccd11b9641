actuon_runtime_library(actuon_settings SOURCES settings.cpp LINKS actuon_platform)

# Only the headers of toml++: a distribution's shared library is built with exceptions, and a robot
# need not have it.
target_include_directories(actuon_settings SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(actuon_settings PRIVATE TOML_EXCEPTIONS=0 TOML_ENABLE_FORMATTERS=0)
