actuon_test(platform_test SOURCES half_test.cpp status_test.cpp LINKS actuon_platform)
