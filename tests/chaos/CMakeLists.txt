add_executable(chaos_tests chaos_test.cpp faults.cpp load.cpp testbed.cpp)
target_link_libraries(chaos_tests PRIVATE gabion_cluster_fixture GTest::gtest_main)
target_precompile_headers(chaos_tests REUSE_FROM gabion_precompiled)
set_source_files_properties(testbed.cpp PROPERTIES COMPILE_DEFINITIONS GABION_EXECUTABLE="$<TARGET_FILE:gabion>")
add_dependencies(chaos_tests gabion)

# Faults just outlast a disk's lease, so that a minute holds many kinds.
add_test(NAME Chaos.NoCallFailsAndNoByteIsWrongUnderFaults
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/chaos --built ${PROJECT_BINARY_DIR} --seconds 60 --seed 1 --fault-seconds 3)
set_tests_properties(Chaos.NoCallFailsAndNoByteIsWrongUnderFaults PROPERTIES
  TIMEOUT 720 LABELS chaos_tests SKIP_RETURN_CODE 77 RUN_SERIAL TRUE)
