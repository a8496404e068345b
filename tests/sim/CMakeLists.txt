gabion_library(gabion_sim_check SOURCES check/*.cpp LINKS gabion_sim_world)

# Tests of the simulator and its checkers, with no server in them.
gabion_test(sim_self_tests TIMEOUT 60 SOURCES self/*.cpp LINKS gabion_sim_check)

gabion_library(gabion_sim_harness
  SOURCES harness/*.cpp workloads/*.cpp
  LINKS gabion_sim_check gabion_metamaster gabion_chunkserver gabion_client_core)
gabion_test(sim_tests TIMEOUT 1500 SOURCES directed/*.cpp seeds_test.cpp LINKS gabion_sim_harness)

add_executable(gabion-sim main.cpp)
target_link_libraries(gabion-sim PRIVATE gabion_sim_harness)
target_precompile_headers(gabion-sim REUSE_FROM gabion_precompiled)
