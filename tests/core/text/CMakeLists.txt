actuon_test(text_test SOURCES prompt_test.cpp LINKS actuon_core actuon_heap)
