gabion_library(gabion_sim_world SOURCES sim/*.cpp LINKS gabion_common gabion_tests_headers)
