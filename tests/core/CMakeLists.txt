actuon_test(core_test
  SOURCES arena_test.cpp bundle_test.cpp opening_test.cpp planner_test.cpp program_test.cpp
          stepping_test.cpp toy_bundle.cpp
  LINKS actuon_bundle_file actuon_reference actuon_test_support)
