add_subdirectory(arm)
add_subdirectory(firmware)
