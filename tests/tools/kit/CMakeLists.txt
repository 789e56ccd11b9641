actuon_test(kit_test SOURCES skeleton_test.cpp LINKS actuon_kit actuon_test_support)
