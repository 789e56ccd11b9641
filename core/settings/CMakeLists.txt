actuon_runtime_library(actuon_settings
  SOURCES control_file.cpp control_options.cpp control_tables.cpp joint_values.cpp key_advice.cpp
          key_depth.cpp plan_file.cpp realtime_options.cpp realtime_table.cpp settings.cpp
          spelling.cpp syntax_advice.cpp toml_file.cpp
  LINKS actuon_core)
target_link_libraries(actuon_settings PRIVATE tomlplusplus::tomlplusplus)
target_compile_definitions(actuon_settings PRIVATE TOML_EXCEPTIONS=0 TOML_ENABLE_FORMATTERS=0)

# A project in C alone links with the C compiler, which leaves the C++ library out.
target_link_libraries(actuon_settings INTERFACE "$<$<LINK_LANGUAGE:C>:${ACTUON_CXX_LIBRARY}>")
