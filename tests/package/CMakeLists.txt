add_test(NAME Install.AnOutsideProgramBuildsWithGccAndAppends
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_BINARY_DIR})
set_tests_properties(Install.AnOutsideProgramBuildsWithGccAndAppends PROPERTIES TIMEOUT 200 LABELS package_tests)
