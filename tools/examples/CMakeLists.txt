if(ACTUON_TOOLS)
  add_subdirectory(arm)
  add_subdirectory(firmware)
endif()
