# Tests of the simulator itself, with no server in them.
gabion_test(sim_self_tests TIMEOUT 60 SOURCES self/*.cpp LINKS gabion_sim_world)
