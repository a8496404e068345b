gabion_library(gabion_fuzz_targets SOURCES targets/*.cpp LINKS gabion_sim_harness gabion_client)
gabion_test(fuzz_tests TIMEOUT 300 SOURCES property_test.cpp LINKS gabion_fuzz_targets)

# Every build compiles the entry point. Only one with coverage counters has a use for it.
add_library(gabion_fuzz_entry OBJECT libfuzzer.cpp)
target_link_libraries(gabion_fuzz_entry PUBLIC gabion_fuzz_targets)
target_precompile_headers(gabion_fuzz_entry REUSE_FROM gabion_precompiled)
if(GABION_FUZZER)
  add_executable(gabion-fuzz)
  target_link_libraries(gabion-fuzz PRIVATE gabion_fuzz_entry)
  target_link_options(gabion-fuzz PRIVATE -fsanitize=fuzzer)
endif()
