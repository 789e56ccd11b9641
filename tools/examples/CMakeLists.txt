if(ACTUON_TOOLS)
  add_subdirectory(arm)
endif()
