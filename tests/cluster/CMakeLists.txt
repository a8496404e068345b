gabion_test(cluster_tests TIMEOUT 400 SOURCES *.cpp ${PROJECT_SOURCE_DIR}/cli/local/process.cpp
  LINKS gabion_cluster_fixture gabion_cli_headers gabion_client gabion_sim_world)
set_source_files_properties(applications_test.cpp PROPERTIES COMPILE_DEFINITIONS GABION_COMPILER="${CMAKE_CXX_COMPILER}")
add_dependencies(cluster_tests gabion)
set_source_files_properties(monitoring_test.cpp PROPERTIES COMPILE_DEFINITIONS GABION_SOURCE="${PROJECT_SOURCE_DIR}")
