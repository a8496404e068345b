gabion_test(platform_tests TIMEOUT 120 SOURCES platform/*.cpp
  LINKS gabion_platform gabion_sim_world OpenSSL::SSL PkgConfig::ZMQ)
gabion_test(config_tests TIMEOUT 60 SOURCES config/*.cpp LINKS gabion_config gabion_platform)
gabion_test(library_tests TIMEOUT 60 SOURCES library/*.cpp LINKS gabion_client)
