gabion_test(cluster_tests TIMEOUT 400 SOURCES *.cpp LINKS gabion_cluster_fixture gabion_client)
add_dependencies(cluster_tests gabion)
