actuon_test(actuon_arm_test SOURCES arm_test.cpp LINKS actuon_arm)
