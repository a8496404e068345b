gabion_test(platform_tests TIMEOUT 120 SOURCES platform/*.cpp
  LINKS gabion_storage gabion_http gabion_sim_world OpenSSL::SSL PkgConfig::ZMQ)
gabion_test(config_tests TIMEOUT 60 SOURCES config/*.cpp LINKS gabion_config gabion_platform)
gabion_test(library_tests TIMEOUT 60 SOURCES library/*.cpp LINKS gabion_client)
gabion_test(core_tests TIMEOUT 120 SOURCES core/*.cpp LINKS gabion_sim_world gabion_metamaster gabion_chunkserver)
target_compile_definitions(core_tests PRIVATE GABION_STORED_FORMATS="${CMAKE_CURRENT_SOURCE_DIR}/core/stored_formats.txt")
gabion_test(report_tests TIMEOUT 60
  SOURCES reports/*.cpp ${PROJECT_SOURCE_DIR}/cli/support/output.cpp ${PROJECT_SOURCE_DIR}/cli/support/status_screen.cpp
    ${PROJECT_SOURCE_DIR}/cli/support/text_reports.cpp
  LINKS gabion_cli_headers gabion_client gabion_metamaster)
