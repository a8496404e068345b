gabion_library(gabion_sim_world SOURCES sim/*.cpp LINKS gabion_common gabion_tests_headers)

gabion_library(gabion_cluster_fixture
  SOURCES cluster/*.cpp
  LINKS gabion_client gabion_common gabion_tests_headers GTest::gtest)
target_link_libraries(gabion_cluster_fixture PRIVATE PkgConfig::FUSE)
target_compile_definitions(gabion_cluster_fixture PRIVATE
  FUSE_USE_VERSION=314 GABION_EXECUTABLE="$<TARGET_FILE:gabion>" GABION_GUARD="${CMAKE_CURRENT_SOURCE_DIR}/cluster/guard.sh")
