gabion_part(cli)

add_custom_target(gabion_version
  COMMAND ${CMAKE_COMMAND} -DRELEASE=${PROJECT_VERSION} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${PROJECT_BINARY_DIR}
    -P ${PROJECT_SOURCE_DIR}/cmake/version.cmake
  BYPRODUCTS ${PROJECT_BINARY_DIR}/version.cpp ${PROJECT_BINARY_DIR}/version.txt
  COMMENT "Reading the version" VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(gabion ${sources} ${PROJECT_BINARY_DIR}/version.cpp)
add_dependencies(gabion gabion_version)
target_link_libraries(gabion PRIVATE
  gabion_cli_headers gabion_client gabion_fuse gabion_metamaster gabion_chunkserver gabion_storage gabion_http gabion_page)
target_precompile_headers(gabion REUSE_FROM gabion_precompiled)
